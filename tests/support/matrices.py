"""Distributed matrices, as the tests of the MPI plugin make and check them."""

import math

import numpy as np
import pytest


def on_ranks(*sizes):
    """Runs a test that takes `comm` only in the jobs of these sizes."""
    return pytest.mark.parametrize("comm", sizes, indirect=True)


def counting(shape, dtype=float):
    return np.arange(1, math.prod(shape) + 1).reshape(shape).astype(dtype)


def assert_holds(matrix, whole):
    """This rank has its own elements of `whole`."""
    assert (matrix.shape, matrix.dtype) == (whole.shape, whole.dtype)
    expected = whole[np.ix_(matrix.row_indices, matrix.column_indices)]
    np.testing.assert_array_equal(matrix.local, expected, strict=True)
