"""Arrow data comes back in place and with its own types, or is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import crossdock as cd
from support.corpus import arrow_arrays
from support.processes import is_mapped, run
from support.sameness import assert_same

NUMBERS = np.arange(20_000)
ARROW = arrow_arrays()


def again(value):
    return cd.get(cd.put(value))


@pytest.mark.parametrize("name", [name for name in ARROW if name != "null"])
def test_an_arrow_slice_stores_its_own_rows_in_aligned_buffers(store, name):
    array = ARROW[name]
    if "view" in name:  # concatenating would share the text between the copies
        long = pa.array(array.to_pylist() * 3000, array.type)
    else:
        long = pa.concat_arrays([array] * 2000)
    got = store.get(store.put(long.slice(1003, 10)))
    assert store.ls()[0].nbytes < 2000
    rows = array.to_pylist()
    assert repr(got.to_pylist()) == repr(rows[2:] + rows[:1])  # NaN is not equal to itself
    padded = store.get(store.put((long, NUMBERS)))[0]
    for buffer in padded.buffers():
        assert (
            buffer is None or not buffer.size or (buffer.address % 64, is_mapped(buffer.address)) == (0, True)
        )


def test_the_arrow_types_of_pandas_come_back_in_a_new_process(store):
    store.put(pa.table(pd.DataFrame({"p": pd.period_range("2020", periods=1, freq="D")})), name="t")
    assert run("print(cd.get('t')['p'].type.extension_name)") == "pandas.period"


def test_polars_and_arrow_streams_come_as_arrow():
    frame = pl.DataFrame(
        {"n": [2**53 + 1, None], "t": ["a", "long " * 9], "c": pl.Series(["x", "y"], dtype=pl.Categorical)}
    )
    assert again(frame).to_pydict() == frame.to_dict(as_series=False)
    assert_same(again(frame["n"]), pa.chunked_array([[2**53 + 1, None]]))
    assert isinstance(again(frame.to_struct()), pa.ChunkedArray)
    table = pa.table({"a": pa.chunked_array([[1], [2]])}, metadata={"k": "v"})
    assert_same(again(table.to_reader()), table)


def test_polars_objects_are_refused_since_arrow_would_get_their_addresses(store):
    frame = pl.DataFrame({"id": pl.Series([object()], dtype=pl.Object)})
    for value in (frame, frame["id"]):
        with pytest.raises(cd.ConversionError, match="column 'id' has the Polars dtype Object"):
            store.put(value, allow_pickle=True)


def test_an_arrow_table_of_pandas_bins():
    table = pa.table(pd.DataFrame({"bin": pd.cut([1, 7], [0, 5, 10])}))
    assert_same(again(table), table)


def test_arrow_types_that_only_compare_equal_each_keep_their_fields():
    for name, note in (("first", b"1"), ("second", b"2")):
        kind = pa.list_(pa.field(name, pa.int8(), metadata={b"note": note}))
        field = again(pa.array([[1]], kind)).type.value_field
        assert (field.name, field.metadata) == (name, {b"note": note})
        assert again(pa.table({"x": [1]}, metadata={b"note": note})).schema.metadata == {b"note": note}


class Unit(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.int8(), "test.unit")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls()


def test_an_arrow_extension_type_must_be_registered(store):
    array = pa.ExtensionArray.from_storage(Unit(), pa.array([1], pa.int8()))
    with pytest.raises(
        cd.ConversionError, match=r"of column 'u' would not come back.*register_extension_type"
    ):
        store.put(pa.table({"u": array}))
    coded = pa.table({"d": pa.DictionaryArray.from_arrays([0, 0], array)})
    with pytest.raises(cd.ConversionError, match="register_extension_type"):
        store.put(coded)
    pa.register_extension_type(Unit())
    try:
        assert_same(store.get(store.put(array, name="x")), array)
        assert store.get(store.put(coded, name="coded")).equals(coded)
    finally:
        pa.unregister_extension_type("test.unit")
    for name in ("x", "coded"):
        with pytest.raises(cd.ConversionError, match=r"extension type 'test\.unit' is unknown here"):
            store.get(name)


def test_a_dictionary_of_dictionaries_is_refused(store):
    with pytest.raises(cd.ConversionError, match=r"simpler type|no IPC form"):
        store.put(pa.DictionaryArray.from_arrays([0], pa.array(["a"]).dictionary_encode()))
