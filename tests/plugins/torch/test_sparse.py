import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

import crossdock as cd
from support.processes import is_mapped, run

DENSE = torch.tensor([[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 0], [0, 4, 5, 0]])

with warnings.catch_warnings(action="ignore"):
    DENSE.to_sparse_csr()  # torch says once in each process that these are in beta


def coo(indices, values, shape, check=True):
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=check)


def csr(indptr, indices, values, shape):
    return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)


MATRICES = {
    "coo": DENSE.to_sparse(),
    "duplicates": coo([[1, 0, 1], [2, 0, 2]], [1.0, 0.0, 3.0], (2, 3)),
    "empty": torch.zeros(2, 3).to_sparse(),
    "vector": DENSE[0].to_sparse(),
    "cube": DENSE.reshape(2, 2, 4).bool().to_sparse(),
    "csr": DENSE.double().to_sparse_csr(),
    "int32": csr(*(torch.tensor(each, dtype=torch.int32) for each in ([0, 1], [2], [7])), (1, 3)),
    "csc": (DENSE * 1j).to_sparse_csc(),
    "conjugate": (DENSE * 1j).to_sparse().conj(),
    "bsr": DENSE.float().to_sparse_bsr((2, 1)),
    "transposed": DENSE.float().to_sparse_bsc((2, 2)).t(),
    "grad": DENSE.float().to_sparse().requires_grad_(),
}
OTHERS = {
    "hybrid": DENSE.to_sparse(1),
    "bsc": DENSE.float().to_sparse_bsc((2, 2)),
    "batched": torch.stack([DENSE, DENSE.T]).to_sparse_csr(),
    "float16": DENSE.half().to_sparse_csr(),
    "bfloat16": DENSE.bfloat16().to_sparse(),
    "scalar": torch.tensor(2.0).to_sparse(),
    "no rows": torch.zeros(0, 3).to_sparse(),
}


@pytest.mark.parametrize("name", MATRICES | OTHERS)
def test_a_sparse_tensor_comes_back_exactly(store, name):
    tensor = (MATRICES | OTHERS)[name].detach()
    got = store.get(store.put((MATRICES | OTHERS)[name]), framework="torch")
    assert repr(got) == repr(tensor)  # which shows the indices and values as they are held
    torch.testing.assert_close(got, tensor, rtol=0, atol=0)
    if tensor.layout == torch.sparse_coo:
        assert got.is_coalesced() == tensor.is_coalesced() == (name != "duplicates")


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_is_scipys_by_default(store, name):
    got = store.get(store.put(MATRICES[name]))
    assert isinstance(got, sp.sparray)
    assert got.toarray().tolist() == MATRICES[name].to_dense().tolist()


@pytest.mark.parametrize("name", OTHERS)
def test_what_scipy_lacks_stays_a_tensor(store, name):
    assert store.get(store.put(OTHERS[name])).layout == OTHERS[name].layout


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize(
    ("form", "layout"),
    [(form, form) for form in ("coo", "csr", "csc", "bsr")]
    + [("dok", "coo"), ("lil", "csr"), ("dia", "csr")],
)
def test_every_scipy_format_is_a_sparse_tensor(store, form, layout, kind):
    got = store.get(store.put(getattr(sp, f"{form}_{kind}")(DENSE.numpy())), framework="torch")
    assert (got.layout, got.dtype) == (getattr(torch, f"sparse_{layout}"), torch.int64)
    assert torch.equal(got.to_dense(), DENSE)


def test_a_compressed_vector_is_coo():
    got = cd.convert(sp.csr_array(DENSE[0].numpy()), framework="torch")
    assert (got.layout, got.to_dense().tolist()) == (torch.sparse_coo, DENSE[0].tolist())


@given(st.lists(st.lists(st.integers(0, 2), max_size=5), min_size=3, max_size=3), st.sampled_from("rcb"))
def test_unsorted_and_repeated_entries_keep_their_meaning(rows, form):
    indices, indptr = np.array([at for row in rows for at in row], int), np.cumsum([0, *map(len, rows)])
    data = np.arange(1.0, len(indices) + 1).reshape((-1, 1, 1) if form == "b" else -1)
    cls = {"r": sp.csr_array, "c": sp.csc_array, "b": sp.bsr_array}[form]
    matrix = cls((data, indices.copy(), indptr), shape=(3, 3))
    got = cd.convert(matrix, framework="torch")
    assert got.to_dense().tolist() == matrix.toarray().tolist()
    assert got.values().numel() == sum(len(set(row)) for row in rows)
    assert matrix.indices.tolist() == indices.tolist()


def test_an_unsorted_tensor_is_sorted(store):
    got = store.get(store.put(csr([0, 2], [2, 0], [1.0, 2.0], (1, 3))), framework="torch")
    assert (got.col_indices().tolist(), got.values().tolist()) == ([0, 2], [2, 1])


def test_large_matrices_are_not_copied(store):
    matrix = sp.random_array((300, 300), density=0.5, format="csr", rng=0)
    got = store.get(store.put(matrix), framework="torch")
    assert all(is_mapped(part.data_ptr()) for part in (got.values(), got.col_indices(), got.crow_indices()))
    assert is_mapped(store.get(store.put(matrix.tocoo()), framework="torch")._values().data_ptr())


def test_torch_needs_no_scipy_for_its_own_tensors(store):
    store.put(DENSE.to_sparse(), name="matrix")
    code = "sys.modules['scipy'] = None; print(cd.get('matrix', framework='torch').to_dense().tolist())"
    assert run(code) == str(DENSE.tolist())


@pytest.mark.parametrize(
    "tensor",
    [
        coo([[5], [0]], [1.0], (2, 2), check=False),
        csr([0, 1], [9], [1.0], (1, 3)),
        csr([0, 2], [2, 0], torch.ones(2).half(), (1, 3)),
    ],
    ids=["coo", "csr", "unsorted"],
)
def test_an_invalid_tensor_is_refused(store, tensor):
    with pytest.raises(cd.ConversionError, match="breaks torch's own rules"):
        store.put(tensor)


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_an_index_outside_the_matrix_never_reaches_torch(form):
    matrix = sp.eye_array(20_000, format=form)
    (matrix.indices if form == "csr" else matrix.coords[1])[-1] = 10**6
    with pytest.raises(cd.CorruptObject, match="malformed"):
        cd.convert(matrix, framework="torch")
