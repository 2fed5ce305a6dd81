import numpy as np
import pandas as pd

import crossdock as cd

FRAME = pd.DataFrame({"a": np.arange(6.0), "y": np.arange(6) * 2})


def test_reopened_samples_view_the_nodes_that_the_opener_gives(samples, as_kind):
    first = samples(as_kind(FRAME), label="y", stack=False, batch_size=4, shuffle=True)
    again = first.reopened(lambda handle: handle.open(readonly=True))
    columns, y = again.arrays
    assert (columns["a"].tolist(), y.tolist()) == (FRAME.a.tolist(), FRAME.y.tolist())
    assert not columns["a"].flags.writeable
    assert not y.flags.writeable
    assert first.arrays[1].flags.writeable
    assert again.order(3).tolist() == first.order(3).tolist()
    assert again.coding == first.coding


def test_samples_that_are_in_no_store_stay_where_they_are():
    with cd.resolver_context(dict.fromkeys(cd.tabular.TABLES, cd.tabular.samples)):
        first = cd.convert(FRAME, label="y")
    asked = []
    again = first.reopened(asked.append)
    assert asked == []
    assert np.shares_memory(again.arrays[0], first.arrays[0])
