"""map: its arguments, and its steps."""

from __future__ import annotations

import contextlib
import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import xxhash

import crossdock as cd
from crossdock import extend
from crossdock_map import _dask, _hosts, _pieces, _places, _results
from crossdock_map._inputs import Source
from crossdock_map._outputs import Seen
from crossdock_map._planning import Plan
from crossdock_map._pools import on_processes
from crossdock_map._working import Job, Worker


def map(
    store: cd.Store,
    source: Any,
    function: Callable[..., Any],
    *,
    columns: Iterable[Any] | None = None,
    batch_size: int = 1024,
    attach: bool = True,
    name: str | None = None,
    key: Any = None,
    workers: int = 0,
    framework: str = "numpy",
    **options: Any,
) -> cd.Handle:
    """Call `function` with each `batch_size` rows of `source`, and store the dict of columns that it returns.

    A batch of a table is a dict of its `columns`: numbers as tensors of `framework`, and all else as lists.
    With `options` such as `like=`, it is the model's input. If `function` is a class, each process makes one
    instance, and calls that. `workers` is the number of processes; under `for_dask()`, Dask's do the work.

    With `attach`, the result is a view of the source with the new columns. Without it, it is a table of any
    length. With a `name` and a `key`, a batch that was finished under both is not computed again, so change
    the key when you change the function.

    >>> _ = cd.put(pd.DataFrame({"text": ["a b", "c"]}), name="notes")
    >>> def count(batch):
    ...     return {"words": [len(text.split()) for text in batch["text"]]}
    >>> cd.get(cd.map("notes", count, name="counted", key=1))["words"].tolist()
    [2, 1]
    """
    _check(function, batch_size, attach, name, key, workers, framework, options)
    client = _dask.client_for(workers)
    columns = [columns] if isinstance(columns, str) else None if columns is None else list(columns)
    how: dict[str, Any] = {
        "columns": columns,
        "batch_size": int(batch_size),
        "framework": framework,
        "options": options,
    }
    turn = contextlib.nullcontext("") if name is None or key is None else extend.building(store, name, key)
    with turn as key_text, extend.progress.shown("map" if name is None else f"map of {name!r}"):
        handle = store.handle(source) if isinstance(source, str | cd.Handle) else store.view(source)
        seed = repr((name, key_text, attach, framework)).encode()
        worker = Worker(Job(function, attach, name if key_text else None, seed))
        # What options give is known only from the batches, since like= may name what has been replaced.
        note = xxhash.xxh3_128_hexdigest(seed + repr((handle.key, columns, int(batch_size))).encode())
        if name is not None and key_text and not options and (found := _finished(store, name, note)):
            return found
        note += "+" * bool(options)
        if client is not None and _places.is_spread(handle.open()):
            return _hosts.on_hosts(client, store, handle, worker, how, name, note)
        pool = None
        if client is not None:
            pool = functools.partial(_dask.on_workers, client)
        elif workers:
            pool = functools.partial(on_processes, count=int(workers))
        return _in_one_store(store, handle, worker, Source(store, handle, **how), pool, name, note)


def _in_one_store(
    store: cd.Store,
    handle: cd.Handle,
    worker: Worker,
    source: Source,
    pool: Callable[[Plan], None] | None,
    name: str | None,
    note: str,
) -> cd.Handle:
    job, plan = worker.job, Plan(worker, source)
    if plan.todo:
        (pool or Plan.do_here)(plan)
    seen = functools.reduce(Seen.joined, (run.seen for run in _pieces.in_order(plan.runs)))
    pieces = _pieces.settled(store, plan.runs, seen.schema)
    is_linked = job.attach and source.is_table
    about = _results.About.of(handle.open(), is_linked, note, job.function)
    table = store.stage(_results.whole_node(store, [cd.Partition.of(each) for each in pieces], about))
    view = store.view(handle, add=table).open() if is_linked else None
    node = _results.result_node(store, table, view, about, job.name is not None)
    result = _results.stored(store, node, name)
    if name is not None:
        _pieces.forget_unfinished(store, name)
    pa.default_memory_pool().release_unused()  # or the pages of the last pieces would stay through training
    return result


def _finished(store: cd.Store, name: str, note: str) -> cd.Handle | None:
    """The result of this very call, if the name has it."""
    with contextlib.suppress(cd.ObjectNotFound, cd.CorruptObject):
        if (handle := store.handle(name)).open().meta.get(_pieces.MARK) == note:
            _pieces.forget_unfinished(store, name)  # after a kill just before that
            return handle
    return None


def _check(
    function: Any,
    batch_size: Any,
    attach: Any,
    name: Any,
    key: Any,
    workers: Any,
    framework: Any,
    options: Any,
) -> None:
    if not callable(function):
        raise cd.ArgumentTypeError(f"map() takes a function or a class, not {function!r:.80}.")
    for option, value, least in (("batch_size", batch_size, 1), ("workers", workers, 0)):
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
            raise cd.ArgumentValueError(f"{option}= takes a whole number from {least} up, not {value!r:.80}.")
    if not isinstance(attach, bool):
        raise cd.ArgumentTypeError(f"attach= takes True or False, not {attach!r:.80}.")
    extend.check_name(name)
    if key is not None and name is None:
        raise cd.ArgumentValueError("key= needs name=, under which finished work is kept.")
    if framework == "dask":
        raise cd.ArgumentValueError(
            "framework= is that of the function's tensors. For Dask, call map under crossdock.for_dask()."
        )
    extend.resolvers_for(framework)
    own = ["columns", "batch_size", "attach", "name", "key", "workers", "framework", "stack"]
    extend.refuse_unknown(options, [*own, *cd.tabular.Options.__annotations__], "map()")
