import io
import sys

import numpy as np
import pandas as pd
import pytest
import replicafit as rf
from replicafit.cli import main
from samples import QUICK, members, wave_data

CARD = "data: [wave.csv]\nreplicas: 30\nseed: 4\nmodel: {layers: [5], activation: tanh}\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with a table and a runcard; gives its output or its error."""
    monkeypatch.chdir(tmp_path)
    wave_data().to_csv("wave.csv")
    (tmp_path / "card.yaml").write_text(CARD)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["replicafit", *line.split()])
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
    ],
)
def test_mistakes_get_one_line(run, line, message):
    error = run(line)
    assert error.startswith("error: ") and message in error


def test_a_mistyped_runcard_names_the_option(run, tmp_path):
    (tmp_path / "card.yaml").write_text("replica: 10")
    assert "card.yaml: Runcard: replica: there is no such option" in run("fit card.yaml")
