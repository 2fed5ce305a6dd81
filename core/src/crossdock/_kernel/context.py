"""What builder and resolver contexts share: stacked tables of converters, and the routing of options."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from crossdock._kernel.converter import Converter, refuse_unknown

if TYPE_CHECKING:
    from crossdock import Store

Key = TypeVar("Key")


@dataclass
class Offer:
    """Options on their way through a container. Each must be taken by at least one member."""

    container: Any
    names: frozenset[str]
    taken: set[str] = field(default_factory=set)
    known: set[str] = field(default_factory=set)
    calls: int = 0


@dataclass(slots=True)
class Call:
    """One put or get. All contexts that work for it share this."""

    store: Store | None = None
    allow_pickle: bool = False
    loaded: bool = False  # the Node lies in a new copy or mapping of a saved file
    converts: bool = False  # the Node is resolved at once, and is written nowhere
    offer: Offer | None = None


_NO_CALL = Call()


class Context(Generic[Key]):
    def __init__(self, load: Callable[[Key], None] | None = None) -> None:
        """`load(key)` is given the chance to add a converter that is missing."""
        self._tables: tuple[dict[Key, Converter], ...] = ({},)  # own first, the defaults last
        self._load = load
        self._call = _NO_CALL

    @property
    def store(self) -> Store | None:
        """The store of the running put or get. None under `convert`, `save` and `load`."""
        return self._call.store

    @property
    def allow_pickle(self) -> bool:
        """Whether the running put or get allows pickle. A converter that works elsewhere passes it on."""
        return self._call.allow_pickle

    def bound(self, store: Store | None, allow_pickle: bool) -> Self:
        """The same converters for work outside a put or get, such as that of a verb."""
        return self._bound(Call(store, allow_pickle))

    def _copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _extended(self, table: dict[Key, Converter] | None = None) -> Self:
        """A context on top of this one. What is registered on it stays there."""
        context = self._copy()
        context._tables = ({} if table is None else table, *self._tables)
        return context

    def _bound(self, call: Call) -> Self:
        """The same converters, working for one put or get."""
        context = self._copy()
        context._call = call
        return context

    def _registered(self, key: Key) -> Converter | None:
        for table in self._tables:
            converter = table.get(key)
            if converter is not None:
                return converter
        return None

    def _find(self, key: Key) -> Converter | None:
        converter = self._registered(key)
        if converter is None and self._load is not None:
            self._load(key)
            converter = self._registered(key)
        return converter

    def _run(self, converter: Converter, subject: Any, options: dict[str, Any]) -> Any:
        """Call `converter` with those of the options that are meant for it."""
        if not options:
            return converter.function(subject, self)
        (declared, accepts_any), offer = converter.parameters, self._call.offer
        if offer is None:
            if converter.is_container:
                return self._offer_to_members(converter, subject, options)
            if not accepts_any:
                refuse_unknown(options, declared, converter.subject)
            return converter.function(subject, self, **options)
        if converter.as_member is not None:
            return self._run(converter.as_member, subject, options)
        offer.calls += 1
        offer.known |= declared
        offer.taken |= declared & options.keys()
        if not accepts_any:
            refuse_unknown(options.keys() - offer.names, declared, converter.subject)
            return converter.function(subject, self, **{k: v for k, v in options.items() if k in declared})
        calls = offer.calls
        result = converter.function(subject, self, **options)
        if not converter.is_container and offer.calls == calls:  # it passed nothing on, so it used them
            offer.taken |= options.keys()
        return result

    def _offer_to_members(self, converter: Converter, subject: Any, options: dict[str, Any]) -> Any:
        context = self
        if self._call is _NO_CALL:  # which all threads share
            context = self._copy()
            context._call = Call()
        offer = context._call.offer = Offer(subject, frozenset(options))
        try:
            result = converter.function(subject, context, **options)
        finally:
            context._call.offer = None
        refuse_unknown(offer.names - offer.taken, offer.known - offer.names, converter.subject)
        return result
