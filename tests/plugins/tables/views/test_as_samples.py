"""A view gives a model the numbers that its copy would, and the parts of a split agree with each other."""

import itertools
import pickle
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import crossdock as cd
from support.pieces import assembled
from support.processes import bytes_in, is_mapped
from support.sameness import assert_same
from support.spreading import spread
from support.views import FORMS, OPTIONS, TABLE, chosen_rows, stored_dataset


@pytest.fixture
def new_store(memory_path, monkeypatch):
    """Changes the default store. In one store, the tables of different examples would belong together."""
    return lambda: monkeypatch.setenv("CROSSDOCK_STORE", f"{tempfile.mkdtemp(dir=memory_path)}/store")


def outcome(source, **options):
    """The arrays or batches and the coding, or else the class of the error."""
    try:
        got = cd.get(source, framework="numpy", **options)
    except cd.CrossdockError as error:
        if "would get other numbers" in str(error):  # which would leave nothing to compare
            raise
        return type(error)
    if "batch_size" not in options:
        return got
    return list(pickle.loads(pickle.dumps(got))), got.coding


def assert_alike(got, expected):
    if isinstance(expected, type):
        assert got is expected
    else:
        assert_same(got, expected)


@given(st.data(), st.sampled_from(list(FORMS)), st.sampled_from(OPTIONS), chosen_rows(len(TABLE)))
def test_a_view_gives_the_numbers_of_its_copy(new_store, data, form, options, chosen):
    new_store()
    rows, positions = chosen
    assume(positions or "arrow" in form or options.keys() & {"features", "inputs"})  # see the next test
    added = data.draw(
        st.sampled_from([{}, {"extra": np.arange(len(positions)) / 2}, {"town": ["new"] * len(positions)}])
    )
    view = cd.view(FORMS[form](), rows=rows, add=added)
    assert_alike(outcome(view, **options), outcome(cd.put(cd.get(view)), **options))


@pytest.mark.parametrize("form", ["pandas", "pandas partitions"])
def test_a_pandas_view_with_no_rows_keeps_the_width_of_vectors(form):
    """Its copy cannot, since that has an empty column of objects."""
    x, _ = cd.get(cd.view(FORMS[form](), rows=slice(0)), framework="numpy", features=["vector"], label="n")
    assert x.shape == (0, 2)


@given(st.sampled_from(list(FORMS)), st.sampled_from(OPTIONS), st.integers(0, 9), st.booleans(), st.data())
def test_a_part_gives_the_numbers_of_its_copy_under_its_coding(new_store, form, options, seed, in_time, data):
    new_store()
    parts = cd.split(FORMS[form](), [7, 5], **{"time": "n"} if in_time else {"seed": seed})
    batches = {"batch_size": 3} | {
        key: options[key] for key in options.keys() & {"batch_size", "shuffle", "seed"}
    }
    if isinstance(found := outcome(parts[0], **options | batches), type):
        assert found is outcome(cd.put(parts[0]), **options | batches)
        return
    later = {key: options[key] for key in options.keys() & {"label", "weight", "keep", "stack", "dtype"}}
    later |= {"like": found[1], **batches}
    assert_same(found, outcome(cd.put(parts[0]), **later))
    valid = cd.view(parts[1], rows=data.draw(chosen_rows(5))[0])
    assert_alike(outcome(valid, **later), outcome(cd.put(valid), **later))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_set_of_options_gives_numbers_for_some_rows(options, form):
    view = cd.view(FORMS[form](), rows=[0, 3, 1])
    got = outcome(view, **options)
    assert not isinstance(got, type)
    assert_same(got, outcome(cd.put(cd.get(view)), **options))


@pytest.mark.parametrize("form", FORMS)
def test_parts_have_the_categories_and_classes_of_the_source(form):
    source, options = FORMS[form](), {"label": "label", "features": ["town", "kind"], "missing": -1}
    whole = cd.tabular.coding(source, **options)
    x, y = cd.get(source, framework="numpy", **options)
    for part in cd.split(source, [2, 9, 1]):
        for view in (part, cd.view(part, rows=[0]), cd.view(part, rows=[0], add={"more": [1]})):
            coding, rows = cd.tabular.coding(view, **options), np.asarray(cd.get(view)["n"])
            assert (coding.categories, coding.classes) == (whole.categories, whole.classes)
            assert_same(cd.get(view, framework="numpy", **options), (x[rows], y[rows]))
    assert cd.tabular.coding(cd.view(source, rows=[0]), **options).classes == ["yes"]


def test_parts_of_a_view_have_the_categories_of_that_view():
    view = cd.view(TABLE, rows=[0, 1, 3, 4], add={"side": list("rlrs")})
    for part in cd.split(cd.split(view, [3, 1])[0], [2, 1]):
        coding = cd.tabular.coding(part, features=["town", "side"])
        assert coding.categories == {"town": ["d", "m"], "side": ["l", "r", "s"]}


def test_a_resolver_that_receives_the_copy_still_codes_parts_alike():
    def resolve(node, resolvers):
        return node.typename, cd.tabular.samples(node, resolvers, label="label", features="n").coding.classes

    with cd.resolver_context({"crossdock::DataFrame": resolve}):
        assert cd.get(cd.split(TABLE, [11, 1])[1]) == ("crossdock::DataFrame", ["maybe", "no", "yes"])


@pytest.mark.parametrize(
    "step", [{"scale": True}, {"missing": "mean"}, {"missing": {"n": "median"}}, {"rare": 2}], ids=str
)
def test_only_training_rows_are_learned_from(step):
    options = {"features": ["n", "label"], "stack": True, **step}
    train, valid = cd.split(TABLE, [8, 4])
    fit, held_out = cd.folds(train, 2)[1]
    for view in (train, fit, cd.view(train, rows=slice(3))):
        learned, of_copy = (cd.tabular.coding(each, **options) for each in (view, cd.put(view)))
        assert (learned.scales, learned.fills) == (of_copy.scales, of_copy.fills)
        assert len(cd.get(valid, framework="numpy", like=view, unknown="other", **options)[0]) == 4
    for view in (valid, held_out, cd.view(valid, rows=[0]), cd.split(valid, [2, 2])[0]):
        with pytest.raises(cd.ConversionError, match=r"holds out.*like=coding"):
            cd.get(view, framework="numpy", **options)
        with pytest.raises(cd.ConversionError, match="holds out"):
            cd.get(train, framework="numpy", like=view, **options)


def test_what_another_part_holds_neither_raises_nor_changes_a_dtype():
    frame = pd.DataFrame({"n": range(6), "count": pd.array([1, 2, 3, 4, 5, None]), "y": [0, 1, 0, 1, 0, 1]})
    train, valid = cd.split(frame, [4, 2], time="n")
    assert cd.get(train, framework="numpy", label="y")[0][:, 1].tolist() == [1, 2, 3, 4]
    assert cd.get(train, framework="numpy", missing="nan")["count"].dtype == np.int64
    with pytest.raises(cd.ConversionError, match=r"'count'.* row 1"):
        cd.get(valid, framework="numpy", label="y")


@pytest.mark.parametrize("steps", [{}, {"scale": True, "missing": "median"}], ids=str)
def test_folds_in_turn_take_at_most_two_matrices(store, steps, no_cycle_collector):
    values = np.random.default_rng(0).random((20_000, 16))
    folds = store.folds(pd.DataFrame(values).assign(y=1.0))
    before, matrix, sizes = bytes_in(store.path), 20_000 * 17 * 4, []
    for train, valid in folds:
        batches = store.get(train, framework="numpy", label="y", batch_size=1000, **steps)
        held_out = store.get(valid, framework="numpy", label="y", batch_size=1000, like=batches.coding)
        assert sum(len(y) for each in (batches, held_out) for _, y in each) == 20_000
        sizes.append(round((bytes_in(store.path) - before) / matrix, 1))
    assert sizes == ([1, 2, 2, 2, 2] if steps else [1] * 5)
    assert len(pickle.dumps(batches)) < 2000


@pytest.mark.parametrize("shuffle", [True, False])
def test_ranks_share_and_resume_a_part_as_they_do_its_copy(shuffle):
    train = cd.split(pd.DataFrame({"n": np.arange(301.0), "y": 0}), [203, 98])[0]
    options = {"framework": "numpy", "label": "y", "batch_size": 8, "shuffle": shuffle, "remainder": "pad"}

    def resumed(source):
        first, second = (cd.get(source, rank=1, world_size=ranks, **options) for ranks in (2, 3))
        taken = list(itertools.islice(first, 4))
        second.load_state_dict(first.state_dict())
        return taken + list(second) + list(second)

    assert_same(resumed(train), resumed(cd.put(train)))


def test_the_order_in_blocks_is_that_of_the_copy():
    train = cd.split(pd.DataFrame({"n": np.arange(600_000.0), "y": 0}), [0.9, 0.1])[0]
    options = {"framework": "numpy", "label": "y", "batch_size": 100, "shuffle": "blocks", "seed": 1}
    assert_same(*(next(iter(cd.get(each, **options))) for each in (train, cd.put(train))))


def test_a_run_of_rows_is_not_copied():
    view = cd.view(pd.DataFrame({"n": np.arange(50_000)}), rows=slice(10, None))
    column = cd.get(view, framework="numpy")["n"]
    assert (column[0], is_mapped(column.ctypes.data)) == (10, True)


@given(chosen_rows(12), st.sampled_from(["tensor", "partitions", "dataset", "column"]), st.data())
def test_views_of_arrays(chosen, kind, data):
    grid = np.arange(24).reshape(12, 2)
    source = {
        "tensor": lambda: grid,
        "partitions": lambda: assembled([grid[:5], grid[5:]]),
        "dataset": lambda: stored_dataset({"x": grid, "name": np.array(list("abcdefghijkl"), object)}),
        "column": lambda: TABLE["kind"].cat.codes,
    }[kind]()
    is_tensor, options = kind in ("tensor", "partitions"), {}
    window = {"window": 2, "step": 1} if is_tensor and len(chosen[1]) > 1 and data.draw(st.booleans()) else {}
    if kind != "column" and data.draw(st.booleans()):
        options = {"batch_size": 5, "shuffle": True, "seed": 0} | (
            {"dtype": "f4"} if is_tensor and data.draw(st.booleans()) else {}
        )
    view = cd.view(source, rows=chosen[0], **window)
    expected = outcome(cd.put(view), **options)
    assert not isinstance(expected, type)
    assert_same(outcome(view, **options), expected)


def test_all_hosts_code_their_rows_of_a_part_alike(tmp_path):
    table = pa.Table.from_pandas(TABLE[["n", "town", "label"]])
    _, hosts = spread(tmp_path, [table[:2], table[2:]], [0, 1])
    options = {"framework": "numpy", "label": "label", "missing": -1}
    for make in (
        lambda store, source: store.split(source, [9, 3])[0],
        lambda store, source: store.view(source, add={"z": list("abcdefghijkl")}),
    ):
        found = [host.get(make(host, "whole"), local=True, **options) for host in hosts]
        assert_same(tuple(map(np.concatenate, zip(*found, strict=True))), cd.get(make(cd, table), **options))
        with pytest.raises(cd.ConversionError, match="local=True"):
            hosts[0].get(make(hosts[0], "whole"), **options)
        with pytest.raises(cd.ConversionError, match="other hosts have some"):
            hosts[0].get(make(hosts[0], "whole"), local=True, scale=True, **options)
    _, hosts = spread(tmp_path / "tensor", [np.arange(4), np.arange(4, 8)], [0, 1])
    view = hosts[1].view("whole", rows=[7, 0, 5])
    assert hosts[1].get(view, framework="numpy", local=True).tolist() == [7, 5]
    assert [batch.tolist() for batch in hosts[1].get(view, framework="numpy", local=True, batch_size=1)] == [
        [7],
        [5],
    ]


def test_an_error_calls_a_view_by_the_name_of_its_source():
    cd.put(TABLE, name="flights")
    train, valid = cd.split("flights", [6, 6], names=[None, "valid"])
    nameless = cd.view(cd.put(TABLE))
    for view, subject in (
        (train, "a training part of 'flights'"),
        (valid, "a held-out part of 'flights'"),
        ("valid", "'valid'"),
        (cd.view("flights", rows=[1]), "a view of 'flights'"),
        (nameless, repr(nameless)),
    ):
        with pytest.raises(cd.ConversionError, match=f"^{subject}: label= names the column 'absent'"):
            cd.get(view, framework="numpy", label="absent")
