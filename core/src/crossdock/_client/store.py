"""put and get: where converters meet the store."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from crossdock._client import converting, getting
from crossdock._client.arguments import check_allow_pickle, check_name, check_reference, whole_object
from crossdock._client.draft import Draft
from crossdock._errors import (
    ArgumentTypeError,
    ArgumentValueError,
    CorruptObject,
    CrossdockError,
    ObjectNotFound,
    name_subject,
    type_name,
)
from crossdock._kernel import active
from crossdock._kernel.builders import CustomPut, not_whole_value
from crossdock._kernel.context import Call
from crossdock._kernel.display import TitledTable
from crossdock._node import ID_PATTERN, Handle, Node, ObjectID
from crossdock._store import changes, handles, reading
from crossdock._store.directory import Directory
from crossdock._store.listing import Entry, Listing, list_entries
from crossdock._store.sizes import Sizes
from crossdock._store.writing import Image

if TYPE_CHECKING:
    from crossdock._kernel.resolvers import ResolverContext
    from crossdock._types.streams.writer import StreamWriter
    from crossdock_tables import verbs


class _WithVerbs(type):
    def __getattr__(cls, name: str) -> Any:
        if (found := active.registry.verb(name)) is None:
            raise AttributeError(f"a {cls.__name__} has no attribute {name!r}")
        return found


class Store(metaclass=_WithVerbs):
    """A connection to a store directory, from `crossdock.connect()`. Threads can share it, and it pickles."""

    def __init__(self, directory: Directory, allow_pickle: bool) -> None:
        self._directory = directory
        self._allow_pickle = allow_pickle

    @property
    def path(self) -> str:
        """The store's directory."""
        return self._directory.path

    @property
    def allow_pickle(self) -> bool:
        """Whether a put or get that does not say so itself allows pickle."""
        return self._allow_pickle

    def put(
        self, value: Any, *, name: str | None = None, allow_pickle: bool | None = None, **options: Any
    ) -> ObjectID:
        """Store `value`, replacing whatever had this `name`. The options go to its builder."""
        check_name(name)
        node = active.build(value, Call(self, self._pickling(allow_pickle)), options)
        if isinstance(node, CustomPut):
            return node.function(name)
        return self._publish(Image(handles.encode(node, self._directory), name))

    def get(
        self,
        id_or_name: str | Handle,
        *,
        framework: str | None = None,
        timeout: float | None = 0,
        allow_pickle: bool | None = None,
        **options: Any,
    ) -> Any:
        """Return an object as the active framework's type. The options go to its resolver.

        `timeout` is how many seconds to wait for the name to appear; None waits for ever.
        """
        context, pickling = active.resolvers_for(framework), self._pickling(allow_pickle)
        return self._resolve(self._open(id_or_name, timeout), id_or_name, context, pickling, options)

    def cached(
        self,
        name: str,
        build: Callable[[], Any],
        *,
        key: Any,
        allow_pickle: bool | None = None,
        **options: Any,
    ) -> Any:
        """`get(name, **options)`, after `put(build(), name=name)` unless it was built with this `key`.

        Of many processes that ask at once, one builds and the others wait. If it fails, the next takes over.
        """
        from crossdock._client.caching import check_request, find_or_put, put_built

        check_reference(name)
        check_name(name)
        check_request(build, options)
        context, pickling = active.resolvers_for(options.pop("framework", None)), self._pickling(allow_pickle)
        node = find_or_put(self._directory, name, key, lambda: put_built(self, build, name, pickling))
        if node is None:
            raise getting.not_found(self._directory, name)
        return self._resolve(node, name, context, pickling, options)

    def node(self, id_or_name: str | Handle, *, timeout: float | None = 0) -> Node:
        """The stored Node, unresolved. It holds its object while it lives."""
        source = self._open(id_or_name, timeout)
        try:
            return source if isinstance(source, Node) else handles.read_node(source)
        except CorruptObject as error:
            name_subject(error, repr(id_or_name))
            raise

    def create(self, shape: int | Sequence[int], dtype: Any, name: str | None = None) -> Draft:
        """A context manager whose `array` is filled in the store itself, and stored when the block ends."""
        check_name(name)
        return Draft(self._directory, shape, dtype, name, self._tell_keeper)

    def stream(
        self, name: str | None = None, *, limit: int | str | None = None, readers: int = 1
    ) -> StreamWriter:
        """Start a stream, which others can read while it is written. Use it in a `with` block.

        Its chunks are kept. With `limit`, a size, they are dropped once read and the writer waits for room;
        none is dropped until this many `readers` have started.
        """
        from crossdock._types.streams.writer import StreamWriter

        check_name(name)
        return StreamWriter(self._directory, name, limit, readers, self._build, self._tell_keeper)

    def assemble(
        self, ids: Iterable[str | Handle], *, grid: Sequence[int] | int | None = None, name: str | None = None
    ) -> ObjectID:
        """Make one object of stored tensors, tables or streams, without copying them.

        They are ids, names or Handles, and fill `grid` in row-major order. By default they are rows on rows.
        """
        from crossdock._types.partitions.assembly import assemble

        check_name(name)
        if isinstance(ids, str | set | frozenset) or not isinstance(ids, Iterable):
            raise ArgumentTypeError(f"assemble() takes a list of ids, names or Handles, not {ids!r:.80}.")
        held = list(map(self.handle, ids))
        return self.publish(assemble(held, grid), name=name)

    if TYPE_CHECKING:
        folds = verbs.folds
        split = verbs.split
        view = verbs.view
    else:

        def __getattr__(self, name: str) -> Any:
            return getattr(type(self), name).__get__(self)

        def __dir__(self) -> list[str]:
            return [*super().__dir__(), *active.registry.verbs()]

    def stage(self, value: Any, *, allow_pickle: bool | None = None, **options: Any) -> Handle:
        """Store `value` unlisted, for only as long as the Handle, a value or a parent holds it."""
        image = Image(handles.encode(self._build(value, allow_pickle, **options), self._directory), None)
        return handles.hold(changes.put_unlisted(self._directory, image))

    def handle(self, id_or_name: str | Handle) -> Handle:
        """A Handle to an object. An id is also found while the object is unlisted or deleted, but held."""
        if isinstance(id_or_name, Handle):
            return id_or_name
        check_reference(id_or_name)
        if ID_PATTERN.fullmatch(id_or_name):
            file = reading.open_any(self._directory, ObjectID(id_or_name))
        else:
            file = reading.open_live(self._directory, id_or_name)
        if file is None:
            raise getting.not_found(self._directory, id_or_name)
        return handles.hold(file)

    def publish(
        self, node: Node, *, name: str | None = None, id: str | None = None, keeper: str | None = None
    ) -> ObjectID:
        """Store a Node that spans stores: under the `id` that it has in another, unless it is here already.

        When it is deleted or replaced, the hook `crossdock_deleted` of the plugin `keeper` is called.
        """
        check_name(name)
        if not isinstance(node, Node):
            raise ArgumentTypeError(f"publish() takes a Node, not a {type_name(type(node))}. Use put().")
        if id is not None and not (isinstance(id, str) and ID_PATTERN.fullmatch(id)):
            raise ArgumentValueError(f"id= takes an 'o' and 32 hexadecimal digits, not {id!r}.")
        if keeper is not None and not (isinstance(keeper, str) and keeper.isidentifier()):
            raise ArgumentValueError(f"keeper= takes the name of a plugin, not {keeper!r}.")
        return self._publish(Image(handles.encode(node, self._directory), name, id, keeper))

    def exists(self, id_or_name: str | Handle) -> bool:
        """Whether `ls` lists the object. A Handle stands for its id."""
        return reading.exists(self._directory, whole_object(id_or_name, "exists"))

    def delete(self, id_or_name: str | Handle | Entry, *, missing_ok: bool = False) -> None:
        """Remove an object. Its space returns once no value, Handle or parent holds it.

        A Handle or an Entry stands for its id, so an object that has since taken its name is left alone.
        """
        if not isinstance(missing_ok, bool):
            raise ArgumentTypeError(f"missing_ok= takes True or False, not {missing_ok!r}.")
        reference = id_or_name.id if isinstance(id_or_name, Entry) else whole_object(id_or_name, "delete")
        removed = changes.delete(self._directory, reference)
        if removed is None and not missing_ok:
            if isinstance(id_or_name, Handle) and self._directory.path_of(reference):
                raise ObjectNotFound(
                    f"{reference} has no name or has been deleted already. It goes by itself once no Handle, "
                    "value or parent holds it."
                )
            raise getting.not_found(self._directory, reference)
        self._tell_keeper(removed)

    def ls(self, pattern: str = "*") -> list[Entry]:
        """The objects whose name (or id, if they have none) matches a shell pattern, oldest first."""
        if not isinstance(pattern, str):
            raise ArgumentTypeError(f"a pattern is text such as 'train*', not {pattern!r}.")
        return self._listing(pattern)

    def gc(self) -> int:
        """Free what dead processes left, and derived objects that are not in use. Returns the bytes freed."""
        return changes.collect(self._directory)

    def verify(self) -> list[CorruptObject]:
        """Read every object in full, and return an error for each that is damaged.

        Without the plugin `tables`, it warns of the tables whose structure it could not check.
        """
        from crossdock._client.verify import Verifier, remark_on

        verifier = Verifier(self._directory)
        faults = verifier.of_store()
        if ours := [each for each in verifier.unchecked() if each.startswith("crossdock::")]:
            warnings.warn(remark_on(ours), RuntimeWarning, stacklevel=2)
        return faults

    def __repr__(self) -> str:
        return f"<crossdock.Store {self.path!r}>"

    def _listing(self, pattern: str) -> Listing:
        from crossdock._client.entries import completed

        directory, sizes = self._directory, Sizes(self._directory)
        return Listing(completed(directory, entry, sizes) for entry in list_entries(directory, pattern))

    def _table(self) -> TitledTable:
        from crossdock._store.usage import usage

        return self._listing("*").table(f"Store {self.path}: {usage(self._directory)}; ")

    def _repr_html_(self) -> str:
        return self._table().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._table().text())

    def _open(self, id_or_name: str | Handle, timeout: float | None) -> Node | reading.OpenFile:
        if not isinstance(id_or_name, str):
            if isinstance(id_or_name, Handle):
                return id_or_name.open()
            check_reference(id_or_name)
        try:
            return getting.find(self._directory, id_or_name, timeout)
        except CorruptObject as error:
            name_subject(error, repr(id_or_name))
            raise

    def _resolve(
        self,
        source: Node | reading.OpenFile,
        reference: str | Handle,
        context: ResolverContext,
        allow_pickle: bool,
        options: dict[str, Any],
    ) -> Any:
        def resolve(node: Node) -> Any:
            return converting.resolve(node, context, Call(self, allow_pickle), options)

        try:
            if isinstance(source, Node):
                return resolve(source)
            return getting.value_of(source, resolve, None if options else context)
        except CrossdockError as error:
            name_subject(error, getting.subject(reference, source))
            raise

    def _build(self, value: Any, allow_pickle: bool | None = None, /, **options: Any) -> Node:
        node = active.build(value, Call(self, self._pickling(allow_pickle)), options)
        if isinstance(node, CustomPut):
            raise not_whole_value(value)
        return node

    def _publish(self, image: Image) -> ObjectID:
        self._tell_keeper(changes.put(self._directory, image))
        return image.id

    def _tell_keeper(self, removed: changes.Removed | None) -> None:
        """The change itself has succeeded, so a failure to free other hosts is a warning."""
        if removed is None or removed.keeper is None:
            return
        try:
            active.registry.converters(removed.keeper).deleted(store=self, id=removed.id)
        except Exception as error:
            warnings.warn(
                f"{removed.id} is gone from this store, but other hosts may still hold their parts of it: "
                f"{str(error).rstrip('.')}. Delete that id on each of them.",
                RuntimeWarning,
                stacklevel=3,
            )

    def _pickling(self, allow_pickle: bool | None) -> bool:
        return self._allow_pickle if allow_pickle is None else check_allow_pickle(allow_pickle)
