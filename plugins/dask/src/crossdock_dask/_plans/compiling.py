"""From instructions to one graph, and the changes of names that follow if it succeeds."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle

import crossdock as cd
from crossdock_dask._cluster import Cluster
from crossdock_dask._hosts import Host
from crossdock_dask._leases import Lease
from crossdock_dask._plans import steps
from crossdock_dask._plans.finding import exists, stored_layout
from crossdock_dask._plans.graph import Graph
from crossdock_dask._plans.instructions import Instruction, Value, blaming
from crossdock_dask._plans.layouts import Layout, Outcome
from crossdock_dask._plans.placements import Place, Places, by_host


@dataclass(frozen=True)
class Recipe:
    """A state, and the Values of the inputs that building it takes."""

    state: steps.State
    inputs: Sequence[Value]


class Compiler:
    def __init__(self, cluster: Cluster, lease: Lease, instructions: Sequence[Instruction]) -> None:
        self.graph = Graph(cluster, lease)
        self.names: dict[str, Outcome] = {}
        self.fetches: list[Outcome] = []
        self._cluster, self._lease = cluster, lease
        self._hosts = cluster.hosts()
        self._places = Places(self._hosts, cluster.client)
        self._values: dict[int, Layout | Recipe] = {}
        self._named: dict[str, Layout | None] = {}
        for instruction in instructions:
            self.graph.begin(instruction)
            with blaming(instruction):
                if cluster.client is not None:
                    _require_portable(instruction)
                method = getattr(self, f"_{instruction.verb}")
                self._values[instruction.number] = method(*instruction.args, **instruction.options)

    def _feed(self, callbacks: Any, *, at: Any) -> Layout:
        places = self._placement(at)
        if callable(callbacks):
            places = by_host(places)
            made = self.graph.add(places[0], None, steps.Call(callbacks, (), "default"))
            return self.graph.copied(Layout([made]), places)
        dealt = zip(_dealt(places, len(callbacks)), callbacks, strict=True)
        pieces = [
            self.graph.add(p, at, steps.Call(each, (), "default")) for at, (p, each) in enumerate(dealt)
        ]
        return Layout(pieces, (len(pieces),))

    def _ref(self, name: str) -> Layout:
        if name not in self._named:
            self._named[name] = stored_layout(self._cluster, self._hosts, self._lease, name)
        layout = self._named[name]
        if layout is None:
            raise cd.ObjectNotFound(f"an earlier instruction deletes {name!r}.")
        return layout

    def _move(self, value: Value, *, to: Any) -> Layout:
        layout, places = self._layout(value), self._placement(to)
        if layout.grid is None:
            return self.graph.copied(
                layout, [_only(places, "An object without partitions", "Or broadcast it. ")]
            )
        if isinstance(to, Value) and self._layout(to).grid and len(places) != len(layout.pieces):
            raise cd.ConversionError(
                f"{value} has {len(layout.pieces)} partitions, but {to} has {len(places)}."
            )
        dealt = enumerate(zip(layout.pieces, _dealt(places, len(layout.pieces)), strict=True))
        return dataclasses.replace(
            layout, pieces=[self.graph.moved(piece, place, at) for at, (piece, place) in dealt]
        )

    def _broadcast(self, value: Value, *, to: Any) -> Layout:
        return self.graph.copied(self._whole(value), by_host(self._placement(to)))

    def _split(self, value: Value, *, across: Any, parts: int | None, axis: int | None) -> Layout:
        layout, places, axis = self._whole(value), self._placement(across), axis or 0
        pieces, parts = [], parts or len(places)
        for at, place in enumerate(_dealt(places, parts)):
            copy = layout.copies.get(place.host, layout.pieces[0])
            action = functools.partial(steps.cut, part=at, parts=parts, axis=axis)
            pieces.append(self.graph.moved(self.graph.add(copy.place, at, action, copy.source), place, at))
        return Layout(pieces, (*[1] * axis, parts))

    def _merge(self, value: Value, *, at: Any, combine: Callable[..., Any] | None) -> Layout:
        layout = self._layout(value)
        if layout.grid is None:
            raise cd.ConversionError(f"{value} has no partitions to merge.")
        place = _only(self._placement(at), "The merged object", "Broadcast it afterwards. ")
        sources = [self.graph.moved(piece, place, index).source for index, piece in enumerate(layout.pieces)]
        if combine is not None:
            return Layout(
                [self.graph.add(place, None, functools.partial(steps.combine, function=combine), *sources)]
            )
        return Layout(
            [self.graph.add(place, None, functools.partial(steps.join, grid=layout.grid), *sources)]
        )

    def _state(self, build: Callable[..., Any], *args: Any, framework: str | None) -> Recipe:
        call, inputs = self._bound(build, args, framework)
        for value in inputs:
            self._whole(value)
        return Recipe(steps.State(self.graph.text, call, len(inputs)), inputs)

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
            if self.graph.is_clients(place):
                raise cd.ConversionError(
                    "its input is in the client's store, which no worker uses. Move or split it first."
                )
            sources = [_source_at(place.host, value, layout, at) for value, layout in layouts]
            pieces.append(self.graph.add(place, at if split else None, call, *sources))
        return Layout(pieces, split[0][1].grid if split else None)

    def _put(self, value: Value, name: str) -> None:
        layout = self._named[name] = self._layout(value)
        action: Callable[..., Any] = steps.retain if layout.grid is None else steps.describe
        self.names[name] = Outcome(self.graph.instruction, self.graph.each(layout, layout.pieces, action))

    def _fetch(self, value: Value, /, **options: Any) -> None:
        layout = self._layout(value)
        pieces = layout.pieces if layout.grid else [layout.copies.get(self._cluster.home, layout.pieces[0])]
        self.fetches.append(Outcome(self.graph.instruction, self.graph.each(layout, pieces, steps.send)))

    def _delete(self, name: str) -> None:
        if name in self._named:
            self._ref(name)
        elif not any(self._cluster.on(self._hosts, exists, self._lease, name).values()):
            raise cd.ObjectNotFound(f"no host has an object named {name!r}.")
        self._named[name] = None
        self.names[name] = Outcome(self.graph.instruction, None)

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
        if not places or any(map(self.graph.is_clients, places)):
            raise cd.ConversionError("there is no worker at this placement.")
        return places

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
        if not inputs and self.graph.instruction.verb == "call":
            raise cd.ConversionError(
                "none of its arguments lies anywhere. Use feed() to say where it is to run."
            )
        return steps.Call(function, tuple(arguments), framework or "default"), inputs


def _require_portable(instruction: Instruction) -> None:
    """Dask would only say that it cannot serialize the graph."""
    given = [*instruction.args, instruction.options.get("combine")]
    try:
        cloudpickle.dumps([each for each in given if not isinstance(each, Value)], 5, lambda _: None)
    except Exception as error:
        raise cd.ConversionError(
            f"its function or an argument cannot be sent to the workers: {error}"
        ) from error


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
