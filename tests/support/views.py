"""What the tests of views share."""

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import strategies as st

import crossdock as cd
from support.pieces import assembled

TABLE = pd.DataFrame(
    {
        "n": range(12),
        "x": [0.5, 1.5, np.nan, 3.5] * 3,
        "count": pd.array([*range(11), None]),
        "town": ["m", "d", "a", "m", "d", "m", None, "z", "m", "d", "d", "m"],
        "kind": pd.Categorical(list("cabb") * 3, list("cdba")),
        "vector": list(np.arange(24.0).reshape(12, 2)),
        "tokens": [list(range(1 + row % 4)) for row in range(12)],
        "when": pd.date_range("2020-01-01", periods=12, freq="7h", tz="UTC"),
        "label": ["yes", "no"] * 5 + ["maybe", "no"],
    }
)
ARROW = pa.Table.from_pandas(TABLE)
FORMS = {
    "pandas": lambda: cd.put(TABLE),
    "arrow": lambda: cd.put(pa.concat_tables([ARROW[:5], ARROW[5:]])),
    "pandas partitions": lambda: assembled([TABLE[:5], TABLE[5:]]),
    "arrow partitions": lambda: assembled([ARROW[:5], ARROW[5:]]),
}
MATRIX = {"label": "label", "exclude": ["tokens", "when"]}
OPTIONS = [
    MATRIX,
    MATRIX | {"missing": -1, "weight": "n", "dtype": "f8"},
    MATRIX | {"missing": "nan", "stack": False, "batch_size": 4, "shuffle": True, "seed": 3},
    MATRIX | {"missing": "median", "scale": True, "rare": 2, "onehot": ["kind"], "keep": "n"},
    {"label": ["n", "count"], "exclude": ["tokens", "label"], "missing": "mean", "times": ["hour"]},
    {"inputs": {"dense": ["x", "n"], "ids": ["town", "kind"]}, "missing": "mean", "label": "label"},
    {"features": ["tokens", "town", "count"], "pad": -1, "missing": "nan", "batch_size": 3},
    {"features": ["x", "n"], "categorical": ["x"], "missing": "nan"},
    {"data": "vector", "label": "n"},
]


@st.composite
def chosen_rows(draw, length):
    """A value for `rows=`, and the positions that it stands for."""
    ends = st.none() | st.integers(-length - 1, length + 1)
    forms = [
        st.lists(st.booleans(), min_size=length, max_size=length).map(lambda mask: np.array(mask, bool)),
        st.builds(slice, ends, ends, st.sampled_from([None, 2, -1])),
        st.none(),
    ]
    if length:
        forms.insert(0, st.lists(st.integers(-length, length - 1), min_size=1, max_size=2 * length))
    rows = draw(st.one_of(forms))
    return rows, np.arange(length)[slice(None) if rows is None else rows].tolist()


def stored_dataset(fields):
    return cd.put(cd.tabular.build_dataset(fields, cd.default_builder_context))
