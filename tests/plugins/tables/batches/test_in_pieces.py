"""`sample="uniform"` gathers a table of plain numbers from its pieces, and gives what its matrix would."""

import math
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_tables._batches import matrices
from crossdock_tables._frames.columns.strewn import Strewn, layout
from support.processes import calls_of

HOW = {"framework": "numpy", "batch_size": 64, "sample": "uniform", "draws": 200, "seed": 0}


def steps(start, count):
    at = np.arange(start, start + count)
    return {
        "obs": at[:, None] * np.ones(3, "f4"),
        "act": at % 4,
        "gain": at / 8,
        "cost": at / 4,
        "done": at % 3 == 0,
    }


def replay_buffer():
    for start in range(0, 600, 50):
        buffer = cd.append("buffer", steps(start, 50), max_rows=420)
    return buffer


def frames():
    parts = (steps(start, count) for start, count in [(0, 7), (7, 0), (7, 1), (8, 30)])
    return cd.connect().assemble([cd.put(pd.DataFrame(each | {"obs": each["obs"][:, 0]})) for each in parts])


SOURCES = {
    "buffer": replay_buffer,
    "frames": frames,
    "one piece": lambda: cd.append("once", steps(0, 40)),
    "part": lambda: cd.split(replay_buffer(), [0.5, 0.5])[0],
    "added": lambda: cd.view(frames(), rows=slice(None, None, -2), add={"more": np.arange(19.0)}),
}
OPTIONS = [
    {},
    {"label": "act", "weight": "gain", "keep": ["done"]},
    {"label": ["gain", "act"], "dtype": "float64", "missing": "nan"},
    {"label": "done", "data": "obs"},
    {"inputs": {"a": ["gain", "cost"], "b": ["obs", "done"]}},
    {"columns": ["cost", "act"], "label": "act", "stack": False},
]


def assert_as_the_whole(source, batches, **options):
    samples = cd.tabular.samples(
        cd.connect().node(source), cd.default_resolver_context, **options | {k: HOW[k] for k in list(HOW)[1:]}
    )
    whole, rows = cd.get(source, framework="numpy", **options), samples.order()
    found = [dict(cd.tabular.named_fields(batch)) for batch in batches]
    for name, field in cd.tabular.named_fields(whole):
        drawn = np.concatenate([each[name] for each in found])
        assert (drawn.dtype, drawn.shape[1:]) == (field.dtype, field.shape[1:])
        np.testing.assert_array_equal(drawn, field[rows])
    assert list(found[0]) == [name for name, _ in cd.tabular.named_fields(whole)]


@pytest.mark.parametrize("kind", SOURCES)
def test_no_matrix_is_built_and_the_batches_are_those_of_one(kind, monkeypatch):
    source = SOURCES[kind]()
    for options in OPTIONS:
        with monkeypatch.context() as patch:
            patch.setattr(matrices, "prepare", None)
            patch.setattr(matrices, "prepare_part", None)
            batches = list(pickle.loads(pickle.dumps(cd.get(source, **HOW | options))))
        assert_as_the_whole(source, batches, **options)


@pytest.mark.parametrize(
    ("later", "options"),
    [
        ({"x": ["c", "a"]}, {}),
        ({"y": ["c", "a"]}, {}),
        ({"x": [None, 7]}, {"missing": "nan", "stack": False}),
        ({"x": [np.nan, 7.5]}, {"missing": 0}),
        ({"x": [np.nan, 7.5]}, {"missing": "nan"}),
        ({"x": [5.0, 7.5]}, {"scale": True}),
        ({"x": [2.0**40, 0.5]}, {}),
    ],
)
def test_what_only_later_rows_show_is_coded_as_usual(later, options):
    columns = {"x": [1, 2], "y": [0, 1]} | later
    first = {name: values[1:] for name, values in columns.items()}
    source = cd.concat([cd.put(pa.table(first)), cd.put(pa.table(columns))])
    assert_as_the_whole(source, list(cd.get(source, **HOW, label="y", **options)), label="y", **options)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("b", [0.5, 1, np.nan], "column 'b' has missing values in 1 of its rows, first in row 2"),
        ("y", [0.5, 1, np.nan], "column 'y' has missing values"),
        ("b", [0.5, 1, 1e300], "column 'b' holds 1e.300, which float32 cannot hold"),
        ("b", [0, 1, 2**24 + 1], "column 'b' holds the integer 16777217"),
    ],
)
def test_a_value_that_a_matrix_would_refuse_is_refused_when_it_is_drawn(column, values, message):
    source = cd.put(pa.table({name: [0.5, 1.5, 2.5] for name in "aby"} | {column: values}))
    with pytest.raises(cd.ConversionError, match=message):
        list(cd.get(source, **HOW, label="y"))


def test_a_nan_in_a_column_that_is_handed_over_as_it_lies_is_refused():
    vectors = np.ones((3, 2), "f4")
    vectors[2, 1] = np.nan
    source = cd.append("vectors", {"x": vectors, "y": np.arange(3)})
    with pytest.raises(cd.ConversionError, match=r"column 'x' has missing values.*first in row 2"):
        list(cd.get(source, **HOW, label="y"))


def wide(rows, first=0):
    at = np.arange(first, first + rows)
    return pa.table({f"x{each}": at + each / 8 for each in range(8)} | {"y": at % 3})


@pytest.mark.parametrize("kind", ["table", "part", "like"])
def test_a_wide_table_goes_over_to_its_matrix_once_that_pays(kind, monkeypatch):
    monkeypatch.setattr(matrices, "_FEW_DRAWS", 100)
    source, options = cd.concat([wide(3000), wide(1000, 3000)]), {"label": "y"}
    source = cd.split(source, [0.9, 0.1])[0] if kind == "part" else source
    options |= {"like": cd.put(wide(5))} if kind == "like" else {}
    built, gathered = calls_of(monkeypatch, matrices, "prepare_part" if kind == "part" else "prepare"), []
    monkeypatch.setattr(Strewn, "read", lambda *given, read=Strewn.read: gathered.append(1) or read(*given))
    batches = pickle.loads(pickle.dumps(cd.get(source, **HOW | options)))
    first = [list(batches) for _ in range(2)]
    assert (bool(gathered), built) == (True, [])
    list(batches)
    assert len(built) == 1
    gathered.clear()
    batches.set_epoch(0)
    assert_as_the_whole(source, first[0], **options)
    assert_as_the_whole(source, list(batches), **options)
    assert not gathered

    later = cd.get(source, **HOW | options)  # which finds the matrix long before it would pay
    list(later)
    gathered.clear()
    assert_as_the_whole(source, (later.set_epoch(0), list(later))[1], **options)
    assert not gathered


def test_a_bad_row_that_is_not_drawn_does_not_end_the_draws_of_a_wide_table(monkeypatch):
    monkeypatch.setattr(matrices, "_FEW_DRAWS", 1)
    drawn = [x for x, _ in cd.get(cd.put(wide(500)), label="y", **HOW)]
    bad = min(set(range(1, 500)) - set(np.concatenate(drawn)[:, 0].tolist()))
    source = cd.put(wide(500).set_column(0, "x0", [np.where(np.arange(500) == bad, np.nan, np.arange(500))]))
    batches = cd.get(source, label="y", **HOW)
    assert np.array_equal(np.concatenate([x for x, _ in batches]), np.concatenate(drawn))
    with pytest.raises(cd.ConversionError, match=f"first in row {bad}"):
        [list(batches) for _ in range(50)]


@pytest.mark.parametrize("repeats", [1, 600])
@pytest.mark.parametrize("row", [-1, 12, 13, 14, 2**62, -(2**62)])
def test_no_memory_between_the_pieces_is_read(row, repeats):
    pieces = [np.arange(10.0).reshape(5, 2), np.empty((0, 2)), 10 + np.arange(14.0).reshape(7, 2)]
    strewn = pickle.loads(pickle.dumps(Strewn([pieces])))
    assert (
        strewn.read(strewn.locate(np.array([11, 0, 5, 4] * repeats)))[:, 0, 1].tolist()
        == [23, 1, 11, 9] * repeats
    )
    with pytest.raises(IndexError, match="out of bounds for 12 rows"):
        strewn.locate(np.array([0, row] * repeats))


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f8", "c16", "M8[s]", "U3", "i1,f4"])
@pytest.mark.parametrize("shape", [(), (1,), (2, 3)])
def test_pieces_of_any_stride_and_alignment_are_gathered_after_their_list_has_gone(dtype, shape):
    def piece(rows, offset):
        values = np.arange(rows * math.prod(shape)).astype("u1").astype(dtype)
        return np.frombuffer(bytes(offset) + values.tobytes(), dtype, offset=offset).reshape(rows, *shape)

    pieces = [piece(0, 0), piece(9, 1)[::-2], piece(1, 3), piece(200_000, 0)[::1000], piece(3, 0)[:0]]
    pieces.append(np.broadcast_to(piece(1, 2), (4, *shape)))
    whole, strewn = np.concatenate(pieces, dtype=dtype), Strewn([pieces])
    pieces.clear()
    for count in (0, 5, 1000):
        rows = np.random.default_rng(0).integers(len(whole), size=count, dtype="u2")
        found = strewn.read(strewn.locate(rows)[:, 0])
        assert (found.dtype, found.shape, found.flags.carray) == (whole.dtype, (count, *shape), True)
        assert found.tobytes() == whole[rows].tobytes()


def test_pieces_whose_rows_are_not_plain_memory_have_no_layout():
    plain = np.zeros((4, 2))
    for other in (plain[:, ::-1], plain.astype("f4"), np.zeros((2, 4)).T, np.ma.array(plain)):
        assert layout([plain, other]) is None
    assert layout([plain.astype(object)]) is layout([plain[:0]]) is layout([]) is None
    with pytest.raises(ValueError, match="beyond their ends"):
        Strewn([[plain], [plain[:2]]])
