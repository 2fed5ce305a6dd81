"""Models that a released version stored, saved or pickled keep their Coding and their predictions."""

import pytest

from support.released import boosters


def test_released_models_predict_what_they_did(unpack, tmp_path):
    gave = unpack("boosters-version-1")
    now = boosters.read(tmp_path)
    assert now["codings"] == gave["codings"]
    assert now["scores"] == {name: pytest.approx(each, abs=1e-6) for name, each in gave["scores"].items()}
