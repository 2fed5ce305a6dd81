"""A saved view holds nothing of the rows that it left out."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

NAMES = ["a secret that is long", "kept, and long enough", "also kept", "another secret, as long"]
ROWS = pytest.mark.parametrize("rows", [slice(1, 3), [2, 1], slice(0, 0)])


def saved(view, tmp_path):
    cd.save({"inside": view}, path := tmp_path / "view.crossdock")
    assert b"secret" not in path.read_bytes()
    return cd.load(path)["inside"]


@ROWS
def test_the_categories_of_a_frame(tmp_path, rows):
    names = pd.Categorical(NAMES)
    size = pd.Categorical(["S", "M", "S", "L"], ["S", "M", "L"], ordered=True)
    arrow = pd.arrays.ArrowExtensionArray(pa.array(NAMES).dictionary_encode())
    frame = pd.DataFrame({"name": names, "size": size, "arrow": arrow})
    indexes = [pd.CategoricalIndex(names, name="who"), pd.MultiIndex.from_arrays([names, range(4)])]
    for source in (*map(frame.set_axis, indexes), frame["name"]):
        view = cd.view(source, rows=rows)
        found, copy = saved(view, tmp_path), cd.get(view)
        assert found.reset_index().to_dict("list") == copy.reset_index().to_dict("list")
        if source.ndim == 2:
            assert found["size"].dtype == size.dtype
    assert cd.get(cd.put(view)).dtype == cd.convert([view])[0].dtype == names.dtype


@ROWS
def test_the_dictionaries_of_a_table_at_any_depth(tmp_path, rows):
    names, ends = pa.array(NAMES).dictionary_encode(), [0, 1, 2, 3, 4]
    views = pa.array(NAMES, pa.string_view())
    columns = {
        "flat": names,
        "chunks": pa.chunked_array([names[:2], names[2:]]),
        "nulls": pa.DictionaryArray.from_arrays(pa.array([0, None, 2, 3], "uint8"), NAMES),
        "views": pa.DictionaryArray.from_arrays(names.indices, views),
        "list": pa.ListArray.from_arrays(ends, names),
        "fixed": pa.FixedSizeListArray.from_arrays(names, 1),
        "struct": pa.StructArray.from_arrays([names, views], ["name", "view"]),
        "map": pa.MapArray.from_arrays(ends, NAMES, names),
        "ordered": pa.DictionaryArray.from_arrays([0, 1, 0, 2], ["S", "M", "L"], ordered=True),
    }
    view = cd.view(pa.table(columns), rows=rows)
    found, copy = saved(view, tmp_path), cd.get(view)
    assert (found.schema, found.to_pylist()) == (copy.schema, copy.to_pylist())
    assert all(chunk.dictionary.to_pylist() == ["S", "M", "L"] for chunk in found["ordered"].chunks)


def test_the_truth_values_of_later_rows(tmp_path):
    found = saved(cd.view(pa.table({"flag": np.ones(8, bool)}), rows=slice(3)), tmp_path)
    assert found["flag"].chunk(0).buffers()[1].to_pybytes() == bytes([0b111])
