import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_svmlight_file

import crossdock as cd
import crossdock_files as files

ODD = b"# made by caf\xe9\r\n+1 qid:3 1:0.5 4:nan # note\r\n\r\n-1 qid:4\r\n2.5 qid:4\t2:0 7:-1e3  \r\n"


def assert_same(got, expected):
    (x, *rest), (their_x, *their_rest) = got, expected
    assert (x.format, x.shape, x.dtype) == ("csr", their_x.shape, their_x.dtype)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(x, part), getattr(their_x, part))
    for ours, theirs in zip(rest, their_rest, strict=True):
        assert type(ours) is type(theirs)
        assert list(ours) == list(theirs)


@pytest.mark.parametrize("block_size", [None, 1])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        (ODD, {}),
        (ODD, {"query_id": True, "dtype": np.float32}),
        (ODD, {"n_features": 20}),
        (ODD, {"n_features": 7}),
        (ODD, {"zero_based": True}),
        (b"1 1:1\n0 3:1\n1 0:5", {"zero_based": True}),
        (b"1\n2\n", {}),
        (b"3,1 1:1\n 2:1\n2\n", {"multilabel": True}),
    ],
)
def test_equal_to_scikit_learn(saved, load, content, options, block_size):
    got = load(saved(content, "d.svm"), block_size=block_size, **options)
    assert_same(got, load_svmlight_file(io.BytesIO(content), **options))


@pytest.mark.parametrize(
    "content", ["\ufeff1 1:2\n0 2:3\n", "1 1:2\r0 2:3\r", "1 1:2\n0 2:3".encode("utf-16")]
)
def test_as_people_save_it(saved, content):
    x, y = files.read(saved(content, "d.txt"), format="libsvm")
    assert (x.toarray().tolist(), y.tolist()) == ([[2, 0], [0, 3]], [1, 0])


def test_the_width_is_decided_once_for_all_files_and_chunks(saved, load):
    paths = [saved("1 1:1\n2 2:2\n", "a.svm"), saved("3 0:3 3:4\n", "b.svm")]
    expected = [[0, 1, 0, 0], [0, 0, 2, 0], [3, 0, 0, 4]]
    assert load(paths, zero_based=True)[0].toarray().tolist() == expected
    chunks = files.read(paths, stream=True, zero_based=True, block_size=1)
    assert [x.toarray()[0].tolist() for x, _ in chunks] == expected


@pytest.mark.parametrize("options", [{}, {"zero_based": True}])
@pytest.mark.parametrize("row", [[1, 0, 2], [0, 1, 2]])
def test_a_column_keeps_its_place_whether_or_not_the_first_is_empty(tmp_path, row, options):
    files.write((np.array([row]), np.ones(1)), path := tmp_path / "d.svm", **options)
    assert files.read(path, **options)[0].toarray().tolist() == [row]


@pytest.mark.parametrize("block_size", [None, 20])
@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("1 2:x", {}, "index:value"),
        ("1 2", {}, "index:value"),
        ("1 2:1,5", {}, "index:value"),
        ("yes 2:1", {}, "index:value"),
        ("1 3:1 2:1", {}, "sorted and unique"),
        ("1 -2:1", {}, "Invalid index"),
        ("1 99999999999:1", {}, "too large"),
        ("1,2 2:1", {}, "multilabel=True"),
        ("1 0:1", {}, "index 0, but indices start at 1. Pass zero_based=True"),
        ("1 6:1", {"n_features": 5}, "index 6, but with n_features=5 the last is 5"),
        ("1 2:1", {"query_id": True}, "no qid"),
    ],
)
def test_a_bad_line_is_reported_with_its_number(saved, line, options, message, block_size):
    path = saved("# top\r\n" + "1 qid:1 1:1\r\n" * 9 + f"\r\n{line}\r\n1 qid:1 1:1\r\n", "d.svm")
    with pytest.raises(cd.ConversionError, match=f"d.svm', line 12: cannot read '{line}': .*{message}"):
        files.read(path, block_size=block_size, **options)


def test_a_stored_stream_cannot_hold_sparse_rows(saved, store):
    store.put("old", name="rows")
    with pytest.raises(cd.ConversionError, match="Leave out stream=True"):
        files.ingest(saved(ODD, "d.svm"), name="rows", stream=True)
    assert store.get("rows") == "old"


def test_an_empty_file_is_an_error(saved):
    with pytest.raises(cd.ConversionError, match="no rows"):
        files.read(saved("# nothing\n", "d.svm"))


@settings(max_examples=30)
@given(values=st.lists(st.floats(allow_nan=False), min_size=6, max_size=6), zero_based=st.booleans())
def test_every_digit_is_written(tmp_path, values, zero_based):
    x, y = np.reshape(values[:4], (2, 2)), np.array(values[4:])
    files.write((x, y), path := tmp_path / "d.svm", zero_based=zero_based)
    got_x, got_y = load_svmlight_file(path, n_features=2, zero_based=zero_based)
    assert (got_x.toarray().tolist(), got_y.tolist()) == (x.tolist(), y.tolist())


def test_label_sets_and_queries_are_written(tmp_path):
    x = sparse.csr_matrix(([5, 1, 2], [1, 0, 0], [0, 3, 3, 3]), (3, 2))
    files.write((x, [(2, 1), (), (3,)]), path := tmp_path / "d.svm")
    got, labels = files.read(path, multilabel=True)
    assert (got.toarray().tolist(), labels) == ([[3, 5], [0, 0], [0, 0]], [(1, 2), (), (3,)])
    files.write((x, np.arange(3), np.array([7, 7, 8])), path)
    assert path.read_text() == "0 qid:7 1:3 2:5\n1 qid:7\n2 qid:8\n"
