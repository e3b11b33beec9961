"""A HEPData measurement in two inputs, as a table for each slice and one matrix for all."""

import numpy as np
import pytest
import replicafit as rf
import yaml

MASSES, RAPIDITIES = [(100, 200), (200, 500)], [(0, 1), (1, 1.5), (1.5, 3)]
CELLS = [(m, y) for m in MASSES for y in RAPIDITIES]
AREAS = np.array([(m[1] - m[0]) * (y[1] - y[0]) for m, y in CELLS])
VALUES = np.array([0.3, 0.2, 0.15, 0.2, 0.1, 0.05]) / AREAS
ERRORS = VALUES * np.linspace(0.02, 0.07, 6)
MATRIX = 0.6 ** abs(np.subtract.outer(range(6), range(6))) * np.outer(ERRORS, ERRORS)
OPTIONS = {"inputs": ["m", "y"], "errors": {"total": "matrix"}}


def table(variables, name, values, qualifiers=()):
    return {
        "independent_variables": [{"header": {"name": n}, "values": v} for n, v in variables],
        "dependent_variables": [
            {"header": {"name": name}, "qualifiers": list(qualifiers), "values": values}
        ],
    }


def record(folder, covered=6, second="dN/dm/dy"):
    tables = {}
    for n, (edges, name) in enumerate(zip(MASSES, ["dN/dm/dy", second], strict=True)):
        points = [
            {
                "value": float(VALUES[k]),
                "errors": [{"symerror": float(ERRORS[k]), "label": "total"}],
            }
            for k in range(3 * n, 3 * n + 3)
        ]
        ends = [
            {"name": f"m-{end}", "units": "GeV", "value": edge}
            for end, edge in zip(["min", "max"], edges, strict=True)
        ]
        bins = [{"low": low, "high": high} for low, high in RAPIDITIES]
        tables[f"slice{n}"] = table([("y", bins)], name, points, ends)
    pairs = np.indices((covered, covered)).reshape(2, -1)
    axes = [(f"bin {k}", [{"value": i + 1} for i in at]) for k, at in enumerate(pairs.tolist())]
    tables["matrix"] = table(axes, "covariance", [{"value": v} for v in MATRIX[*pairs].tolist()])
    for name, content in tables.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))
    entries = [{"name": name, "data_file": f"{name}.yaml"} for name in tables]
    (folder / "submission.yaml").write_text(yaml.safe_dump_all(entries))
    return folder


def read(folder, *tables):
    return rf.read_data(folder, table=tables, covariance="matrix", **OPTIONS)


def test_slices_share_one_matrix_as_tables_of_a_record_or_as_files(tmp_path):
    files = [record(tmp_path) / f"slice{n}.yaml" for n in (0, 1)]
    apart = rf.read_data(*files, covariance=tmp_path / "matrix.yaml", **OPTIONS)
    for data in (read(tmp_path, "slice0", "slice1"), apart):
        np.testing.assert_allclose(data.values, VALUES)
        np.testing.assert_allclose(data.covariance(), MATRIX)
        assert data.bins["m"].arrays[0].tolist() == [100] * 3 + [200] * 3
        assert data.bins["m"].arrays[1].tolist() == [200] * 3 + [500] * 3
        assert data.units["m"] == "GeV"


def test_the_last_cell_of_a_normalised_spectrum_follows_from_the_others(tmp_path):
    with pytest.warns(rf.ReplicafitWarning, match="normalised spectrum"):
        data = read(record(tmp_path, covered=5), "slice0", "slice1")
    np.testing.assert_allclose(data.covariance(), MATRIX[:5, :5])


def test_without_a_matrix_each_table_is_an_experiment(tmp_path):
    data = rf.read_data(
        record(tmp_path),
        table=["slice0", "slice1"],
        inputs=["m", "y"],
        errors={"*": "uncorrelated"},
    )
    assert len(data.experiments) == 2
    np.testing.assert_allclose(data.covariance(), np.diag(ERRORS**2))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["slice1", "slice0"], "its order"),
        (["slice0"], "its 6 bins"),
        (["slice0", "SLICE0"], "given twice"),
    ],
)
def test_tables_that_do_not_match_the_matrix_are_refused(tmp_path, tables, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        read(record(tmp_path), *tables)


def test_different_quantities_are_not_stacked(tmp_path):
    with pytest.raises(rf.FormatError, match="different quantities"):
        read(record(tmp_path, second="asymmetry"), "slice0", "slice1")


def test_the_suggested_inputs_are_bins_and_not_their_edges(tmp_path):
    with pytest.raises(rf.ArgumentError, match=r"inputs=\['y', 'm'\]"):
        rf.read_data(record(tmp_path), table="slice0")


def test_tables_of_a_record_in_one_file_are_told_apart(tmp_path):
    names, whole = ["slice0", "slice1", "matrix"], record(tmp_path) / "whole.yaml"
    tables = [yaml.safe_load((tmp_path / f"{n}.yaml").read_text()) | {"name": n} for n in names]
    whole.write_text(yaml.safe_dump_all(tables))
    options = {"covariance": tmp_path / "matrix.yaml", **OPTIONS}
    data = rf.read_data(whole, table=["slice0", "slice1"], **options)
    np.testing.assert_allclose(data.covariance(), MATRIX)
    with pytest.raises(rf.DataError, match="given twice"):
        rf.read_data(whole, table=["slice0", "SLICE0"], **options)
