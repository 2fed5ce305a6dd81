"""Sending the job to new processes: one file, whose arrays they all share."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from crossdock_loader._buffers import lease
from crossdock_loader._errors import WorkerError
from crossdock_loader._job import Job
from crossdock_loader._processes.arrays import reduce_array, write_once
from crossdock_loader._processes.memory import SharedBlock, anonymous_file


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the classes that it meets, and sends the code of modules that a worker could not import."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.classes: list[type] = []
        self.undo = contextlib.ExitStack()
        self._modules = {"__main__", *cloudpickle.list_registry_pickle_by_value()}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type):
            self.classes.append(value)
        if isinstance(value, type | FunctionType) and value.__module__ not in self._modules:
            self._modules.add(value.__module__)
            if (module := sys.modules.get(value.__module__)) is not None and _is_out_of_reach(module):
                cloudpickle.register_pickle_by_value(module)
                self.undo.callback(cloudpickle.unregister_pickle_by_value, module)
        return reduce_array(value) or super().reducer_override(value)


def _is_out_of_reach(module: ModuleType) -> bool:
    """Whether it was loaded from a file that is not on the import path, as test runners do."""
    if (
        not str(getattr(module, "__file__", "")).endswith(".py")
        or sys.modules.get(module.__name__) is not module
    ):
        return False
    top = module.__name__.partition(".")[0]
    return not any(finder.find_spec(top, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))


def pack(job: Job) -> tuple[int, list[type]]:
    """The descriptor of a new file with `job` in it, and the classes that the job refers to."""
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    pickler = _Pickler(stream, protocol=5, buffer_callback=buffers.append)
    try:
        with pickler.undo:
            pickler.dump(job)
    except Exception as error:
        raise WorkerError(
            f"the source, transform or collate_fn cannot be sent to a process: {error}. Open files, locks "
            "and connections on first use, or pass mode='thread' or start_method='fork'."
        ) from error
    classes = list(pickler.classes)
    pickler.dump(classes)
    descriptor = anonymous_file()
    try:
        with open(descriptor, "wb", closefd=False) as file:
            spans = write_once(file, [stream.getbuffer(), *(buffer.raw() for buffer in buffers)])
            index = pickle.dumps(spans)
            file.write(index + len(index).to_bytes(8))
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor, classes


def unpack(descriptor: int) -> tuple[Job, list[type]]:
    try:
        data = lease(SharedBlock(descriptor, copy_on_write=True)).data
    finally:
        os.close(descriptor)
    spans = pickle.loads(data[-8 - int.from_bytes(data[-8:]) : -8])
    stream, *buffers = (data[start:stop] for start, stop in spans)
    unpickler = pickle.Unpickler(io.BytesIO(stream), buffers=buffers)
    return unpickler.load(), unpickler.load()


def all_classes() -> list[type]:
    """What a forked worker has in common with its parent."""
    found: dict[int, type] = {}
    unvisited: list[type] = [object]
    while unvisited:
        if id(cls := unvisited.pop()) not in found:
            found[id(cls)] = cls
            unvisited += type.__subclasses__(cls)
    return list(found.values())
