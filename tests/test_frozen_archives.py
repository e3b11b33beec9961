"""Archives of every released format open in every later release. The fixtures are never remade."""

import json
from pathlib import Path

import numpy as np
import pytest
import replicafit as rf

FIXTURES = Path(__file__).parent / "fixtures"
REDUCED = ("hessian", "subset", "synthesized", "format-2-hessian", "format-2-pooled")
EXPECTED = json.loads((FIXTURES / "predictions.json").read_text())


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.ensemble")), ids=lambda path: path.stem)
def test_a_frozen_archive_opens_whole_and_predicts_the_same(path):
    ensemble, expected = rf.load(path), EXPECTED[path.stem]
    prediction = ensemble.predict(expected["inputs"], function=expected["function"])
    np.testing.assert_allclose(prediction.central, expected["central"], rtol=1e-11)
    np.testing.assert_allclose(prediction.error, expected["error"], rtol=1e-9)
    assert len(ensemble) == expected["members"]
    assert (len(ensemble.data) if ensemble.training else None) == expected["points"]
    assert ("PARTIAL" in repr(ensemble)) == (path.stem == "partial")
    assert (ensemble.origin is not None) == (path.stem in REDUCED)
