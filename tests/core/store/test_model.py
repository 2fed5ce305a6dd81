"""The store behaves like a dict, under any sequence of calls."""

import shutil
import tempfile

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import crossdock as cd
from support.processes import bytes_in, files_in

NAMES = st.sampled_from(["a", "b", "../c", None])
SIZES = st.sampled_from([0, 5, 20_000, 60_000])
LIMIT = 1_000_000


class StoreLikeDict(RuleBasedStateMachine):
    def __init__(self, parent):
        super().__init__()
        self.folder = tempfile.mkdtemp(dir=parent)
        self.store = cd.connect(f"{self.folder}/store", limit=LIMIT)
        self.live = {}  # id -> (name, values)
        self.gone = []
        self.held = []  # (array or Handle, values)
        self.marks = 0

    def record(self, put, name, values):
        try:
            oid = put()
        except cd.StoreFull:
            assert bytes_in(self.store.path) + values.nbytes > LIMIT - 4096 * (
                len(files_in(self.store.path)) + 2
            )
            return
        for old in [old for old, (other, _) in self.live.items() if other == name and name is not None]:
            self.gone.append(old)
            del self.live[old]
        self.live[oid] = name, values

    def choose(self, at):
        oid = list(self.live)[at % len(self.live)]
        name, values = self.live[oid]
        return oid, (name if name is not None and at % 2 else oid), values

    @rule(name=NAMES, size=SIZES, how=st.sampled_from(["put", "spill", "create"]))
    def put(self, name, size, how):
        self.marks += 1
        values = np.full(size, self.marks)

        def create():
            with self.store.create(size, values.dtype, name) as draft:
                draft.array[:] = values
            return draft.id

        store = cd.connect(
            self.store.path, limit=LIMIT, spill=f"{self.folder}/spill" if how == "spill" else None
        )
        self.record(create if how == "create" else lambda: store.put(values, name=name), name, values)

    @precondition(lambda self: self.live)
    @rule(at=st.integers(0, 9), name=NAMES)
    def put_parent(self, at, name):
        _, reference, values = self.choose(at)
        node = cd.Node("test::Link", members={"child": self.store.node(reference).handle})
        self.record(lambda: self.store.put(node, name=name), name, values)

    @precondition(lambda self: self.live)
    @rule(at=st.integers(0, 9))
    def delete(self, at):
        oid, reference, _ = self.choose(at)
        self.store.delete(reference)
        self.gone.append(oid)
        del self.live[oid]

    @precondition(lambda self: self.live)
    @rule(at=st.integers(0, 9), what=st.sampled_from(["value", "handle", "derived"]))
    def hold(self, at, what):
        _, reference, values = self.choose(at)
        held = self.store.get(reference) if what == "value" else self.store.node(reference).handle
        self.held.append((held.derived("key", held.open) if what == "derived" else held, values))

    @precondition(lambda self: self.held)
    @rule(at=st.integers(0, 9))
    def let_go(self, at):
        del self.held[at % len(self.held)]

    @rule()
    def gc(self):
        self.store.gc()

    @invariant()
    def agrees(self):
        assert {entry.id: entry.name for entry in self.store.ls()} == {
            oid: n for oid, (n, _) in self.live.items()
        }
        assert not any(map(self.store.exists, self.gone))
        assert bytes_in(self.store.path) <= LIMIT
        for oid, (name, values) in self.live.items():
            np.testing.assert_array_equal(self.store.get(name or oid), values)
        for held, values in self.held:
            with cd.resolver_context() as resolvers:
                np.testing.assert_array_equal(
                    held if isinstance(held, np.ndarray) else resolvers(held), values
                )

    def teardown(self):
        for oid in self.live:
            self.store.delete(oid)
        self.held.clear()
        assert files_in(self.folder) == []  # without gc
        shutil.rmtree(self.folder)


@pytest.mark.parametrize("any_store", ["memory", "portable"], indirect=True)
def test_the_store_agrees_with_a_dict(any_store):
    few = settings(max_examples=settings().max_examples // 4, stateful_step_count=25)
    with cd.resolver_context({"test::Link": lambda node, resolvers: resolvers(node.members["child"])}):
        run_state_machine_as_test(lambda: StoreLikeDict(any_store.path), settings=few)
