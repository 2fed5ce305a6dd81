"""Dask collections in saved files, and as what `cached` builds."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

import crossdock as cd
from crossdock._tools.cli.main import main

FRAME = pd.DataFrame({"x": np.arange(12) / 3, "kind": pd.Categorical(list("ba") * 6)})
ARRAY = np.arange(24).reshape(6, 4)


def test_a_saved_object_loads_without_its_store_and_keeps_its_partitions_in_another(store, tmp_path):
    for name, value in {"frame": dd.from_pandas(FRAME, 3), "array": da.from_array(ARRAY, (2, 3))}.items():
        cd.save(store.handle(store.put(value, name=name)), tmp_path / name)
        store.delete(name)
        assert main(["put", str(tmp_path / name), "--name", name, "--store", str(tmp_path / "other")]) == 0
    loaded = [cd.load(tmp_path / name, framework="dask") for name in ("frame", "array")]
    stored = [cd.connect(tmp_path / "other").get(name, framework="dask") for name in ("frame", "array")]
    assert (stored[0].divisions, stored[1].chunks) == ((0, 4, 8, 11), ((2, 2, 2), (3, 1)))
    for frame, array in (loaded, stored):
        pd.testing.assert_frame_equal(frame.compute(), FRAME)
        assert array.compute().tolist() == ARRAY.tolist()


def test_a_collection_is_saved_as_its_result(tmp_path):
    cd.save({"frame": dd.from_pandas(FRAME, 3), "array": da.from_array(ARRAY, 2) + 1}, tmp_path / "both")
    both = cd.load(tmp_path / "both")
    pd.testing.assert_frame_equal(both["frame"], FRAME)
    assert both["array"].tolist() == (ARRAY + 1).tolist()


def test_cached_computes_a_collection_once(store):
    for offset in (0, 1):
        array = cd.cached("x", lambda more=offset: da.from_array(ARRAY, 2) + more, key=1, framework="dask")
        assert (array.numblocks, array.compute().tolist()) == ((3, 2), ARRAY.tolist())
