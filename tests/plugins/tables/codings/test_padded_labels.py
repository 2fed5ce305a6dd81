"""A label of lists, such as a tag for each token, is padded as the input is."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.pieces import assembled, streamed
from support.sameness import assert_same

TEXTS = pd.DataFrame({"ids": [np.uint16([5, 6, 300]), np.uint16([8])], "tags": [[0, 1, 0], [1]]})


@pytest.fixture(params=["frame", "arrow", "part", "partitions", "stream"])
def get(request, store):
    """Stores a frame as each kind of source in turn, and gives its two rows as one batch."""

    def get(frame, **options):
        if request.param == "stream":
            streamed([frame[:1], frame[1:]])
            source = "stream"
        elif request.param == "partitions":
            source = assembled([frame[:1], frame[1:]])
        elif request.param == "part":
            longer = pd.concat([frame, frame], ignore_index=True).assign(at=range(4))
            source, options = cd.split(longer, [2, 2], time="at")[0], options | {"exclude": "at"}
        else:
            source = store.put(pa.Table.from_pandas(frame) if request.param == "arrow" else frame)
        (batch,) = cd.get(source, framework="numpy", batch_size=2, **options)
        return batch

    return get


def test_a_label_of_lists_is_padded_by_its_entry(get):
    how = {"label": "tags", "pad": {"ids": 0, "tags": -100}}
    x, y = get(TEXTS, **how)
    assert_same(
        (x, y), ({"ids": np.uint16([[5, 6, 300], [8, 0, 0]])}, np.int64([[0, 1, 0], [1, -100, -100]]))
    )
    x, y = get(TEXTS, **how, data="ids", length=2, label_dtype="int8")
    assert_same((x, y), (np.uint16([[5, 6], [8, 0]]), np.int8([[0, 1], [1, -100]])))
    _, y = get(TEXTS, label="tags", like=cd.tabular.coding(TEXTS[:1], **how))
    assert y.tolist() == [[0, 1, 0], [1, -100, -100]]
    _, y = get(TEXTS.assign(tags=[[0.5], [1.0, 2.0]]), **how)
    assert_same(y, np.float32([[0.5, -100], [1, 2]]))
    x, y = get(TEXTS, data="ids", label="ids", pad=0)
    assert_same(y, x.astype("int64"))


def test_a_label_of_lists_that_cannot_be_padded_says_why():
    def get(table=TEXTS, **options):
        how = {"label": "tags", "pad": {"ids": 0, "tags": -100}, "batch_size": 2}
        return cd.convert(table, framework="numpy", **how | options)

    for options, message in (
        ({"pad": 0}, r"as in pad=\{'tags': -100\}"),
        ({"label": ["tags"]}, "Pass label='tags', not a list"),
        ({"label_dtype": "uint8"}, "pad=-100 cannot fill it.* label_dtype="),
        ({"table": TEXTS.assign(tags=[[0], None])}, "'tags' has missing values"),
        ({"table": TEXTS.assign(tags=[["B"], ["I", "O"]])}, "'tags' is padded, but its lists hold string"),
    ):
        with pytest.raises(cd.CrossdockError, match=message):
            get(**options)
