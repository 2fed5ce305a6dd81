"""No null, infinity or integer becomes another number unasked, in any kind of table or in a request."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_tables._frames.columns import table as tables
from support.pieces import assembled, streamed
from support.sameness import assert_same


@pytest.fixture(params=["frame", "arrow", "view", "partitions", "blocks", "stream"])
def get(request, store, monkeypatch):
    """Stores a frame as each kind of source in turn, and gives all its rows as one batch."""

    def get(frame, **options):
        if request.param == "stream":
            streamed([frame, frame[:0]])
            source = "stream"
        elif request.param == "partitions":
            source = assembled([frame[at : at + 1] for at in range(len(frame))])
        elif request.param == "view":
            source = cd.view(frame[::-1], rows=np.arange(len(frame))[::-1])
        else:
            source = store.put(pa.Table.from_pandas(frame) if request.param == "arrow" else frame)
        if request.param == "blocks":
            monkeypatch.setattr(tables, "WHOLE_BYTES", 1)
            monkeypatch.setattr(tables, "BLOCK_BYTES", 1)
        (batch,) = cd.get(source, framework="numpy", batch_size=len(frame), **{"stack": True, **options})
        return batch

    return get


BIRDS = pd.DataFrame({"wing": [3.5, None, 5.0], "sex": pd.Categorical(["f", None, "m"])})


@pytest.mark.parametrize("how", [{}, {"onehot": True}, {"stack": False}, {"missing": 1.0}])
def test_a_null_does_not_become_a_category(get, how):
    with pytest.raises(cd.ConversionError, match=r"'sex' has nulls.*is the code of .* such as -1"):
        get(BIRDS, **{"missing": 0, **how})


def test_a_null_takes_a_code_that_a_dict_names_or_that_is_free(get):
    assert get(BIRDS, missing={"wing": 0, "sex": 0})[0].tolist() == [[3.5, 0], [0, 0], [5, 1]]
    assert get(BIRDS, missing=2)[0].tolist() == [[3.5, 0], [2, 2], [5, 1]]
    assert get(BIRDS.fillna({"sex": "m"}), missing=0)[0].tolist() == [[3.5, 0], [0, 1], [5, 1]]


def test_a_null_or_unknown_value_of_a_request_does_not_become_a_category():
    coding = cd.tabular.coding(BIRDS.dropna(), missing=0, unknown="missing")
    assert coding.transform({"wing": None, "sex": "m"}).tolist() == [[0, 1]]
    for sex, what in ((None, "nulls"), ("x", "unknown values")):
        with pytest.raises(cd.ConversionError, match=f"in row 0, column 'sex' has {what}"):
            coding.transform({"wing": 1, "sex": sex})
    named = cd.tabular.coding(BIRDS, missing={"sex": 1})
    assert named.transform({"wing": 1, "sex": None}).tolist() == [[1, 1]]


@pytest.mark.parametrize("first", [["a", None], [None]])
def test_a_later_category_of_a_stream_does_not_take_the_code_of_earlier_nulls(first):
    streamed([pa.table({"kind": pa.array(each, pa.string())}) for each in (first, ["a"], ["b"])])
    batches = iter(cd.get("stream", framework="numpy", stack=True, missing=1))
    assert [next(batches)[0][-1].tolist() for _ in range(2)] == [[1], [0]]
    with pytest.raises(cd.ConversionError, match="chunk 2: column 'kind' has nulls in an earlier chunk"):
        next(batches)


def test_infinity_does_not_pass_through_a_scaled_feature(get):
    like = cd.tabular.coding(pd.DataFrame({"ratio": [1.0, 3.0]}), scale=True, missing="mean")
    assert get(pd.DataFrame({"ratio": [4.0, None]}), like=like)[0].tolist() == [[2], [0]]
    with pytest.raises(cd.ConversionError, match="'ratio' holds infinity"):
        get(pd.DataFrame({"ratio": [4.0, -np.inf]}), like=like)
    with pytest.raises(cd.ConversionError, match="'ratio' holds inf, which float32 cannot hold once"):
        get(pd.DataFrame({"ratio": [4.0, None]}), like=like, missing=np.inf)


@pytest.mark.parametrize(
    ("trained", "sent", "options"),
    [
        ([1.0, 2.0], np.inf, {}),
        ([1, 2], np.inf, {}),
        (np.float32([1, 2]), -np.inf, {}),
        ([[1.0, 2.0]], [1.0, np.inf], {}),
        ([[1.0], []], [1.0, np.inf], {"pad": 0}),
    ],
)
@pytest.mark.parametrize("stack", [True, False])
def test_no_request_brings_infinity(trained, sent, options, stack):
    coding = cd.tabular.coding(pd.DataFrame({"a": trained}), **options)
    for rows in ({"a": sent}, pd.DataFrame({"a": [sent]}), pa.table({"a": [sent]})):
        with pytest.raises(cd.ConversionError, match="'a' holds infinity"):
            coding.transform(rows, stack=stack)


DAYS = {"with a null": [20240101, None, 20240103], "after dropna": 20240101.0 + np.arange(12)}


@pytest.mark.parametrize("days", DAYS.values(), ids=DAYS)
def test_integers_that_pandas_made_floats_are_rounded_only_if_asked(get, days):
    frame = pd.DataFrame({"day": days, "n": 1})
    exact, how = frame.day.fillna(0).to_numpy(), {"missing": {"day": 0}}
    with pytest.raises(cd.ConversionError, match=r"'day' holds the integer 20240101, .* Pass dtype="):
        get(frame, **how)
    with pytest.raises(cd.ConversionError, match=r"'day' holds the integer 20240101, .* Pass label_dtype="):
        get(frame, label="day", **how)
    for dtype in ("float32", "float64", "int64"):
        assert_same(get(frame, dtype=dtype, **how)[0][:, 0].copy(), exact.astype(dtype))
        assert_same(get(frame, label="day", label_dtype=dtype, **how)[1], exact.astype(dtype))


@pytest.mark.parametrize(
    "values",
    [
        [*DAYS["after dropna"], None, 0.5],
        [1_700_000_030.0, 1_700_000_031.0],
        [2.1e13, None, 3.45678e12] * 10,
        [5.972168e24, None, 1.234567891e17] * 10,
    ],
    ids=["one fraction", "few rows", "few digits", "too large for a fraction"],
)
def test_measurements_that_are_whole_are_rounded_like_any_other(get, values):
    frame = pd.DataFrame({"a": values, "y": values})
    x, y = get(frame, label="y", missing={"a": 0, "y": 0})
    assert x[:, 0].tolist() == y.tolist() == frame.a.fillna(0).astype("float32").tolist()


def test_whole_rows_of_a_column_of_fractions_are_no_integers():
    frame = pd.DataFrame({"at": [0.5, 1_700_000_030, None]})
    expected = np.float32([[1_700_000_030], [0]])
    coding = cd.tabular.coding(frame, missing=0)
    for rows in ([{"at": 1_700_000_030}, {"at": None}], frame[1:]):
        assert_same(coding.transform(rows), expected)


def test_a_column_that_had_integers_in_training_is_guarded_in_any_type():
    coding = cd.tabular.coding(pd.DataFrame({"id": [1, 2]}))
    assert coding.transform([{"id": 2.0**30}, {"id": 1.5}]).tolist() == [[2**30], [1.5]]
    later = pd.DataFrame({"id": [20240101.0]})
    for code in (
        lambda: coding.transform({"id": 20240101.0}),
        lambda: coding.transform(later),
        lambda: cd.convert(later, framework="numpy", like=coding, stack=True),
    ):
        with pytest.raises(cd.ConversionError, match="'id' holds the integer 20240101"):
            code()


TEXTS = pd.DataFrame({"ids": [np.uint16([5, 6, 300]), np.uint16([8])], "tags": [[0, 1, 0], [1]]})


@pytest.mark.parametrize("dtype", ["int64", "float16", "float32"])
def test_dtype_applies_to_padded_lists(get, dtype):
    expected = np.array([[5, 6, 300], [8, -1, -1]], dtype)
    assert_same(get(TEXTS[["ids"]], stack=False, pad=-1, dtype=dtype)["ids"], expected)
    coding = cd.tabular.coding(TEXTS[["ids"]], pad=-1)
    assert_same(coding.transform([{"ids": [5, 6, 300]}, {"ids": [8]}], dtype=dtype)["ids"], expected)
    with pytest.raises(cd.ConversionError, match="'ids' holds 300, which int8 cannot hold"):
        get(TEXTS[["ids"]], stack=False, pad=0, dtype="int8")
