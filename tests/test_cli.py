import io
import shlex
import sys

import numpy as np
import pandas as pd
import pytest
import replicafit as rf
from reader_samples import HEPDATA_YAML
from replicafit.cli import main
from replicafit.support.files import claimed
from samples import QUICK, members, wave_data

CARD = "data: [wave.csv]\nreplicas: 30\nseed: 4\nmodel: {layers: [5], activation: tanh}\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with a table and a runcard; gives its output or its error."""
    monkeypatch.chdir(tmp_path)
    wave_data().to_csv("wave.csv")
    (tmp_path / "card.yaml").write_text(CARD)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["replicafit", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return call


def test_a_runcard_is_the_arguments_of_fit(run):
    assert run("fit card.yaml").startswith("The fit describes the data")
    expected = rf.fit(rf.read_data("wave.csv"), 30, 4, model=QUICK)
    assert np.array_equal(members(rf.load("card.ensemble")), members(expected))
    assert run("info card.ensemble").strip() == repr(expected)


def test_no_fit_is_replaced_and_no_key_is_dropped_unasked(run, tmp_path):
    run("fit card.yaml")
    assert "card.ensemble exists" in run("fit card.yaml --seed 2")
    (tmp_path / "twice.yaml").write_text(CARD + "seed: 5\n")
    assert "repeats a key" in run("fit twice.yaml")


def test_shards_merge_and_extend(run, tmp_path):
    for line in (
        "fit card.yaml",
        "fit card.yaml --replicas 1-10",
        "fit card.yaml --replicas 11-30 --threads 1",
        "merge card-11-30.ensemble card-1-10.ensemble -o merged",
        "extend card-1-10.ensemble --replicas 30 -o extended",
    ):
        assert "Saved to" in run(line)
    assert (
        len({(tmp_path / name).read_bytes() for name in ("card.ensemble", "merged", "extended")})
        == 1
    )


def test_tables_and_the_method_on_the_command_line(run, tmp_path):
    assert "seed 7" in run("fit wave.csv --replicas 3 --seed 7 -o a")
    (tmp_path / "short.yaml").write_text(
        "data: [wave.csv]\n"
        "method: {name: genetic, e1_cycles: 1e4, e2_cycles: 0, generations: 5, e1_rate: 5e-2}"
    )
    assert "genetic method" in run("fit short.yaml --replicas 2 --method genetic")
    assert rf.load("short.ensemble").training.plan.settings.method.e1_cycles == 10_000


def test_predict_reads_and_writes_csv(run, tmp_path):
    expected = rf.load("f2p").predict(x=[0.1, 1e-6], Q2=10)
    assert run("predict f2p x=0.1,1e-6 Q2=10").strip() == repr(expected)
    (tmp_path / "points.csv").write_text("x\n0.1\n1e-6\n")
    table = pd.read_csv(io.StringIO(run("predict f2p Q2=10 --points points.csv")))
    np.testing.assert_allclose(table[["central", "error"]].T, [expected.central, expected.error])
    run("predict f2p Q2=10 --points points.csv -o out.csv")
    assert pd.read_csv("out.csv").equals(table) and table["outside"].tolist() == [False, True]


def test_closure_report_and_export(run, tmp_path):
    assert "closure test passes" in run("closure card.yaml --runs 6 --replicas 10")
    run("fit card.yaml")
    for line in (
        "report card.ensemble -o a.html",
        "export card.ensemble --to c -o a.c",
        "export card.ensemble --to fortran -o a.f90",
    ):
        assert "Saved to" in run(line)
    page = (tmp_path / "a.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") >= 3 and "http" not in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit wave.csv -o nowhere/a.ensemble", "cannot write nowhere/a.ensemble"),
        ("fit wave.csv -o wave.csv", "is an input"),
        ("fit card.yaml -o wave.csv", "is not an ensemble archive"),
        ("fit absent.csv", "absent.csv"),
        ("fit wave.csv --replicas 9-3", "at least one replica"),
        ("fit wave.csv --method adam", "adam"),
        ("info wave.csv", "not an archive"),
        ("info f2q", "f2p"),
        ("predict f2p x=2 Q2=10", "0 < x <= 1"),
        ("predict f2p x Q2=10", "as in x=0.1"),
        ("predict f2p x=0.2:0.1 Q2=10", "reversed"),
        ("predict f2p x=0.1 Q2=10:inf", "give --total"),
        ("predict proton x=0.1 Q2=10", "say which with --function"),
        ("fit card.yaml --bins total", "goes with data files"),
        ("fit wave.csv --errors stat", "--errors takes NAME=WHAT"),
    ],
)
def test_mistakes_get_one_line(run, line, message):
    error = run(line)
    assert error.startswith("error: ") and message in error


def test_a_mistyped_runcard_names_the_option(run, tmp_path):
    (tmp_path / "card.yaml").write_text("replica: 10")
    assert "card.yaml: Runcard: replica: there is no such option" in run("fit card.yaml")


def test_predict_takes_bins_and_formulas(run):
    out = run("predict f2p-100 x=0.1:0.2:0.4 Q2=10 --function 'x * F2' --total --members")
    table, f2 = pd.read_csv(io.StringIO(out)), rf.load("f2p-100")
    assert table[["x_low", "x_high"]].to_numpy().tolist() == [[0.1, 0.2], [0.2, 0.4]]
    x = np.linspace(0.2, 0.4, 201)
    expected = np.trapezoid(x * f2.predict(x=x, Q2=10).central, x)
    assert table.central[1] == pytest.approx(expected, rel=1e-5)


def test_an_error_shows_the_options_to_type(run, tmp_path):
    (tmp_path / "t.yaml").write_text(HEPDATA_YAML.replace("label: stat", "label: 'stat, all'"))
    assert "replicafit fit t.yaml --value SIG ..." in run("fit t.yaml")
    line = run("fit t.yaml --value SIG --bins midpoint").splitlines()[-1]
    line = line.replace("replicafit", "").replace("--inputs X", "").replace("ROLE", "uncorrelated")
    assert "Saved to" in run(f"{line} --replicas 2 -o a")
    assert rf.load("a").data.inputs["Q**2"].tolist() == [2.5, 12.5, 20.5]
    (tmp_path / "card.yaml").write_text(
        "data: {files: [{file: t.yaml, value: SIG, bins: midpoint}]}"
    )
    entry = run("fit card.yaml").splitlines()[-1].replace("ROLE", "uncorrelated")
    (tmp_path / "card.yaml").write_text(entry.strip())
    assert len(rf.Runcard.read("card.yaml").data.load()) == 3


WRITERS = {
    "archive": "merge a -o",
    "predictions": "predict a t=1 -o",
    "C": "export a --to c --prefix p -o",
    "Fortran": "export a --to fortran --prefix p -o",
}


@pytest.mark.slow
def test_a_file_is_replaced_by_its_own_kind_alone(run, tmp_path, fitted):
    fitted.save("a")
    for kind, line in WRITERS.items():
        assert not any(run(f"{line} {kind}").startswith("error") for _ in range(2))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for kind, line in [*WRITERS.items(), ("archive", "hessian a -o"), ("", "report a -o")]:
        for victim in {*WRITERS, "wave.csv", "card.yaml"} - {kind}:
            assert f"{victim} exists and is not" in run(f"{line} {victim}")
    for write, victim in ((fitted.save, "wave.csv"), (fitted.data.to_csv, "a")):
        with pytest.raises(rf.ArgumentError, match="exists and is not"):
            write(victim)
    fitted.data.to_csv("wave.csv")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_second_run_cannot_take_the_output_of_the_first(run, tmp_path):
    with claimed(tmp_path / "card.ensemble"):
        assert "another run is going to write card.ensemble" in run("fit card.yaml")
    assert "Saved to" in run("fit card.yaml --replicas 2")
