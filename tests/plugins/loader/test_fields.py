"""Arrays side by side, sparse matrices, and functions that raise StopIteration."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import crossdock as cd
from crossdock_loader import Loader

X, Y = np.array([[1.0, 0], [0, 2], [3, 0]]), np.array([7, 8, 9])


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_matrix, sparse.dok_array])
def test_a_tuple_of_arrays_gives_pairs(way, make):
    with Loader((make(X), Y), 2, sampler=[2, 0, 1], **way) as loader:
        assert [(x.tolist(), y.tolist()) for x, y in loader] == [([[3, 0], [1, 0]], [9, 7]), ([[0, 2]], [8])]


def test_nested_fields_keep_their_structure_under_a_transform():
    source = {"x": (sparse.coo_array(X), X), "name": np.array(["a", "b", "c"])}
    (batch,) = Loader(source, 3, transform=lambda index, row: (row["x"][0] + row["x"][1], row["name"]))
    assert (batch[0].tolist(), batch[1]) == ((2 * X).tolist(), ["a", "b", "c"])


@pytest.mark.parametrize("make", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.dok_matrix])
def test_a_sparse_matrix_gives_dense_batches(make):
    assert [batch.tolist() for batch in Loader(make(X), 2)] == [X[:2].tolist(), X[2:].tolist()]


@pytest.mark.parametrize("source", [list(X), dict(enumerate(X)), tuple(X.tolist())])
def test_other_containers_hold_samples(source):
    (batch,) = Loader(source, 3)
    assert batch.tolist() == X.tolist()


@pytest.mark.parametrize(
    ("source", "message"),
    [((X, Y[:2]), r"\[3, 2\] rows"), ((X, [7, 8, 9]), "holds a list"), ((pd.DataFrame(X), Y), "label=")],
)
def test_fields_that_do_not_line_up_are_refused(source, message):
    with pytest.raises(cd.CrossdockError, match=message):
        Loader(source, 2)


def test_stop_iteration_names_its_sample(way, source):
    def stop(index, item=0):
        return next(iter([item] * (index != 2)))

    class Together(source):
        def __getitems__(self, indices):
            return [stop(index) for index in indices]

    for data, options, message in [
        (Y, {"transform": stop}, "sample 2: transform="),
        (source(stop, 4), {}, "sample 2: the source"),
        (Together(stop, 4), {}, "samples 0, 1, 2, 3: __getitems__"),
        (Y, {"collate_fn": lambda samples: stop(2)}, "samples 0, 1, 2: collate_fn="),
    ]:
        with (
            Loader(data, 4, **options, **way) as loader,
            pytest.raises(cd.ConversionError, match=f"{message} raised StopIteration"),
        ):
            list(loader)


def test_a_dict_of_lists_is_refused_with_a_remedy():
    with pytest.raises(cd.ArgumentTypeError, match="Make that a numpy array"):
        Loader({"a": [1, 2], "b": [3, 4]}, 2)


@pytest.mark.parametrize("make", [pd.Series, lambda row: pd.DataFrame([row])])
def test_samples_whose_labels_change_places_are_not_stacked(make):
    first, same, swapped = map(make, [{"a": 1, "b": 2}, {"a": 4, "b": 3}, {"b": 3, "a": 4}])
    assert next(iter(Loader([first, same], 2))).ravel().tolist() == [1, 2, 4, 3]
    with pytest.raises(cd.ConversionError, match="sample 1: it has the labels 'b', 'a'"):
        list(Loader([first, swapped], 2))
