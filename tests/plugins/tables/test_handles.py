"""What the Handle of a table, of partitions or of a view tells and shows."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.spreading import spread

BIRDS = pd.DataFrame(
    {
        "id": np.arange(40) % 10,
        "mass": np.where(np.arange(40) % 7, np.arange(40) / 4, np.nan),
        "island": pd.Categorical(list("abcd") * 10),
        "ring": [f"ring {at}" for at in range(40)],
    }
)


def pieces(store, form):
    return store.handle(store.assemble([store.stage(form(BIRDS[a:b])) for a, b in [(0, 2), (2, 3), (3, 40)]]))


def extras(store, form):
    return store.stage(form(pd.DataFrame({"id": np.arange(1, 10), "nest": np.arange(9) * 100})))


MAKERS = {
    "table": lambda store, form: store.stage(form(BIRDS)),
    "partitions": pieces,
    "part": lambda store, form: store.split(pieces(store, form), [30, 10])[1],
    "view": lambda store, form: store.view(
        form(BIRDS), rows=[9, 3, 3, 20, 1, 0], add={"extra": list("uvwxyz")}, columns=["extra", "mass"]
    ),
    "join": lambda store, form: store.join(pieces(store, form), extras(store, form), on="id"),
    "windows": lambda store, form: store.view(form(BIRDS[["id", "ring"]]), window=3, group="id"),
    "concat": lambda store, form: store.concat([form(BIRDS[:2]), BIRDS, store.view(form(BIRDS), rows=[5])]),
    "newest": lambda store, form: [store.append("log", form(BIRDS[:4]), max_rows=6) for _ in range(3)][-1],
    "empty": lambda store, form: store.view(form(BIRDS), rows=pc.field("id") > 99),
}


def same(first, second):
    if isinstance(first, pd.DataFrame):
        pd.testing.assert_frame_equal(first, second)
    else:
        assert (first.schema, repr(first.to_pylist())) == (second.schema, repr(second.to_pylist()))


@pytest.mark.parametrize(
    "form", [pd.DataFrame, lambda frame: pa.Table.from_pandas(frame, preserve_index=False)]
)
@pytest.mark.parametrize("maker", MAKERS)
def test_a_handle_agrees_with_what_a_get_gives(store, maker, form):
    handle = MAKERS[maker](store, form)
    value = store.get(handle)
    names = getattr(value, "column_names", None) or list(value.columns)
    assert (bool(handle), len(handle), handle.shape, handle.columns) == (True, len(value), value.shape, names)
    for n in (0, 5, 100):
        same(handle.head(n), value[:n])
    known = store.info(handle)
    assert [column["name"] for column in known["columns"]] == names
    assert len(known["rows"]) == min(5, len(value))
    assert all(f">{name}<" in handle._repr_html_() for name in names)


def test_columns_and_datasets_have_rows_but_no_columns(store):
    dataset = store.stage(
        cd.tabular.build_dataset({"x": np.ones((9, 3)), "y": np.arange(9)}, cd.default_builder_context)
    )
    for handle in (
        store.stage(BIRDS.id),
        store.stage(pa.array(range(40))),
        dataset,
        store.view(np.ones((9, 2))),
    ):
        assert not hasattr(handle, "columns")
    assert (
        store.stage(BIRDS.id).head(2).tolist()
        == store.stage(pa.array(range(40))).head(2).to_pylist()
        == [0, 1]
    )
    assert (len(dataset), dataset.head(2)["y"].tolist()) == (9, [0, 1])
    assert [column["type"] for column in store.info(dataset)["columns"]] == ["float64[3]", "int64"]


def test_a_repr_says_which_part_of_what_it_is(store):
    store.put(pd.DataFrame({"a": np.arange(2000), "b": 1}), name="flights")
    assert list(map(repr, store.split("flights", [1500, 500], names=[None, "later"]))) == [
        "<training part of 'flights', 1,500 x 2>",
        "<'later': held-out part of 'flights', 500 x 2>",
    ]
    assert repr(store.view(BIRDS, rows=[1])) == "<view of a DataFrame, 1 x 4>"
    assert (
        repr(store.join("flights", pd.DataFrame({"b": [1], "c": 2}), on="b"))
        == "<join of 'flights', 2,000 x 3>"
    )
    assert repr(store.concat(["flights"] * 2, name="both")) == "<'both': table, 4,000 x 2>"
    assert repr(store.handle("flights")) == "<DataFrame 'flights', 2,000 x 2>"


def test_a_display_has_the_index_and_cuts_what_is_wide_or_long(store):
    cells = {"text": "x" * 10**6, "blob": b"x" * 10**6, "vector": [np.ones(768)], "big": 2**62 + 1}
    frame = pd.DataFrame(cells | {f"c{at}": 0.5 for at in range(100)}, index=["first row"])
    shown = store.stage(frame)._repr_html_()
    for fact in ("first row", "976.6 KiB", "768 in all", str(2**62 + 1), "and 74 more columns"):
        assert fact in shown
    assert len(shown) < 20_000


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_a_display_and_a_head_copy_no_other_rows(store, form):
    rows = 1 << 21
    table = form({"n": np.arange(rows), "m": np.ones(rows)})
    whole = store.handle(store.assemble([store.stage(table)] * 3))
    shuffled = store.view(whole, rows=np.arange(3 * rows)[::-1] // 2)
    for handle in (whole, shuffled):
        handle.head()  # which imports what it needs
        tracemalloc.start()
        before = pa.total_allocated_bytes()
        kept = handle.head(), handle._repr_html_(), handle.columns, repr(handle)
        peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - before
        tracemalloc.stop()
        assert (peak < rows // 4, len(kept[0])) == (True, 5)


def test_rows_on_other_hosts_are_left_out_of_a_display_and_refused_by_head(tmp_path):
    _, hosts = spread(tmp_path, [BIRDS[:10], BIRDS[10:]], [0, 1], stores=3)
    first, second, third = (host.handle("whole") for host in hosts)
    assert [(len(each), each.shape) for each in (first, second, third)] == [(40, (40, 4))] * 3
    assert first.head(2).ring.tolist() == ["ring 0", "ring 1"]
    with pytest.raises(cd.ConversionError, match="not in this store"):
        second.head(2)
    assert re.search("ring 10.*Only 30 of its rows are in this store", second._repr_html_())
    assert hosts[1].info("whole")["sample"] == "all 30 rows in this store"
    assert "all on other hosts" in third._repr_html_()


def test_no_display_unpickles(store, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (tmp_path / "sprung", "w")

    permissive = cd.connect(store.path, allow_pickle=True)
    early, late = (permissive.stage(pd.DataFrame({"cell": [1] * at + [Trap()]})) for at in (0, 9))
    assert "cannot be shown" in early._repr_html_()
    assert "no statistics" in repr(permissive.info(late))
    assert not (tmp_path / "sprung").exists()
