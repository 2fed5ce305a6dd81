"""Filling an array in the store itself."""

import numpy as np
import pytest

import crossdock as cd
from support.processes import files_in, run


@pytest.mark.parametrize(
    ("shape", "dtype"), [((1000, 700), "f8"), (3, ">i4"), ((), "M8[s]"), ((0, 2), "i1,f4")]
)
def test_a_draft_is_invisible_until_it_is_sealed(any_store, shape, dtype):
    any_store.put("old", name="x")
    expected = np.ones(shape, dtype)
    with any_store.create(shape, dtype, name="x") as draft:
        assert draft.array.tobytes() == bytes(expected.nbytes)
        draft.array[...] = expected
        any_store.gc()
        assert any_store.get("x") == "old"
        with pytest.raises(ValueError, match="only after"):
            _ = draft.id
    got = any_store.get("x")
    assert (got.dtype, got.shape, got.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())
    assert ([entry.id for entry in any_store.ls()], any_store.verify()) == ([draft.id], [])


def test_a_leftover_view_writes_privately_and_holds_the_object(any_store):
    with any_store.create(1_000_000, np.int32, "x") as draft:
        view = draft.array[10:]
        view[:] = 1
    del draft
    view[:5] = 7
    assert any_store.get("x").sum() == 999_990
    any_store.delete("x")
    assert (view.sum(), len(files_in(any_store.path))) == (1_000_020, 1)
    del view
    assert files_in(any_store.path) == []


def test_an_exception_discards_the_draft(any_store):
    with pytest.raises(ZeroDivisionError), any_store.create(1_000_000, "f4", "x") as draft:
        draft.array[0] = 1 / 0
    assert files_in(any_store.path) == []


@pytest.mark.parametrize("child_lives_on", [False, True])
def test_a_forked_child_can_fill_it_but_not_change_it_once_sealed(any_store, child_lives_on):
    code = f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        (filled, say_filled), (sealed, say_sealed) = os.pipe(), os.pipe()
        with cd.connect().create(1_000_000, "i4", "x") as draft:
            if os.fork() == 0:
                draft.array[:] = 1
                os.write(say_filled, b".")
                if {child_lives_on}:
                    os.read(sealed, 1)
                    draft.array[:] = 2
                sys.exit()  # which leaves the block, and must not seal
            os.read(filled, 1) if {child_lives_on} else os.wait()
        if {child_lives_on}:
            os.write(say_sealed, b".")
            os.wait()
        print(cd.get("x").sum(), [entry.id for entry in cd.ls()] == [draft.id])
    """
    assert run(code) == "1000000 True"
    assert len(files_in(any_store.path)) == 2


def test_a_draft_that_does_not_fit_fails_at_once_or_spills(any_store, tmp_path):
    with pytest.raises(cd.StoreFull):
        cd.connect(limit="1MiB").create(1_000_000, "f4").__enter__()
    with cd.connect(limit="1MiB", spill=tmp_path / "spill").create(1_000_000, "f4") as draft:
        draft.array[:] = 2
    assert (any_store.get(draft.id).sum(), len(files_in(tmp_path / "spill"))) == (2_000_000, 1)


def test_a_draft_spills_if_others_took_its_room_meanwhile(any_store, tmp_path):
    store = cd.connect(limit="5MiB", spill=tmp_path / "spill")
    with store.create(1_000_000, "f4") as draft:
        draft.array[:] = 2
        store.put(np.ones(1_000_000, "f4"))
    assert (store.get(draft.id).sum(), len(files_in(tmp_path / "spill"))) == (2_000_000, 1)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        (-1, "f4", "shape -1"),
        (2.5, "f4", "shape 2.5"),
        (3, "floaty", "floaty"),
        (3, object, "cannot be filled"),
    ],
)
def test_bad_layouts(store, shape, dtype, message):
    with pytest.raises(ValueError, match=message):
        store.create(shape, dtype)
