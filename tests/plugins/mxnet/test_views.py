"""A view gives MXNet what its copy gives."""

import numpy as np

import crossdock as cd
from support.views import MATRIX, TABLE


def batches(source, **options):
    got = cd.get(source, framework="mxnet", batch_size=3, shuffle=True, seed=0, **options)
    return [[array.asnumpy().tolist() for array in batch] for batch in got]


def test_parts_with_learned_steps_and_windows():
    train, valid = cd.split(TABLE, [8, 4])
    coding = cd.tabular.coding(train, **MATRIX, missing="mean", scale=True)
    for part in (train, valid):
        assert batches(part, label="label", like=coding) == batches(cd.put(part), label="label", like=coding)
    windows = cd.get(cd.view(np.arange(4, dtype="f4"), window=3, step=1), framework="mxnet")
    assert windows.asnumpy().tolist() == [[0, 1, 2], [1, 2, 3]]
