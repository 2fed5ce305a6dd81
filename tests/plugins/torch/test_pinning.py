"""`pinned`, with a stand-in for CUDA's register. test_gpu.py has the real one."""

import multiprocessing
import threading

import pytest
import torch

import crossdock as cd
from crossdock_torch import _cuda, _pinning, pinned
from support.processes import files_in

VALUE = torch.arange(50_000)


@pytest.fixture(autouse=True)
def value(store):
    return store.put(VALUE, name="value")


def get(name="value", store=cd):
    return store.get(name, framework="torch", device="cpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_without_cuda_nothing_is_registered_and_gets_are_staged(staged):
    with pinned("value") as outer, pinned("value") as inner:
        assert (outer, inner) == (False, False)
        assert torch.equal(get(), VALUE)
    assert staged == [VALUE.nbytes]


def test_gets_read_the_registered_memory_which_is_let_go_after_a_wait(registrar, staged):
    with pinned("value") as registered:
        assert registered is True
        assert VALUE.numpy().tobytes() in registrar.content()
        assert torch.equal(get(), VALUE)
        assert (registrar.calls, staged) == (["register"], [])
    assert registrar.calls == ["register", "synchronize", "unregister"]
    assert torch.equal(get(), VALUE)
    assert staged == [VALUE.nbytes]


def test_a_refusal_is_not_repeated_and_gets_are_staged(registrar, staged, monkeypatch):
    registrar.refuses = True
    monkeypatch.setattr(_cuda, "current_device", lambda: torch.device("cuda", 0))
    with pinned("value") as outer, pinned("value") as inner:
        assert (outer, inner) == (False, False)
        assert torch.equal(get(), VALUE)
    assert (registrar.calls, staged) == (["register"], [VALUE.nbytes])


def test_blocks_nest_by_name_or_id_and_may_end_in_any_order(registrar, value, staged):
    first, second = pinned("value"), pinned(value)
    assert first.__enter__() is second.__enter__() is True
    first.__exit__(None, None, None)
    assert torch.equal(get(), VALUE)
    assert (registrar.calls, staged) == (["register"], [])
    second.__exit__(None, None, None)
    assert registrar.ranges == {}


def test_an_exception_unregisters(registrar):
    with pytest.raises(ZeroDivisionError), pinned("value"):
        _ = 1 / 0
    assert registrar.calls == ["register", "unregister"]


def test_threads_pin_and_get_at_once(registrar):
    results = []

    def work():
        for _ in range(15):
            with pinned("value"):
                results.append(torch.equal(get(), VALUE))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (results, registrar.ranges) == ([True] * 60, {})


def test_a_replaced_object_is_not_mistaken_for_the_pinned_one(registrar, store):
    with pinned("value"):
        store.put(-VALUE, name="value")
        assert torch.equal(get(), -VALUE)
        store.delete("value")
        assert VALUE.numpy().tobytes() in registrar.content()
    assert files_in(store.path) == []


def test_another_store_is_named(registrar, staged, tmp_path):
    other = cd.connect(tmp_path / "other")
    other.put(-VALUE, name="value")
    with pinned("value", store=other):
        assert torch.equal(get(store=other), -VALUE)
        assert staged == []
        assert torch.equal(get(), VALUE)


def test_linked_objects_are_pinned_with_their_parent(registrar, staged, store):
    link = store.node("value").handle
    store.put(cd.Node("crossdock::Dict", members={"a": link, "b": link}), name="parent")
    with pinned("parent") as registered:
        assert registered
        assert all(torch.equal(each, VALUE) for each in get("parent").values())
    assert (registrar.calls.count("register"), staged) == (1, [])


def test_a_large_state_dict_is_registered_once_for_its_get(registrar, staged, store, monkeypatch):
    monkeypatch.setattr(_pinning, "WORTH_PINNING", VALUE.nbytes)
    oid = store.put({"a": VALUE, "more": {"b": -VALUE, "c": torch.ones(1)}})
    mirrors = store.get(oid, framework="torch", device=["cpu", "cpu"])
    assert torch.equal(mirrors[1]["more"]["b"], -VALUE)
    assert (registrar.calls, staged) == (["register", "synchronize", "unregister"], [])


def test_an_object_with_no_bytes_or_no_existence(registrar, store):
    with pinned(store.put({"a": torch.empty(0)})) as registered:
        assert (registered, registrar.calls) == (False, [])
    with pytest.raises(cd.ObjectNotFound, match="'missing'"), pinned("missing"):
        pass


def test_pages_that_cuda_does_not_let_go_stay_mapped(registrar, monkeypatch):
    def fail(address):
        raise RuntimeError("still in use")

    monkeypatch.setattr(_cuda, "unregister", fail)
    monkeypatch.setattr(_pinning, "_never_unmapped", set())
    with pytest.raises(RuntimeError, match="still in use"), pinned("value"):
        pass
    assert len(_pinning._never_unmapped) == 1
    assert VALUE.numpy().tobytes() in registrar.content()


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_registration_alone(registrar, staged):
    fork = multiprocessing.get_context("fork")
    seen, block = fork.SimpleQueue(), pinned("value")

    def child():
        torch.set_num_threads(1)
        same = torch.equal(get(), VALUE)
        block.__exit__(None, None, None)
        seen.put((same, staged, registrar.calls))

    with block:
        process = fork.Process(target=child)
        process.start()
        process.join()
        assert process.exitcode == 0
        assert seen.get() == (True, [VALUE.nbytes], ["register"])
