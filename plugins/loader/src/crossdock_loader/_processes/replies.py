"""A batch or an error on its way to the parent. Arrays stay in shared memory: only their places travel."""

from __future__ import annotations

import contextlib
import io
import pickle
import traceback
from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any, NamedTuple, cast

import cloudpickle
import numpy as np
from tblib import pickling_support

from crossdock_loader._buffers import LARGE, Allocate, Array, allocate_new
from crossdock_loader._errors import WorkerError

Locate = Callable[[Array], tuple[int, int] | None]


class Place(NamedTuple):
    block: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out the classes that the parent has, and with `arrays`, the arrays.

    A class from a notebook that came back by value would overwrite the methods of the original.
    """

    def __init__(self, file: io.BytesIO, classes: Mapping[int, int], arrays: list[Array] | None) -> None:
        super().__init__(file, protocol=5)
        self._classes, self._arrays = classes, arrays

    def persistent_id(self, value: Any) -> tuple[bool, int] | None:
        if (
            type(value) is np.ndarray
            and self._arrays is not None
            and value.nbytes
            and not value.dtype.hasobject
        ):
            self._arrays.append(value)
            return True, len(self._arrays) - 1
        at = self._classes.get(id(value))
        return None if at is None else (False, at)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseException):
            return _reduce_error(value)
        if isinstance(value, TracebackType):
            return pickling_support.pickle_traceback(value)
        return super().reducer_override(value)


def _reduce_error(error: BaseException) -> Any:
    """Python's own way, where that gives the same error. tblib's skips __init__, which some classes need."""
    with contextlib.suppress(Exception):
        make, arguments, *state = cast(tuple[Any, ...], error.__reduce__())
        if str(make(*arguments)) == str(error):
            chain = error.__cause__, error.__traceback__, error.__context__, error.__suppress_context__
            notes = getattr(error, "__notes__", None)
            return pickling_support.unpickle_exception, (make, arguments, *chain, notes), *state
    return pickling_support.pickle_exception(error)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: Any, classes: Sequence[type], arrays: Sequence[Array]) -> None:
        super().__init__(io.BytesIO(data))
        self._classes, self._arrays = classes, arrays

    def persistent_load(self, reference: tuple[bool, int]) -> Any:
        is_array, at = reference
        return self._arrays[at] if is_array else self._classes[at]


def _dumps(value: Any, classes: Mapping[int, int], arrays: list[Array] | None = None) -> bytes:
    file = io.BytesIO()
    _Pickler(file, classes, arrays).dump(value)
    return file.getvalue()


class Batch(NamedTuple):
    outline: bytes | None  # None: it would fill the socket, and is the last of the arrays
    places: list[Place]

    @classmethod
    def of(cls, batch: Any, classes: Mapping[int, int], allocate: Allocate, locate: Locate) -> Batch:
        arrays: list[Array] = []
        try:
            outline = _dumps(batch, classes, arrays)
        except Exception as error:
            raise WorkerError(f"the batch cannot be sent from its process: {error}.") from error
        if len(outline) >= LARGE // 4:
            arrays.append(np.frombuffer(outline, np.uint8))
        private = [at for at, array in enumerate(arrays) if locate(array) is None]  # as from a collate_fn
        copies = allocate([(arrays[at].shape, arrays[at].dtype) for at in private])
        for at, copy in zip(private, copies, strict=True):
            copy[...] = arrays[at]
            arrays[at] = copy
        places = [Place(*found, array.shape, array.dtype) for array in arrays if (found := locate(array))]
        return cls(outline if len(outline) < LARGE // 4 else None, places)

    def open(self, blocks: Mapping[int, Array], classes: Sequence[type], copy: bool) -> Any:
        arrays: list[Array] = [
            np.ndarray(at.shape, at.dtype, blocks[at.block], at.offset) for at in self.places
        ]
        outline = arrays.pop() if self.outline is None else self.outline
        if copy:
            shared, arrays = arrays, allocate_new([(array.shape, array.dtype) for array in arrays])
            for private, array in zip(arrays, shared, strict=True):
                private[...] = array
        return _Unpickler(outline, classes, arrays).load()


class Error(NamedTuple):
    whole: bytes | None
    outline: bytes | None  # its class, message, notes and traceback, for when its attributes do not pickle
    text: str

    @classmethod
    def of(cls, error: BaseException, classes: Mapping[int, int]) -> Error:
        whole = outline = None
        with contextlib.suppress(Exception):
            whole = _dumps(error, classes)
        with contextlib.suppress(Exception):
            notes = getattr(error, "__notes__", [])
            outline = _dumps((type(error), str(error), notes, error.__traceback__), classes)
        return cls(whole, outline, "".join(traceback.format_exception(error)))

    def open(self, classes: Sequence[type]) -> BaseException:
        with contextlib.suppress(Exception):
            whole: BaseException = _Unpickler(self.whole, classes, []).load()
            if _prints(whole, ""):
                return whole
        with contextlib.suppress(Exception):
            cls, message, notes, frames = _Unpickler(self.outline, classes, []).load()
            error: BaseException = cls.__new__(cls)
            error.args = (message,)
            if not _prints(error, message):  # its __str__ needs the attributes that were lost
                namespace = {"__str__": lambda _: message, "__module__": cls.__module__}
                error = cls.__new__(type(cls.__name__, (cls,), namespace))
            error.__notes__ = notes
            return error.with_traceback(frames)
        return WorkerError(f"a worker raised an error that cannot be sent from its process:\n{self.text}")


def _prints(error: BaseException, message: str) -> bool:
    try:
        return message in str(error)
    except Exception:
        return False
