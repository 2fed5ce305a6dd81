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
    claimed: set[str] | None = None  # by members that do not yield them
    calls: int = 0


@dataclass(slots=True)
class Request:
    """One put or get. All contexts that work for it share this."""

    store: Store | None = None
    allow_pickle: bool = False
    loaded: bool = False  # the Node lies in a new copy or mapping of a saved file
    converts: bool = False  # the Node is resolved at once, and is written nowhere
    offer: Offer | None = None


_NO_REQUEST = Request()


class Context(Generic[Key]):
    def __init__(self, load: Callable[[Key], None] | None = None) -> None:
        """`load(key)` is given the chance to add a converter that is missing."""
        self._tables: tuple[dict[Key, Converter], ...] = ({},)  # own first, the defaults last
        self._load = load
        self._request = _NO_REQUEST

    @property
    def store(self) -> Store | None:
        """The store of the running put or get. None under `convert`, `save` and `load`."""
        return self._request.store

    @property
    def allow_pickle(self) -> bool:
        """Whether the running put or get allows pickle. A converter that works elsewhere passes it on."""
        return self._request.allow_pickle

    def _copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _extended(self, table: dict[Key, Converter] | None = None) -> Self:
        """A context on top of this one. What is registered on it stays there."""
        context = self._copy()
        context._tables = ({} if table is None else table, *self._tables)
        return context

    def _bound(self, request: Request) -> Self:
        """The same converters, working for one put or get."""
        context = self._copy()
        context._request = request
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
        (declared, accepts_any), offer = converter.parameters, self._request.offer
        if offer is None:
            if converter.is_container:
                return self._offer_to_members(converter, subject, options)
            if not accepts_any:
                refuse_unknown(options, declared, converter.subject)
            return converter.function(subject, self, **options)
        declared -= offer.names & converter.alone
        if not offer.names.isdisjoint(converter.yields):
            offer.claimed = self._claimed(offer.container) if offer.claimed is None else offer.claimed
            declared -= offer.names & converter.yields & offer.claimed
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
        if self._request is _NO_REQUEST:  # which all threads share
            context = self._copy()
            context._request = Request()
        offer = context._request.offer = Offer(subject, frozenset(options))
        try:
            result = converter.function(subject, context, **options)
        finally:
            context._request.offer = None
        refuse_unknown(offer.names - offer.taken, offer.known - offer.names, converter.subject)
        return result

    def _claimed(self, container: Any) -> set[str]:
        """The options that the members of `container` declare, and do not yield."""
        return set()
