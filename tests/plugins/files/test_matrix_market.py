import numpy as np
import pytest
import scipy.io
from scipy import sparse

import crossdock as cd
import crossdock_files as files

SQUARE = np.array([[1, 0, 2], [0, 0, 3], [4, 5, 0]])
MATRICES = {
    "general": SQUARE[:2] / 7,
    "symmetric": SQUARE + SQUARE.T,
    "skew-symmetric": (SQUARE - SQUARE.T) / 3,
    "hermitian": SQUARE + SQUARE.T + 1j * (SQUARE - SQUARE.T),
}


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("kind", [np.asarray, sparse.coo_matrix])
@pytest.mark.parametrize("symmetry", MATRICES)
def test_what_scipy_writes(tmp_path, load, symmetry, kind):
    matrix = MATRICES[symmetry]
    scipy.io.mmwrite(path := tmp_path / "m.mtx", kind(matrix), symmetry=symmetry)
    for block_size in (None, 1):
        got = load(path, block_size=block_size)
        assert (type(got), got.dtype) == (type(kind(matrix)), matrix.dtype)
        assert np.array_equal(dense(got), matrix)
    assert np.array_equal(
        np.vstack([dense(rows) for rows in files.read(path, stream=True, block_size=8)]), matrix
    )


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "matrix", [np.float32(SQUARE / 7), SQUARE * (2**53 + 1), SQUARE > 2, np.zeros((2, 3))]
)
def test_round_trip(tmp_path, load, matrix, kind):
    files.write(kind(matrix), path := tmp_path / "m.mtx.gz")
    assert dense(load(path)).tolist() == matrix.tolist()


def test_as_people_save_it(saved, load):
    text = "\ufeff%%MatrixMarket matrix coordinate real general\r\n"
    text += "% é\r\n\r\n 2 2 2 \r\n1\t2  +1.5D1\r\n  \r\n2 1 3"
    assert load(saved(text, "m.mtx")).toarray().tolist() == [[0, 15], [3, 0]]


def test_files_are_joined_by_rows(saved, load):
    text = "%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 {}\n"
    paths = [saved(text.format(column), f"{column}.mtx") for column in (2, 1)]
    assert load(paths).toarray().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("block_size", [None, 1])
@pytest.mark.parametrize(
    ("field", "body", "message"),
    [
        ("real", "2 2 2\n1 1 1\n2 2 1,5\n", "line 4: '2 2 1,5' should be a row, a column and one real value"),
        ("integer", "2 2 1\n1 1 2.5\n", "line 3: '1 1 2.5' should be"),
        ("real", "2 2 1\n1 1 1 1\n", "line 3"),
        ("real", "2 2 2\n1 1 1\n\n3 1 1\n", "line 5: Row index out of bounds"),
        ("real", "2 2 3\n1 1 1\n", "promises 3 entries, but it has 1"),
        ("real", "2 2\n", "line 2: .*rows, columns and entries"),
        ("decimal", "2 2 0\n", "line 1: .*is no banner"),
    ],
)
def test_faults_are_named(saved, field, body, message, block_size):
    path = saved(f"%%MatrixMarket matrix coordinate {field} general\n{body}", "m.mtx")
    with pytest.raises(cd.ConversionError, match=f"m.mtx.*{message}"):
        files.read(path, block_size=block_size)
