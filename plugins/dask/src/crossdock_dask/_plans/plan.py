"""Recording instructions."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import distributed

import crossdock as cd
from crossdock_dask._cluster import Cluster, current_client
from crossdock_dask._hosts import Host, Origin
from crossdock_dask._plans import running
from crossdock_dask._plans.instructions import Instruction, PlanError, Value

_Where = Host | Value | str | int
Placement = _Where | Iterable[_Where]


class Plan:
    """Instructions about objects and where they live, which `run` carries out as one Dask graph.

    A placement is a Host, the name or address of a machine or a worker, a Value (wherever that lies), or a
    collection of those.
    """

    def __init__(self, store: cd.Store | None = None, *, client: distributed.Client | None = None) -> None:
        if not isinstance(store, cd.Store | None):
            raise PlanError(
                f"Plan() takes a Store from crossdock.connect(), not {store!r}. Is client= meant?"
            )
        if client is not None and (not isinstance(client, distributed.Client) or client.asynchronous):
            raise PlanError(f"client= takes a distributed.Client that is not asynchronous, not {client!r}.")
        self._store = store or cd.connect()
        self._client = client
        self._identity = object()
        self._lines: list[str] = []
        self._instructions: list[Instruction] | None = []

    def hosts(self) -> list[Host]:
        """The hosts that have workers now. With no Dask client, this process is the only one."""
        cluster = self._cluster()
        return [host for host in cluster.hosts() if host.workers or cluster.client is None]

    def feed(self, callback: Callable[[], Any] | Iterable[Callable[[], Any]], at: Placement) -> Value:
        """What `callback()` returns on a worker, copied to every host of the placement.

        A list of callbacks gives a partition each, spread over the placement.
        """
        callbacks: Any = (
            callback if callable(callback) or not isinstance(callback, Iterable) else list(callback)
        )
        for each in (callbacks or [callbacks]) if isinstance(callbacks, list) else [callbacks]:
            _require_function("feed", each)
        return self._record("feed", callbacks, at=_placement(at))

    def ref(self, name: str) -> Value:
        """The object with this name or id, as the earlier instructions leave it. Nothing is looked up yet.

        The run looks in the client's store first, and then on any host.
        """
        return self._record("ref", _text(name))

    def move(self, value: Value, to: Placement) -> Value:
        """The object on one host, or its partitions spread over the placement.

        With another Value as `to`, the partitions are lined up with those of that one. To relocate a stored
        object, `put` the result under its old name.
        """
        return self._record("move", _value(value), to=_placement(to))

    def broadcast(self, value: Value, to: Placement | None = None) -> Value:
        """One copy of the object on each host of the placement, by default on all."""
        return self._record("broadcast", _value(value), to=None if to is None else _placement(to))

    def split(
        self, value: Value, across: Placement | None = None, *, parts: int | None = None, axis: int = 0
    ) -> Value:
        """A tensor or table in partitions of nearly equal length: by default, one for each place."""
        across = None if across is None else _placement(across)
        parts = None if parts is None else _number("parts", parts, 1)
        return self._record(
            "split", _value(value), across=across, parts=parts, axis=_number("axis", axis, 0) or None
        )

    def merge(
        self, value: Value, at: Placement, *, combine: Callable[[list[Any]], Any] | None = None
    ) -> Value:
        """The partitions as one object on one host: concatenated, or as `combine(partitions)` returns."""
        if combine is not None:
            _require_function("merge", combine)
        return self._record("merge", _value(value), at=_placement(at), combine=combine)

    def state(self, build: Callable[..., Any], *args: Any, framework: str | None = None) -> Value:
        """An argument for `call` that is `build(*args)`, built once on each worker that needs it."""
        _require_function("state", build)
        return self._record("state", build, *args, framework=framework)

    def call(self, function: Callable[..., Any], *args: Any, framework: str | None = None) -> Value:
        """`function(*args)` for each partition, where that lies. `framework` resolves the Values."""
        _require_function("call", function)
        return self._record("call", function, *args, framework=framework)

    def put(self, value: Value, name: str) -> None:
        """Keep the object where it lies, in place of whatever has this name on any host.

        Partitions are listed on every host, and any other object only on those that have a copy.
        """
        if re.fullmatch("o[0-9a-f]{32}", _text(name)):
            raise PlanError(f"{name!r} cannot be a name, since it looks like an id. Choose another.")
        self._record("put", _value(value), name)

    def fetch(self, value: Value, **options: Any) -> None:
        """Have `run` return the object, or the list of its partitions. The options are those of `get`."""
        self._record("fetch", _value(value), **options)

    def delete(self, name: str) -> None:
        """Delete the object with this name or id on every host."""
        self._record("delete", _text(name))

    def run(self) -> list[Any]:
        """Carry out the plan, once, and return what it fetches. If an instruction fails, no name changes."""
        instructions, self._instructions = self._pending(), None
        try:
            cluster = self._cluster()
            with cluster.lease(self._store.allow_pickle) as lease:
                return running.run(cluster, lease, instructions)
        finally:
            instructions.clear()

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def __repr__(self) -> str:
        state = "has run" if self._instructions is None else "has not run"
        return "\n  ".join([f"<Plan of {len(self._lines)} instructions, which {state}", *self._lines]) + ">"

    def _cluster(self) -> Cluster:
        return Cluster(Origin.of(self._store), self._client or current_client())

    def _pending(self) -> list[Instruction]:
        if self._instructions is None:
            raise PlanError("this plan has run, and has let go of its callbacks. Record a new one.")
        return self._instructions

    def _record(self, verb: str, /, *args: Any, **options: Any) -> Value:
        instruction = Instruction(len(self._lines), verb, args, options)
        for argument in (*args, *options.values()):
            for each in argument if isinstance(argument, list) else [argument]:
                if isinstance(each, Value) and each._plan is not self._identity:
                    raise PlanError(
                        f"`{instruction}` uses a Value of another plan. Put it, and ref its name."
                    )
        self._pending().append(instruction)
        self._lines.append(str(instruction))
        return Value(self._identity, instruction.number)


def _placement(given: Any) -> Any:
    if isinstance(given, _Where):
        return given
    places = list(given) if isinstance(given, Iterable) else []
    if not places or not all(isinstance(place, _Where) for place in places):
        raise PlanError(f"a placement is one or more hosts, workers or Values, not {given!r:.200}.")
    return sorted(places, key=str) if isinstance(given, set | frozenset) else places


def _value(given: object) -> Value:
    if not isinstance(given, Value):
        raise PlanError(
            f"expected a Value of this plan, not a {type(given).__name__}. ref() gives one for a stored "
            "name, and feed() for the result of a callback."
        )
    return given


def _text(name: object) -> str:
    if not isinstance(name, str):
        raise PlanError(f"a name is text, not a {type(name).__name__}.")
    return name


def _number(option: str, given: Any, least: int) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__") or given < least:
        raise PlanError(f"{option}= takes a whole number from {least} up, not {given!r}.")
    return operator.index(given)


def _require_function(verb: str, given: object) -> None:
    if not callable(given):
        raise PlanError(f"{verb}() takes a function, not {given!r:.80}.")
