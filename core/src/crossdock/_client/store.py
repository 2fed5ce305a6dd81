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
from crossdock._store.listing import Entry
from crossdock._store.writing import Image

if TYPE_CHECKING:
    import os

    import crossdock_map
    from crossdock._client.following import Follower
    from crossdock._kernel.resolvers import ResolverContext
    from crossdock._types.streams.writer import StreamWriter
    from crossdock_tables import signatures, verbs
    from crossdock_tables._joins import joining
    from crossdock_tables._views.concat import verbs as growing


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
        """Store `value` and return its id. It stays until it is deleted, or another put takes its `name`.

        What only pickle could carry is refused without `allow_pickle`. Other options go to its builder.
        A name has up to 100,000 characters.

        >>> _ = cd.put({"weights": np.ones(3), "epoch": 7}, name="checkpoint")
        >>> cd.get("checkpoint")["epoch"]
        7
        """
        check_name(name)
        node = active.build(value, Call(self, self._pickling(allow_pickle)), options)
        if isinstance(node, CustomPut):
            return node.function(name)
        return self._publish(Image(handles.encode(node, self._directory), name))

    if TYPE_CHECKING:
        get = signatures.get
    else:

        def get(
            self,
            id_or_name: str | Handle,
            *,
            framework: str | None = None,
            timeout: float | None = 0,
            allow_pickle: bool | None = None,
            **options: Any,
        ) -> Any:
            """Return the object with this `id_or_name`, as it was put or as the type of a framework.

            `framework` is a name such as "numpy", "torch" or "xgboost", and by default that of the active
            `for_NAME()` block. `timeout` is how many seconds to wait for the name; None waits for ever.
            `allow_pickle` opens what was put with it. Other options go to the object's resolver, such as:

            - `into`: a model, or a dict of models and optimizers, that takes the stored weights.
            - `columns`: the only columns of a table to read.
            - `label`, `weight`, `keep`: a table's target, its sample weights, and what stays uncoded.
            - `features`, `exclude`, `data`: the columns that are the input, are not, or are all of it.
            - `like`: the training table or its Coding, whose codes and scales these rows then share.
            - `missing`: what a null becomes: a number, "nan", "mean" or "median". `unknown`: a new category.
            - `scale`, `onehot`, `rare`, `categorical`, `times`, `inputs`: the steps that a Coding learns.
            - `pad`, `length`, `pad_side`, `pad_multiple`: how lists become a matrix.
            - `dtype`, `label_dtype`, `stack`: the types of x and y, and whether x is one matrix or a dict.
            - `batch_size`, `shuffle`, `seed`, `drop_last`: batches. `sample`, `draws`: rows that are drawn.
            - `rank`, `world_size`, `remainder`: this process's share. `local`: this host's partitions.

            >>> _ = cd.put(pd.DataFrame({"mass": [3.0, None, 5.0], "kind": ["a", "b", "a"]}), name="birds")
            >>> X, y = cd.get("birds", framework="numpy", label="kind", missing="median")
            >>> X.tolist(), y.tolist()
            ([[3.0], [4.0], [5.0]], [0, 1, 0])
            """
            context, pickling = active.resolvers_for(framework), self._pickling(allow_pickle)
            return self._resolve(self._open(id_or_name, timeout), id_or_name, context, pickling, options)

    def follow(
        self,
        name: str,
        *,
        framework: str | None = None,
        timeout: float | None = 0,
        allow_pickle: bool | None = None,
        **options: Any,
    ) -> Follower:
        """A get of `name` that can be repeated. `.value` is the result, and `.refresh()` gets a newer one.

        `timeout` is how many seconds to wait for the first version; None waits for ever. `framework`,
        `allow_pickle` and the other options of `get`, such as `into=`, apply to every version.

        >>> _ = cd.put(np.zeros(2), name="weights")
        >>> weights = cd.follow("weights")
        >>> _ = cd.put(np.ones(2), name="weights")
        >>> weights.refresh(), weights.value
        (True, array([1., 1.]))
        """
        from crossdock._client.following import Follower

        context, pickling = active.resolvers_for(framework), self._pickling(allow_pickle)
        return Follower(
            self._directory, name, timeout, lambda file: self._resolve(file, name, context, pickling, options)
        )

    def cached(
        self,
        name: str,
        build: Callable[[], Any],
        *,
        key: Any,
        allow_pickle: bool | None = None,
        **options: Any,
    ) -> Any:
        """Get `name`, after a put of what `build` returns, unless it was built with this `key`.

        Of many processes that ask at once, one builds and the others wait. If it fails, the next takes over.
        `allow_pickle` and the other options are those of `get`, and are no part of the key.

        `build` may return the id of a stored object. One that it stored without a name moves to `name`, and
        any other also stays where it is. It must itself give `name` to a stream or an object on many hosts.

        >>> cd.cached("squares", lambda: np.arange(4) ** 2, key="first try").tolist()
        [0, 1, 4, 9]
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
        """The Node of `id_or_name`, unresolved. It holds its object while it lives. `timeout` is as in `get`.

        >>> cd.connect().node(cd.put(np.ones(3))).typename
        'crossdock::Tensor'
        """
        source = self._open(id_or_name, timeout)
        try:
            return source if isinstance(source, Node) else handles.read_node(source)
        except CorruptObject as error:
            name_subject(error, repr(id_or_name))
            raise

    def create(self, shape: int | Sequence[int], dtype: Any, name: str | None = None) -> Draft:
        """A context manager whose `array`, of this `shape` and `dtype`, is filled in the store itself.

        It is stored, under `name` if one is given, when the block ends without an error.

        >>> with cd.connect().create((2, 2), "int8", name="sevens") as draft:
        ...     draft.array[:] = 7
        >>> cd.get("sevens").tolist()
        [[7, 7], [7, 7]]
        """
        check_name(name)
        return Draft(self._directory, shape, dtype, name, self._tell_keeper)

    def stream(
        self, name: str | None = None, *, limit: int | str | None = None, readers: int = 1
    ) -> StreamWriter:
        """Start a stream, which others can get by its `name` and read while it is written.

        Its chunks are kept. With `limit`, a size, they are dropped once read and the writer waits for room;
        none is dropped until this many `readers` have started.

        >>> with cd.connect().stream("rows") as writer:
        ...     writer.write(np.arange(2))
        >>> [chunk.tolist() for chunk in cd.get("rows")]
        [[0, 1]]
        """
        from crossdock._types.streams.writer import StreamWriter

        check_name(name)
        return StreamWriter(self._directory, name, limit, readers, self._build, self._tell_keeper)

    def assemble(
        self, ids: Iterable[str | Handle], *, grid: Sequence[int] | int | None = None, name: str | None = None
    ) -> ObjectID:
        """Make one object of stored tensors, tables or streams, under `name`, without copying them.

        `ids` are ids, names or Handles, and fill `grid` in row-major order. By default they are rows on rows.

        >>> whole = cd.connect().assemble([cd.put(np.zeros((2, 3))), cd.put(np.ones((4, 3)))])
        >>> cd.get(whole).shape
        (6, 3)
        """
        from crossdock._types.partitions.assembly import assemble

        check_name(name)
        if isinstance(ids, str | set | frozenset) or not isinstance(ids, Iterable):
            raise ArgumentTypeError(f"assemble() takes a list of ids, names or Handles, not {ids!r:.80}.")
        held = list(map(self.handle, ids))
        return self.publish(assemble(held, grid), name=name)

    if TYPE_CHECKING:
        append = growing.append
        concat = growing.concat
        folds = verbs.folds
        join = joining.join
        map = crossdock_map.map
        split = verbs.split
        view = verbs.view
    else:

        def __getattr__(self, name: str) -> Any:
            return getattr(type(self), name).__get__(self)

        def __dir__(self) -> list[str]:
            return [*super().__dir__(), *active.registry.verbs()]

    def stage(self, value: Any, *, allow_pickle: bool | None = None, **options: Any) -> Handle:
        """Store `value` unlisted, for only as long as the Handle, a value or a parent holds it.

        `allow_pickle` and the other options are those of `put`.

        >>> cd.get(cd.connect().stage([1, 2]))
        [1, 2]
        """
        image = Image(handles.encode(self._build(value, allow_pickle, **options), self._directory), None)
        return handles.hold(changes.put_unlisted(self._directory, image))

    def handle(self, id_or_name: str | Handle) -> Handle:
        """A Handle to `id_or_name`. An id is also found while its object is unlisted or deleted, but held.

        >>> cd.connect().handle(cd.put(np.ones(3), name="ones")).name
        'ones'
        """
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
        """Store a `node` that spans stores, under `name`, and with the `id` that it has in another.

        Nothing happens if that id is here already. When the object is deleted or replaced, the hook
        `crossdock_deleted` of the plugin `keeper` is called.

        >>> other = cd.connect("other store")
        >>> first = cd.put("text")
        >>> other.publish(cd.connect().node(first), id=first) == first
        True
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
        """Whether `ls` lists the object with this `id_or_name`. A Handle stands for its id.

        >>> cd.exists("nothing yet")
        False
        """
        return reading.exists(self._directory, whole_object(id_or_name, "exists"))

    def delete(self, id_or_name: str | Handle | Entry, *, missing_ok: bool = False) -> None:
        """Remove the object `id_or_name`. Its space returns once no value, Handle or parent holds it.

        That there is none is an error without `missing_ok`. A Handle or an Entry stands for its id, so an
        object that has since taken its name is left alone.

        >>> cd.delete(cd.put(np.ones(3), name="ones"))
        >>> cd.delete("ones", missing_ok=True)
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
        """The objects whose name (or id, if they have none) matches the shell `pattern`, oldest first.

        >>> _ = cd.put(np.ones(3), name="train/x")
        >>> [entry.name for entry in cd.ls("train/*")]
        ['train/x']
        """
        if not isinstance(pattern, str):
            raise ArgumentTypeError(f"a pattern is text such as 'train*', not {pattern!r}.")
        from crossdock._client import entries

        return entries.listing(self._directory, pattern)

    def info(self, id_or_name: str | Handle | os.PathLike[str], *, rows: int = 5) -> dict[str, Any]:
        """Describe an object: its shape, size and first `rows`, and how a view was made.

        For each column it gives the nulls, the range or the commonest values, and a histogram. Of a large
        object they come from a sample, which it names. `id_or_name` may be a Handle, or the `Path` of a
        saved file. The result shows itself as tables, and is a dict with the keys of `crossdock info --json`.

        >>> _ = cd.put(pd.DataFrame({"mass": [3.5, None, 4.5]}), name="birds")
        >>> mass = cd.info("birds")["columns"][0]
        >>> mass["nulls"], mass["min"], mass["max"]
        (1, 3.5, 4.5)
        """
        from crossdock._client.info import info

        return info(self, id_or_name, rows=rows)

    def gc(self) -> int:
        """Free what dead processes left, and derived objects that are not in use. Returns the bytes freed.

        >>> cd.connect().gc()
        0
        """
        return changes.collect(self._directory)

    def verify(self) -> list[CorruptObject]:
        """Read every object in full, and return an error for each that is damaged.

        It checks every offset and index of Arrow and sparse arrays, which a get does only up to 64 KiB.
        Without the plugin `tables`, it warns of the tables whose structure it could not check.

        >>> cd.connect().verify()
        []
        """
        from crossdock._client.verify import Verifier, remark_on

        verifier = Verifier(self._directory)
        faults = verifier.of_store()
        if ours := [each for each in verifier.unchecked() if each.startswith("crossdock::")]:
            warnings.warn(remark_on(ours), RuntimeWarning, stacklevel=2)
        return faults

    def __repr__(self) -> str:
        return f"<crossdock.Store {self.path!r}>"

    def _table(self) -> TitledTable:
        from crossdock._client import entries

        return entries.of_store(self._directory)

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
