"""Rows after the first are read by a quicker path, which must see what the slow one sees."""

import pytest
import replicafit as rf


def table(tmp_path, last, separator=",", mark="."):
    rows = ["x|y|stat|experiment", "1.5|2.5|0.1|A", "2.5|3.5|0.2|A", last]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(rows).replace(".", mark).replace("|", separator), encoding="utf-8")
    return rf.read_data(path)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), (" ", "."), ("\t", ".")])
@pytest.mark.parametrize(
    ("last", "error", "name"),
    [("0.25|B", 0.25, "B"), ('0.25|"\u00e9 B"', 0.25, "\u00e9 B"), ("10%|B", 0.45, "B")],
)
def test_text_after_the_numbers(tmp_path, separator, mark, last, error, name):
    data = table(tmp_path, f"3.5|4.5|{last}", separator, mark)
    assert data.values.tolist() == [2.5, 3.5, 4.5]
    assert data.uncorrelated == pytest.approx([0.1, 0.2, error])
    assert data.experiment.tolist() == ["A", "A", name]


@pytest.mark.parametrize(
    ("last", "message"), [("0.25", "3 cells"), ("0.25|B|7", "5 cells"), ("0.25x|B", "'0.25x'")]
)
def test_a_wrong_row_is_named(tmp_path, last, message):
    with pytest.raises(rf.FormatError, match=f"line 4.*{message}"):
        table(tmp_path, f"3.5|4.5|{last}")
