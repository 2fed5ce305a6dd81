"""What the core may ask of a typename beyond its value: its shape, its checks, and what fits with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from crossdock._node import Node

WHOLE = "crossdock::Whole"


@dataclass(frozen=True)
class Outline:
    """What chunks or partitions must share. It pickles, since they may lie on several hosts."""

    family: str
    """Only Nodes of one family fit together."""
    shape: tuple[int, ...] = ()
    types: tuple[tuple[str, str], ...] = ()
    """A label and a type for each thing that it holds. Where it holds only one, the label is empty."""

    def difference(self, first: Outline) -> str | None:
        """How this differs from `first`, as a clause. Shapes are not compared here."""
        if self.family != first.family:
            return f"it is a {self.family}, not a {first.family}"
        here, there = (", ".join(" ".join(each).strip() for each in one.types) for one in (self, first))
        return None if here == there else f"its type is {here}, not {there}"


@dataclass
class Description:
    """What a notebook and `info` show."""

    columns: list[dict[str, Any]] = field(default_factory=list)
    """Usually a "name" and a "type" for each."""
    rows: list[list[Any]] | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    remark: str = ""
    """It stands below the rows, or in their place."""
    labels: list[Any] | None = None
    """One for each row, such as those of a pandas index."""


class Kind:
    """Subclass this, define what your type has, and pass an instance to `resolvers.register` as `kind=`."""

    is_table = False
    """Whether `split=` picks it from a dict."""
    is_self_contained = False
    """Whether its resolver needs only the Node's bytes, and no Handle, store or permission."""

    def outline(self, node: Node) -> Outline | None:
        """Its shape and types, without reading its data."""
        return None

    def shape(self, node: Node) -> tuple[int, ...] | None:
        """For `ls` and Handles. Define it where `outline` takes long."""
        return None if (found := self.outline(node)) is None else found.shape

    def describe(self, node: Node, rows: int | None) -> Description:
        """For displays, with at most that many first rows. With None, they cannot be read here."""
        types = found.types if (found := self.outline(node)) else ()
        return Description([{"name": name, "type": kind} for name, kind in types])

    def columns(self, node: Node) -> list[Any] | None:
        """The `columns` of its Handle."""
        return None

    def head(self, node: Node, rows: int) -> Any:
        """The `head` of its Handle: what a plain get would give, of at most that many first rows."""
        raise TypeError(f"{type(self).__name__} defines no head()")

    def summarize(self, node: Node) -> Description:
        """For `info`: `columns` with their statistics, and a `remark` that names the rows that were read."""
        return Description()

    def noun(self, node: Node) -> str | None:
        """What the repr of its Handle calls it, in place of its typename."""
        return None

    def title(self, node: Node) -> str | None:
        """What an error calls it, where the user has named only its Handle."""
        return None

    def source(self, node: Node) -> str | None:
        """The id of an object that it only chooses from, which `ls` shows beside it."""
        return None

    def verify(self, node: Node) -> None:
        """Raise CorruptObject unless it is safe to resolve. `load` and `verify` call this, not `get`."""

    def copy(self, node: Node, builders: Any) -> Node:
        """What a put or save of the stored Node stores."""
        return node

    def offer(self, node: Node) -> Node | None:
        """A tensor or table, such as one of its members, that stands for it in splits and in frameworks."""
        return None

    def choose(self, node: Node, resolvers: Any, columns: Any) -> Node | None:
        """What a get with `columns=` resolves in its place, unless the resolver declares that option."""
        return None

    def arrow_stream(self, node: Node) -> Callable[..., object] | None:
        """The `__arrow_c_stream__` of its Handle. `node` may also be a whole or a stream of such Nodes."""
        return None

    def join(self, partitions: Iterator[Node], resolvers: Any) -> Any:
        """The value of partitions, rows on rows. With this, it can be assembled and streamed."""
        raise TypeError(f"{type(self).__name__} defines no join()")

    @property
    def whole(self) -> str | None:
        """The typename of what `assemble` makes of such partitions, if it takes them."""
        return WHOLE if self.defines("join") else None

    @property
    def is_chunk(self) -> bool:
        """Whether a stream takes it."""
        return self.whole is not None

    def survey(self, node: Node) -> Any:
        """What other hosts should know of this partition. It must pickle."""
        return None

    def surveyed(self, surveys: Sequence[Any]) -> Mapping[str, Node]:
        """Further members for a whole on several hosts, from the `survey` of each partition."""
        return {}

    def shortcut(self, layout: Any) -> Callable[[memoryview], Any] | None:
        """A function from the data of any object with this `Layout` to its value, for repeated gets."""
        return None

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Kind, method)


UNKNOWN = Kind()
