"""Names that grow, and concats, as lazy collections."""

import numpy as np
import pandas as pd

import crossdock as cd


def test_dask_reads_a_full_buffer_and_a_concat_of_views():
    for start in range(0, 30, 3):
        cd.append("buffer", pd.DataFrame({"n": np.arange(start, start + 3)}), max_rows=10)
    both = cd.concat([cd.view("buffer", rows=[0, 9]), "buffer", pd.DataFrame({"n": [0.5]})])
    for source, expected in (("buffer", [*range(20, 30)]), (both, [20, 29, *range(20, 30), 0.5])):
        assert cd.get(source, framework="dask")["n"].compute(scheduler="sync").tolist() == expected
