"""save and load: a value in one file, with no store."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, overload

from crossdock._client import converting
from crossdock._errors import (
    ArgumentTypeError,
    ArgumentValueError,
    ConversionError,
    CorruptObject,
    CrossdockError,
    name_subject,
    require_posix,
    shortlist,
    type_name,
)
from crossdock._kernel import active, progress
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.context import Call
from crossdock._kernel.urls import shown_url
from crossdock._node import ID_PATTERN, MAX_TREE_DEPTH, Handle, Node, unchecked_node
from crossdock._types.typenames import GLOBALS, PARALLEL_STREAM, STREAM

if TYPE_CHECKING:
    from concurrent.futures import Future

_Path = str | os.PathLike[str]


@overload
def save(value: Any, path: _Path, *, allow_pickle: bool = False, wait: Literal[True] = True) -> None: ...
@overload
def save(value: Any, path: _Path, *, allow_pickle: bool = False, wait: Literal[False]) -> Future[None]: ...
@overload
def save(value: Any, path: _Path, *, allow_pickle: bool = False, wait: bool) -> Future[None] | None: ...
def save(
    value: Any, path: str | os.PathLike[str], *, allow_pickle: bool = False, wait: bool = True
) -> Future[None] | None:
    """Write a `value` that `put` takes to one file. A Handle is saved with all that it links.

    The file at `path` is replaced in one step, so a failure or a kill leaves the old one whole. The new file
    has the old one's owner, group, mode and access list, or else PermissionError is raised. A symbolic link
    is followed, and a read-only file is not replaced. Only with `allow_pickle` are parts pickled that nothing
    else can hold.

    With `wait` False, it copies the value, returns a Future, and writes on a thread. A failure is raised by
    the Future, or else by the next save to that path, or else it fails the process at its exit. Each running
    save holds a copy, so a fifth waits until one of four has ended.

    >>> weights = np.zeros(2)
    >>> saving = cd.save({"weights": weights, "step": 7}, "model.crossdock", wait=False)
    >>> weights += 1
    >>> saving.result()
    >>> cd.load("model.crossdock")
    {'weights': array([0., 0.]), 'step': 7}
    """
    require_posix()
    from crossdock._client import background
    from crossdock._client.arguments import check_allow_pickle
    from crossdock._store import saved

    file, allow_pickle = _file_path(path, "save(value, path)"), check_allow_pickle(allow_pickle)
    if not isinstance(wait, bool):
        raise ArgumentTypeError(f"wait= takes True or False, not {wait!r:.80}.")
    if isinstance(value, str):
        _refuse_reference(value)
    background.settle(file)

    def prepare() -> Callable[[], None]:
        builders = active.current_builders().bound(None, allow_pickle)
        node = _whole(active.build(value, Call(None, allow_pickle)), builders, {})
        image = saved.image_of(node, copy=not (wait or isinstance(value, Handle)))  # which never changes
        target = file if wait or os.path.isabs(file) else os.path.join(os.getcwd(), file)  # which may change
        return functools.partial(saved.write, image, target, _refuse_what_load_would)

    if not wait:
        return background.start(file, prepare)
    write = prepare()
    with progress.shown("saving"):
        write()
    return None


def load(
    path: str | os.PathLike[str],
    *,
    framework: str | None = None,
    allow_pickle: bool = False,
    mmap: bool = False,
    **options: Any,
) -> Any:
    """Return the value that is saved at `path` as `get` would, in this process's own memory.

    `framework`, `allow_pickle` and the `options`, such as `into=`, are those of `get`. All of the file is
    checked first. It needs no store, takes no lock and writes nothing. With `mmap` the file is mapped, so all
    who load it share its memory, and nothing may write into it meanwhile.

    >>> cd.save({"step": 7}, "state.crossdock")
    >>> cd.load("state.crossdock")
    {'step': 7}
    """
    require_posix()
    from crossdock._client import background
    from crossdock._client.arguments import check_allow_pickle
    from crossdock._client.verify import verify_offsets
    from crossdock._store import saved

    path, allow_pickle = _file_path(path, "load(path)"), check_allow_pickle(allow_pickle)
    if not isinstance(mmap, bool):
        raise ArgumentTypeError(f"mmap= takes True or False, not {mmap!r:.80}.")
    context = active.resolvers_for(framework)
    background.wait_for(path)
    with about(path), progress.shown("loading"):
        node = saved.read(path, mapped=mmap)[1]
        verify_offsets(node)  # anyone can make a checksum
        return converting.resolve(node, context, Call(None, allow_pickle, loaded=True), options)


@contextlib.contextmanager
def about(path: str) -> Iterator[None]:
    """Make the errors of this block name the file."""
    try:
        yield
    except CrossdockError as error:
        name_subject(error, repr(path))
        raise


def _file_path(path: object, call: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"{call} takes the path of a file, not a {type_name(type(path))}.")
    text = os.path.expanduser(os.fsdecode(path))
    if not text or "\0" in text or "://" in text:
        raise ArgumentValueError(
            f"{call} takes the path of a file on a mounted file system, not {shown_url(text)!r:.200}."
        )
    return text


def _refuse_reference(text: str) -> None:
    """Other calls take a name for its object. A file of the name alone would pass for a backup."""
    from crossdock._store.directory import Directory, default_path

    path = os.path.expanduser(os.environ.get("CROSSDOCK_STORE") or default_path())
    store = Directory(path, None, None, False)  # which makes no store, and takes no lock
    if os.path.lexists(f"{store.objects}/{text}" if ID_PATTERN.fullmatch(text) else store.name_path(text)):
        raise ArgumentValueError(
            f"save() would write only the text {text!r:.200}, and not the stored object that it stands for. "
            f"Pass crossdock.connect().handle({text!r:.200}) for the object, or a list for the text."
        )


def _whole(member: Node | Handle, builders: BuilderContext, done: dict[Any, Node], depth: int = 0) -> Node:
    """Puts the Node of each Handle in its place. What is linked twice is opened, and so written, once."""
    from crossdock._types.python.hooks import copy_of

    if member not in done:
        node = copy_of(member.open(), builders)  # a view gives its own rows, and not its source
        _refuse_what_is_elsewhere(node)
        if node.members and depth <= MAX_TREE_DEPTH:  # what is deeper is refused when it is laid out
            members: Any = {
                name: _whole(each, builders, done, depth + 1) for name, each in node.members.items()
            }
            node = unchecked_node(node.typename, node.meta, dict(node.lazy_buffers), members)
        done[member] = node
    return done[member]


def _refuse_what_load_would(written: Node) -> None:
    from crossdock._client.verify import verify_offsets

    try:
        verify_offsets(written)
    except CorruptObject as error:
        raise ConversionError(f"the value could not be loaded again, so it was not saved: {error}") from None


def _refuse_what_is_elsewhere(node: Node) -> None:
    if node.typename in (STREAM, PARALLEL_STREAM):
        raise ConversionError("a stream cannot be saved. Save a list of its chunks: list(get(name)).")
    if node.typename in GLOBALS:
        from crossdock._types.partitions.layout import Partitions

        layout = Partitions(node)
        if missing := layout.missing:
            hosts = dict.fromkeys(layout.hosts[index] for index in missing)
            raise ConversionError(
                f"the file would lack the partitions {shortlist(missing, 10)}, which are stored on "
                f"{shortlist(hosts, 10)}. Get the value under crossdock.for_dask(), and save that."
            )
