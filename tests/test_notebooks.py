import json
import re
from pathlib import Path

import pytest
from notebook_runner import execute, outputs

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_stored_with_its_pictures(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    stored = path.read_text()
    assert not re.search(r"site-packages|/tmp/|/home/", re.sub(r'"image/png": ".*"', "", stored))
    pictures = json.dumps(outputs(execute(path))).count('"image/png"')
    assert pictures == stored.count('"image/png"') > 0
