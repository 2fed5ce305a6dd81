"""From instructions to one graph, and the changes of names that follow if it succeeds."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
from dask.task_spec import Task, TaskRef

import crossdock as cd
from crossdock_dask._cluster import Cluster
from crossdock_dask._hosts import Host, host_names
from crossdock_dask._leases import Lease
from crossdock_dask._plans import steps
from crossdock_dask._plans.instructions import Instruction, Value, blaming
from crossdock_dask._plans.parcels import Parcel
from crossdock_dask._plans.placements import Place, Places, by_host


@dataclass(frozen=True)
class Piece:
    place: Place
    source: Any  # a Held, or the TaskRef of one


@dataclass(frozen=True)
class Layout:
    """Where a Value lies: its partitions in order or, with no grid, its copies."""

    pieces: Sequence[Piece]
    grid: tuple[int, ...] | None = None
    divisions: Parcel | None = None

    @functools.cached_property
    def copies(self) -> dict[Host, Piece]:
        return {piece.place.host: piece for piece in self.pieces}


@dataclass(frozen=True)
class Recipe:
    """A state, and the Values of the inputs that building it takes."""

    state: steps.State
    inputs: Sequence[Value]


@dataclass(frozen=True)
class Outcome:
    """What the client needs from the graph for a put, a delete or a fetch."""

    instruction: Instruction
    layout: Layout | None


class Compiler:
    def __init__(self, cluster: Cluster, lease: Lease, instructions: Sequence[Instruction]) -> None:
        self.graph: dict[Any, Task] = {}
        self.owners: dict[Any, str] = {}  # the instruction of each task
        self.names: dict[str, Outcome] = {}
        self.fetches: list[Outcome] = []
        self._cluster, self._lease = cluster, lease
        self._hosts = cluster.hosts()
        self._places = Places(self._hosts, cluster.client)
        self._values: dict[int, Layout | Recipe] = {}
        self._named: dict[str, Layout | None] = {}
        for instruction in instructions:
            self._instruction, self._text = instruction, str(instruction)
            with blaming(instruction):
                if cluster.client is not None:
                    _require_portable(instruction)
                method = getattr(self, f"_{instruction.verb}")
                self._values[instruction.number] = method(*instruction.args, **instruction.options)

    def _feed(self, callbacks: Any, *, at: Any) -> Layout:
        places = self._placement(at)
        if callable(callbacks):
            places = by_host(places)
            made = self._piece(places[0], None, steps.Call(callbacks, (), "default"))
            return self._copied(Layout([made]), places)
        dealt = zip(_dealt(places, len(callbacks)), callbacks, strict=True)
        pieces = [self._piece(p, at, steps.Call(each, (), "default")) for at, (p, each) in enumerate(dealt)]
        return Layout(pieces, (len(pieces),))

    def _ref(self, name: str) -> Layout:
        if name not in self._named:
            self._named[name] = self._stored(name)
        layout = self._named[name]
        if layout is None:
            raise cd.ObjectNotFound(f"an earlier instruction deletes {name!r}.")
        return layout

    def _move(self, value: Value, *, to: Any) -> Layout:
        layout, places = self._layout(value), self._placement(to)
        if layout.grid is None:
            return self._copied(layout, [_only(places, "An object without partitions", "Or broadcast it. ")])
        if isinstance(to, Value) and self._layout(to).grid and len(places) != len(layout.pieces):
            raise cd.ConversionError(
                f"{value} has {len(layout.pieces)} partitions, but {to} has {len(places)}."
            )
        dealt = enumerate(zip(layout.pieces, _dealt(places, len(layout.pieces)), strict=True))
        return dataclasses.replace(
            layout, pieces=[self._moved(piece, place, at) for at, (piece, place) in dealt]
        )

    def _broadcast(self, value: Value, *, to: Any) -> Layout:
        return self._copied(self._whole(value), by_host(self._placement(to)))

    def _split(self, value: Value, *, across: Any, parts: int | None, axis: int | None) -> Layout:
        layout, places, axis = self._whole(value), self._placement(across), axis or 0
        pieces, parts = [], parts or len(places)
        for at, place in enumerate(_dealt(places, parts)):
            copy = layout.copies.get(place.host, layout.pieces[0])
            action = functools.partial(steps.cut, part=at, parts=parts, axis=axis)
            pieces.append(self._moved(self._piece(copy.place, at, action, copy.source), place, at))
        return Layout(pieces, (*[1] * axis, parts))

    def _merge(self, value: Value, *, at: Any, combine: Callable[..., Any] | None) -> Layout:
        layout = self._layout(value)
        if layout.grid is None:
            raise cd.ConversionError(f"{value} has no partitions to merge.")
        place = _only(self._placement(at), "The merged object", "Broadcast it afterwards. ")
        sources = [self._moved(piece, place, index).source for index, piece in enumerate(layout.pieces)]
        if combine is not None:
            return Layout(
                [self._piece(place, None, functools.partial(steps.combine, function=combine), *sources)]
            )
        return Layout([self._piece(place, None, functools.partial(steps.join, grid=layout.grid), *sources)])

    def _state(self, build: Callable[..., Any], *args: Any, framework: str | None) -> Recipe:
        call, inputs = self._bound(build, args, framework)
        for value in inputs:
            self._whole(value)
        return Recipe(steps.State(self._text, call, len(inputs)), inputs)

    def _call(self, function: Callable[..., Any], *args: Any, framework: str | None) -> Layout:
        call, inputs = self._bound(function, args, framework)
        layouts = [(value, self._layout(value)) for value in inputs]
        split = [(value, layout) for value, layout in layouts if layout.grid is not None]
        for value, layout in split:
            if layout.grid != split[0][1].grid:
                raise cd.ConversionError(
                    f"{split[0][0]} has its partitions in the grid {split[0][1].grid}, but {value} in "
                    f"{layout.grid}."
                )
        places = [piece.place for piece in split[0][1].pieces] if split else [self._meeting(layouts)]
        pieces = []
        for at, place in enumerate(places):
            if self._is_clients(place):
                raise cd.ConversionError(
                    "its input is in the client's store, which no worker uses. Move or split it first."
                )
            sources = [_source_at(place.host, value, layout, at) for value, layout in layouts]
            pieces.append(self._piece(place, at if split else None, call, *sources))
        return Layout(pieces, split[0][1].grid if split else None)

    def _put(self, value: Value, name: str) -> None:
        layout = self._named[name] = self._layout(value)
        action: Callable[..., Any] = steps.retain if layout.grid is None else steps.describe
        self.names[name] = Outcome(self._instruction, self._each(layout, layout.pieces, action))

    def _fetch(self, value: Value, /, **options: Any) -> None:
        layout = self._layout(value)
        pieces = layout.pieces if layout.grid else [layout.copies.get(self._cluster.home, layout.pieces[0])]
        self.fetches.append(Outcome(self._instruction, self._each(layout, pieces, steps.send)))

    def _delete(self, name: str) -> None:
        if name in self._named:
            self._ref(name)
        elif not any(self._cluster.on(self._hosts, _exists, self._lease, name).values()):
            raise cd.ObjectNotFound(f"no host has an object named {name!r}.")
        self._named[name] = None
        self.names[name] = Outcome(self._instruction, None)

    def _stored(self, name: str) -> Layout:
        """The client's store decides what a name means, if it knows it."""
        own = steps.find(self._lease, name)
        answers = self._cluster.on(self._hosts, steps.find, self._lease, own.id if own else name)
        found = {host: answer for host, answer in answers.items() if answer is not None}
        if not found:
            raise cd.ObjectNotFound(f"no host has an object named {name!r}.")
        first = next(iter(found.values()))
        if any(answer.id != first.id for answer in found.values()):
            raise cd.ConversionError(
                f"{name!r} names different objects on {host_names(found)}. Refer to one by its id."
            )
        holders: dict[int, list[Piece]] = {}
        for host in sorted(found, key=lambda host: (not host.workers, host.name, host.path)):
            for at, held in found[host].parts.items():
                holders.setdefault(at, []).append(Piece(Place.of(host), held))
        if first.grid is None:
            return Layout(holders[0])
        if missing := [at for at in range(len(first.hosts)) if at not in holders]:
            hosts = host_names(first.hosts[at] for at in missing)
            raise cd.ObjectNotFound(
                f"cannot reach the partitions {cd.shortlist(missing)}, stored on {hosts}."
            )
        grid = first.grid
        while len(grid) > 1 and grid[-1] == 1:  # what is computed from rows may have fewer dimensions
            grid = grid[:-1]
        return Layout([holders[at][0] for at in range(len(holders))], grid, first.divisions)

    def _layout(self, value: Value) -> Layout:
        layout = self._values[value._number]
        if isinstance(layout, Recipe):
            raise cd.ConversionError(
                f"{value} is a state, which can only be an argument of call() or state()."
            )
        return layout

    def _whole(self, value: Value) -> Layout:
        layout = self._layout(value)
        if layout.grid is not None:
            raise cd.ConversionError(f"{value} has partitions. Merge them first, or move them.")
        return layout

    def _placement(self, placement: Any) -> list[Place]:
        if placement is None:
            places = self._places.all
        elif isinstance(placement, Value):
            places = [piece.place for piece in self._layout(placement).pieces]
        elif isinstance(placement, list):
            return [place for each in placement for place in self._placement(each)]
        else:
            places = self._places.find(placement)
        if not places or any(map(self._is_clients, places)):
            raise cd.ConversionError("there is no worker at this placement.")
        return places

    def _is_clients(self, place: Place) -> bool:
        return self._cluster.client is not None and not place.workers

    def _meeting(self, layouts: Sequence[tuple[Value, Layout]]) -> Place:
        """For a call without partitions: a place that has all its inputs, if there is one."""
        places = [piece.place for piece in layouts[0][1].pieces]
        return next((p for p in places if all(p.host in layout.copies for _, layout in layouts)), places[0])

    def _bound(
        self, function: Any, args: Sequence[Any], framework: str | None
    ) -> tuple[steps.Call, list[Value]]:
        arguments: list[steps.Constant | steps.State | None] = []
        inputs: list[Value] = []
        for argument in args:
            if not isinstance(argument, Value):
                arguments.append(steps.Constant(argument))
            elif isinstance(recipe := self._values[argument._number], Recipe):
                arguments.append(recipe.state)
                inputs += recipe.inputs
            else:
                arguments.append(None)
                inputs.append(argument)
        if not inputs and self._instruction.verb == "call":
            raise cd.ConversionError(
                "none of its arguments lies anywhere. Use feed() to say where it is to run."
            )
        return steps.Call(function, tuple(arguments), framework or "default"), inputs

    def _copied(self, layout: Layout, places: Sequence[Place]) -> Layout:
        first, parcel, pieces = layout.pieces[0], None, []
        for place in places:
            if place.host in layout.copies:
                pieces.append(Piece(place, layout.copies[place.host].source))
            else:
                parcel = self._sent(first, None) if parcel is None else parcel
                pieces.append(self._piece(place, None, steps.receive, parcel))
        return Layout(pieces)

    def _moved(self, piece: Piece, place: Place, part: int) -> Piece:
        if piece.place.host == place.host:
            return Piece(place, piece.source)
        return self._piece(place, part, steps.receive, self._sent(piece, part))

    def _sent(self, piece: Piece, part: int | None) -> Any:
        parcel = self._piece(piece.place, part, steps.send, piece.source).source
        return self._cluster.client.scatter([parcel], hash=False)[0] if isinstance(parcel, Parcel) else parcel

    def _each(self, layout: Layout, pieces: Sequence[Piece], action: Callable[..., Any]) -> Layout:
        made = [
            self._piece(p.place, at if layout.grid else None, action, p.source) for at, p in enumerate(pieces)
        ]
        return dataclasses.replace(layout, pieces=made)

    def _piece(self, place: Place, part: int | None, action: Callable[..., Any], *sources: Any) -> Piece:
        """Add a task. What lies in a store that only the client has is dealt with by the client, now."""
        step = steps.Step(place.workers, 1, self._lease, place.host, self._text, part, action)
        if self._is_clients(place):
            return Piece(place, steps.perform(step, *sources))
        name = f"crossdock-{self._instruction.verb}-{self._lease.token}"
        key = name, self._instruction.number, len(self.graph)
        self.graph[key], self.owners[key] = Task(key, steps.perform, step, *sources), self._text
        return Piece(place, TaskRef(key))


def _require_portable(instruction: Instruction) -> None:
    """Dask would only say that it cannot serialize the graph."""
    given = [*instruction.args, instruction.options.get("combine")]
    try:
        cloudpickle.dumps([each for each in given if not isinstance(each, Value)], 5, lambda _: None)
    except Exception as error:
        raise cd.ConversionError(
            f"its function or an argument cannot be sent to the workers: {error}"
        ) from error


def _exists(lease: Lease, name: str) -> bool:
    return lease.origin.own_store().exists(name)


def _dealt(places: Sequence[Place], count: int) -> list[Place]:
    """Neighbours stay together."""
    return [places[at * len(places) // count if count > len(places) else at] for at in range(count)]


def _only(places: Sequence[Place], what: str, remedy: str) -> Place:
    first, *others = by_host(places)
    if others:
        raise cd.ConversionError(
            f"{what} goes to one host, not to {1 + len(others)}. Name one. {remedy}".strip()
        )
    return first


def _source_at(host: Host, value: Value, layout: Layout, part: int) -> Any:
    piece = layout.pieces[part] if layout.grid else layout.copies.get(host)
    if piece is None:
        raise cd.ConversionError(f"{value} is not on {host}, where it is needed. Broadcast it there first.")
    if piece.place.host != host:
        raise cd.ConversionError(
            f"partition {part} of {value} is on {piece.place.host}, but is needed on {host}. Move it first."
        )
    return piece.source
