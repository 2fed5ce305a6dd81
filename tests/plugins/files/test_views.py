"""A view is written as its copy is."""

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
import crossdock_files


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npy"])
def test_a_view_is_written_as_its_copy(tmp_path, suffix):
    frame = pd.DataFrame({"n": [0, 1, 2], "who": ["left out", "b", "c"]})
    view = (
        cd.view(np.arange(9), window=2)
        if suffix == "npy"
        else cd.view(frame, rows=[2, 1], add={"x": [0.5, 1.5]})
    )
    crossdock_files.write(view, tmp_path / f"view.{suffix}")
    crossdock_files.write(cd.get(view), tmp_path / f"copy.{suffix}")
    assert (tmp_path / f"view.{suffix}").read_bytes() == (tmp_path / f"copy.{suffix}").read_bytes()
