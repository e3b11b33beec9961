"""Exported C and Fortran, and the reader in docs/archive.md, against `predict`."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import replicafit as rf
from replicafit.export import to_c, to_fortran
from replicafit.members.basis import Basis
from replicafit.members.error_kinds import PairedHessian, Replicas, SymmetricHessian
from replicafit.members.networks import Networks
from replicafit.model.forms import Feature, Form, Function, NetworksSpec, Range, Units

HOSTILE = "a\"b'c */ int boom = ; /* \n end module \\\n#error ??/\n! & é $x " + "long" * 60 + "\\"
# Each reads a function's number and two inputs, and prints the centre and the error in two ways,
# members -1 to N + 1, and all the members.
C_DRIVER = r"""
#include <stdio.h>
extern const int fit_member_count;
double fit_member(int, const double *, int), fit_central(int, const double *);
double fit_error(int, const double *);
void fit_members(int, const double *, double *);
void fit_predict(int, const double *, double *, double *);
int main(void) {
    int f;
    double x[2], c, e, all[100];
    while (scanf("%d %lf %lf", &f, x, x + 1) == 3) {
        fit_predict(f, x, &c, &e);
        printf("%.17g %.17g %.17g %.17g", c, e, fit_central(f, x), fit_error(f, x));
        for (int k = -1; k <= fit_member_count + 1; k++) printf(" %.17g", fit_member(f, x, k));
        fit_members(f, x, all);
        for (int k = 0; k < fit_member_count; k++) printf(" %.17g", all[k]);
        puts("");
    }
    return 0;
}
"""
FORTRAN_DRIVER = """
program driver
  use fit_ensemble
  implicit none
  integer :: f, k, status
  double precision :: x(2), c, e
  do
    read (*, *, iostat=status) f, x
    if (status /= 0) exit
    call fit_predict(f, x, c, e)
    print '(*(es26.17e3))', c, e, fit_central(f, x), fit_error(f, x), &
      (fit_member(f, x, k), k = -1, fit_member_count + 1), fit_members(f, x)
  end do
end program driver
"""
STRICT = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror"]
LANGUAGES = {
    "c": (to_c, "gcc", ["-std=c99"], C_DRIVER),
    "f90": (to_fortran, "gfortran", ["-std=f2008", "-fcheck=bounds"], FORTRAN_DRIVER),
}
INSIDE = [(0.3, 5.0), (1e-6, 0.2), (0.999, 3e4), (1.0, 10.0), (0.02, 80.0)]
OUTSIDE = [(0.0, 5.0), (1.01, 5.0), (0.5, -1.0), (np.nan, 5.0), (0.5, np.inf), (0.5, 2e9)]


def units(rng, count):
    shapes = ("matern3", "matern5", "gaussian")
    radial = [
        Units(part="field", kind=k, rows=rng.normal(size=(3, 3)).tolist(), lengths=(1, 2, 0.7))
        for k in shapes
    ]
    widths = {"wave": 4, "product": 8, "plane": 5}
    others = [
        Units(part="unseen", kind=k, rows=(rng.normal(size=(2, n)) / 3).tolist())
        for k, n in widths.items()
    ]
    return (radial + others)[:count]


def networks(forms, count, x="x"):
    """Two models, the second of which has the first one's forms in reverse."""
    rng = np.random.default_rng(7)
    features = (
        Feature(input=x, knee=0.01, centre=3, scale=2),
        Feature(input=x, log=True, centre=-5, scale=4),
        Feature(input="Q2", log=True, centre=3, scale=4, envelope=-0.3),
    )
    first = [
        Form(
            features=features,
            layers=layers,
            activation=activation,
            link=link,
            scale=-0.7,
            units=units(rng, 3 * len(layers)),
        )
        for _, layers, activation, link in forms
    ]
    shared = {
        "prefactor": "(1 - Q2 / 1e9)^0.5 * (-8315 - Q2)^(-1) * Q2^a * abs(cos(pi * Q2) - 2)",
        "domain": (Range(input=x, low=0, high=1),),
    }
    functions = [Function(name=name, **shared) for name, *_ in forms]
    spec = NetworksSpec(
        inputs=(x, "Q2"), parameters=("a",), functions=functions, models=(first, first[::-1])
    )
    models = np.arange(count) % 3 // 2
    weights = tuple(
        tuple(rng.normal(size=(np.sum(models == model), form.size)) / 2 for form in own)
        for model, own in enumerate(spec.models)
    )
    return Networks(spec, models, weights, rng.normal(size=(count, 1)) / 9, (None,) * len(forms))


def several_functions():
    forms = [
        (HOSTILE, (6, 4), "tanh", "softplus"),
        ("b", (3,), "sigmoid", "exp"),
        ("c", (2, 7, 3), "softplus", "sinh"),
        ("d", (5,), "sin", "linear"),
        ("e", (4,), "gaussian", "linear"),
        ("f", (), "tanh", "linear"),
    ]
    return rf.Ensemble(networks(forms, 12, x=HOSTILE))


def mixed(kind, rows):
    mixing = np.random.default_rng(3).normal(size=(rows, 9))
    mixing[:, 4] = 0
    return rf.Ensemble(networks([("F2", (5, 3), "tanh", "softplus")], 9), kind, mixing)


def fitted():
    x, q2 = (a.ravel() for a in np.meshgrid(np.geomspace(1e-3, 0.7, 8), [2.0, 20.0, 200.0]))
    values = x**-0.2 * (1 - x) ** 3 * q2**0.05
    data = rf.Dataset({"x": x, "Q2": q2}, values, 0.03 * values, name="F2")
    return rf.fit(data, replicas=5, threads=1)


ENSEMBLES = {
    "fitted": fitted,
    "several functions": several_functions,
    "mixed replicas": lambda: mixed(Replicas(), 4),
    "symmetric Hessian": lambda: mixed(SymmetricHessian(), 6),
    "paired Hessian": lambda: mixed(PairedHessian(confidence=0.9), 7),
}


@pytest.fixture(scope="module", params=ENSEMBLES)
def ensemble(request):
    return ENSEMBLES[request.param]()


def within(ensemble, prediction):
    """The weights of a fitted field are large, and cancel."""
    # An error is a difference of members, and so has the rounding of their whole values.
    share = 1e-9 if ensemble.training else 1e-12
    return {"rtol": share, "atol": share * abs(prediction.central) / 10}


def run_exported(ensemble, language, folder, calls):
    export, compiler, flags, driver = LANGUAGES[language]
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    export(ensemble, folder / f"fit.{language}")
    (folder / f"driver.{language}").write_text(driver)
    command = [compiler, *STRICT, *flags, f"fit.{language}", f"driver.{language}", "-lm"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
    text = "".join(f"{function} {x} {q2}\n" for function, (x, q2) in calls)
    run = subprocess.run([folder / "a.out"], input=text, capture_output=True, text=True, check=True)
    return dict(zip(calls, np.loadtxt(run.stdout.splitlines(), ndmin=2), strict=True))


def predictions(ensemble):
    for number, function in enumerate(ensemble.functions, 1):
        for point in INSIDE:
            inputs = dict(zip(ensemble.inputs, point, strict=True))
            yield number, point, ensemble.predict(inputs, function=function)


def refused(ensemble, point):
    try:
        ensemble.predict(
            dict(zip(ensemble.inputs, point, strict=True)), function=ensemble.functions[0]
        )
    except rf.ArgumentError:
        return True
    return False


@pytest.mark.parametrize("language", LANGUAGES)
def test_compiled_code_agrees_with_predict(ensemble, language, tmp_path):
    expected = {(number, point): p for number, point, p in predictions(ensemble)}
    undefined = [(1, point) for point in OUTSIDE if refused(ensemble, point)]
    assert len(undefined) >= 5
    undefined += [(0, INSIDE[0]), (len(ensemble.functions) + 1, INSIDE[0])]
    results = run_exported(ensemble, language, tmp_path, [*expected, *undefined])
    for call, p in expected.items():
        one_by_one = [np.nan, p.central, *p.members, np.nan]
        wanted = [p.central, p.error, p.central, p.error, *one_by_one, *p.members]
        np.testing.assert_allclose(results[call], wanted, **within(ensemble, p), equal_nan=True)
    assert np.isnan([results[call] for call in undefined]).all()


@pytest.mark.parametrize("language", LANGUAGES)
def test_one_replica_has_a_value_and_no_error(language, tmp_path):
    single = rf.Ensemble(networks([("f", (), "tanh", "linear")], 1))
    (result,) = run_exported(single, language, tmp_path, [(1, (0.3, 5.0))]).values()
    assert result[0] == pytest.approx(single.predict(x=0.3, Q2=5).central, rel=1e-12)
    assert np.isnan(result[1])


def test_the_reader_in_the_specification_agrees_with_predict(ensemble, tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "archive.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert "replicafit" not in code
    exec(code, names := {})
    ensemble.save(path := tmp_path / "saved.ensemble")
    for number, point, p in predictions(ensemble):
        inputs = dict(zip(ensemble.inputs, point, strict=True))
        rows, central, error = names["predict"](path, ensemble.functions[number - 1], inputs)
        found = [central, error, *rows[-len(ensemble) :]]
        np.testing.assert_allclose(found, [p.central, p.error, *p.members], **within(ensemble, p))


@pytest.mark.parametrize(
    ("file", "prefix"), [("f2p.c", "f2p"), ("2024 fit (é).c", "fit_2024_fit"), ("é.c", "fit")]
)
def test_the_prefix_comes_from_the_file_name(file, prefix, tmp_path):
    to_c(mixed(Replicas(), 2), tmp_path / file)
    assert f"double {prefix}_central(" in (tmp_path / file).read_text()


def test_what_cannot_be_exported_is_refused(tmp_path):
    small = mixed(Replicas(), 2)
    with pytest.raises(rf.ArgumentError, match="prefix"):
        to_c(small, tmp_path / "a.c", prefix="a b")
    with pytest.raises(rf.ArgumentError, match=r"\.f90"):
        to_fortran(small, tmp_path / "a.f")
    with pytest.raises(rf.ArgumentError, match="limits"):
        to_c(mixed(Replicas(), 100_001), tmp_path / "a.c")
    grids = type("Grids", (Basis,), dict.fromkeys(Basis.__abstractmethods__) | {"size": 3})()
    with pytest.raises(rf.ArgumentError, match="LHAPDF"):
        to_fortran(rf.Ensemble(grids), tmp_path / "a.f90")
    assert not list(tmp_path.iterdir())
