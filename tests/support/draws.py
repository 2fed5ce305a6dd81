"""What `sample=` and `shuffle="length"` promise in every framework."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import strategies as st

import crossdock as cd
from support.epochs import plain

KINDS = {
    "uniform": {"sample": "uniform"},
    "balanced": {"sample": "balanced"},
    "shares": {"sample": [0.5, 0.3, 0.2]},
    "weights": {"sample": pc.field("weight")},
    "length": {"shuffle": "length"},
}
JOBS = st.fixed_dictionaries(
    {
        "batch_size": st.integers(1, 9),
        "world_size": st.integers(1, 4),
        "remainder": st.sampled_from(["pad", "drop", "uneven"]),
        "drop_last": st.booleans(),
        "workers": st.integers(1, 3),
        "steps": st.integers(0, 4),
    }
)


def table(labels, first=0, lengths=None):
    """Each list repeats the number of its row."""
    rows = first + np.arange(len(labels))
    lengths = 1 + rows * 7 % 5 if lengths is None else lengths
    ids = pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)), rows.repeat(lengths))
    return pa.table({"ids": ids, "row": rows, "weight": rows % 3, "y": labels})


def sources(*sizes):
    starts = np.cumsum([0, *sizes])
    tables = [table(np.arange(size) ** 2 % 5, start) for size, start in zip(sizes, starts, strict=False)]
    return cd.concat([cd.put(each) for each in tables])


def options_of(kind):
    how = KINDS[kind] | {"label": "y", "batch_size": 4}
    if kind == "length":
        return how | {"data": "ids", "pad": -1, "pad_side": "left", "pad_multiple": 2}
    return how | {"data": "row", "dtype": "int32", "draws": 61}


def listed(batches, most=None):
    return [
        [(each.asnumpy() if hasattr(each, "asnumpy") else np.asarray(each)).tolist() for each in batch]
        for batch in itertools.islice(batches, most)
    ]


def check_every_kind(make, *, stop=3):
    """`make(source, **options)` gives batches, which can resume after `stop` of them."""
    source = sources(20, 9, 4)
    for kind in KINDS:
        # Ranks that are given no seed must agree on one.
        how = options_of(kind) | {"rank": 1, "world_size": 2}
        ours, expected = make(source, **how), cd.get(source, framework="numpy", seed=0, **how)
        assert len(ours) == len(expected) == (5 if kind == "length" else 8)
        assert listed(ours) == listed(expected)
        seen, resumed = listed(ours, stop), make(source, **how, seed=9)
        resumed.load_state_dict(plain(ours.state_dict()))
        assert seen + listed(resumed) == listed(expected)


def check_the_frameworks_seed_applies(framework, seed):
    source, epochs = sources(20, 9, 4), []
    for number in (1, 1, 2):
        seed(number)
        epochs.append(listed(cd.get(source, framework=framework, **options_of("uniform"))))
    assert epochs[0] == epochs[1] != epochs[2]
