"""DuckDB and Polars read what the store holds through Arrow's protocol, with no framework."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.processes import started


def in_duckdb(rows):
    with duckdb.connect() as database:
        return database.sql("select * from rows").fetchall()


@pytest.fixture(params=[in_duckdb, lambda rows: pl.DataFrame(rows).rows()], ids=["duckdb", "polars"])
def read(request):
    return request.param


def stream_of(store, *chunks):
    with store.stream() as writer:
        for chunk in chunks:
            writer.write(chunk)
    return writer.id


ROWS = [(1, "a"), (2, "é"), (3, None)]
FRAME = pd.DataFrame(ROWS, columns=["n", "text"])


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table, pl.DataFrame])
def test_tables_partitions_and_streams(store, read, kind):
    frame = FRAME.astype({"text": "string"})
    pieces = [kind(piece.reset_index(drop=True)) for piece in (frame[:2], frame[2:])]
    whole = store.handle(store.assemble(map(store.stage, pieces)))
    stream = stream_of(store, *pieces)
    parallel = store.handle(store.assemble([stream_of(store, piece) for piece in pieces]))
    for rows in (store.stage(kind(frame)), whole, cd.Partitions(whole), store.get(stream), parallel):
        assert read(rows) == read(rows) == ROWS


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
def test_views(store, read, kind):
    whole = store.assemble([store.stage(kind(FRAME))] * 2)
    assert read(cd.view(store.put(kind(FRAME)), rows=[2, 0, 0])) == [ROWS[2], ROWS[0], ROWS[0]]
    view = cd.view(whole, rows=pc.field("n") == 2, add={"more": [7, 8]}, columns=["more", "text"])
    assert read(view) == cd.get(view, framework="polars").rows() == [(7, "é"), (8, "é")]


def test_a_bounded_stream_is_read_while_it_is_written(store, read):
    code = """
        import pyarrow as pa
        with cd.connect().stream("rows", limit=1) as writer:
            for n in range(20):
                writer.write(pa.table({"n": [n]}))
    """
    with started(code):
        assert read(store.get("rows", timeout=60)) == [(n,) for n in range(20)]


def test_a_writer_that_fails_is_no_end_of_the_rows(store, read):
    def write():
        with store.stream("rows") as writer:
            writer.write(FRAME)
            raise OSError("the disk is on fire")

    with pytest.raises(OSError, match="on fire"):
        write()
    with pytest.raises((duckdb.Error, pl.exceptions.PolarsError), match="on fire"):
        read(store.get("rows"))


def test_later_chunks_may_have_other_categories(store, read):
    many = [f"kind {n}" for n in range(300)]
    for chunk in (
        lambda names: pd.DataFrame({"kind": pd.Categorical(names)}),
        lambda names: pl.DataFrame({"kind": pl.Series(names, dtype=pl.Enum(names))}),
    ):
        lists = (["b", "a"], many if isinstance(chunk(["a"]), pd.DataFrame) else ["c", "a"])
        rows = store.get(stream_of(store, *map(chunk, lists)))
        assert read(rows) == [(name,) for names in lists for name in names]


def test_objects_that_change_their_type_are_an_error_and_not_text(store, read):
    def objects(*values):
        return store.get(stream_of(store, *(pd.DataFrame({"id": [v]}, dtype=object) for v in values)))

    assert read(objects("a", None)) == [("a",), (None,)]
    with pytest.raises((duckdb.Error, pl.exceptions.PolarsError), match="'id' is string in the first chunk"):
        read(objects("a", 1))


def test_only_tables_offer_it(store):
    tensors = store.handle(store.assemble([store.stage(np.ones((1, 1)))]))
    others = [store.stage({"a": FRAME}), store.stage(FRAME["n"]), tensors, cd.Partitions(tensors)]
    others += [store.get(stream_of(store, np.ones(1))), cd.view(tensors, rows=[0])]
    assert [hasattr(each, "__arrow_c_stream__") for each in others] == [False] * 6
    assert pa.table(store.get(stream_of(store))).shape == (0, 0)


def test_a_put_does_not_use_up_a_stream(store):
    with pytest.raises(cd.ConversionError, match="Stream cannot be stored exactly"):
        store.put(store.get(stream_of(store, FRAME)))
