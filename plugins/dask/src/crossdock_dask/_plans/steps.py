"""What the tasks of a plan do. Objects stay in the stores, and only Parcels carry data between them."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd
from crossdock_dask._hosts import Host, host_of
from crossdock_dask._leases import Held, Lease
from crossdock_dask._plans.instructions import failure
from crossdock_dask._plans.parcels import Parcel
from crossdock_dask._scheduling import Pin


@dataclass(frozen=True, repr=False)
class Step(Pin):
    lease: Lease
    host: Host
    instruction: str
    part: int | None
    action: Callable[..., Any]

    def __repr__(self) -> str:
        return self.instruction


def perform(step: Step, *inputs: Any) -> Any:
    try:
        if host_of(step.lease.origin.own_store()) != step.host:
            raise cd.ObjectNotFound("that host has lost its workers.")
        return step.action(step.lease, *inputs)
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # their variables would hold the objects
        part = "" if step.part is None else f" for partition {step.part}"
        named, cause = failure(step.instruction, error, f"{part} on {step.host}"), _portable(error)
    raise named from cause  # out here, where the error is not also its context


def _portable(error: Exception) -> Exception | None:
    """Dask would replace the whole error if its cause did not survive the journey."""
    link: BaseException | None = error
    try:
        for _ in range(100):
            if link is not None:
                cloudpickle.loads(cloudpickle.dumps(link))
                link = link.__cause__ or link.__context__
    except Exception:
        return None
    return error


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Call:
    """A function and its arguments. Each None among them stands for the next input of the task."""

    function: Callable[..., Any]
    arguments: tuple[Constant | State | None, ...]
    framework: str

    def __call__(self, lease: Lease, *inputs: Held) -> Held:
        return lease.stage(self.result(lease, iter(inputs)))

    def result(self, lease: Lease, inputs: Iterator[Held]) -> Any:
        values = []
        for argument in self.arguments:
            if argument is None:
                values.append(lease.value(next(inputs).handle(), self.framework))
            else:
                values.append(argument.get(lease, inputs) if isinstance(argument, State) else argument.value)
        return self.function(*values)


@dataclass(frozen=True)
class State:
    instruction: str
    build: Call
    inputs: int

    def get(self, lease: Lease, inputs: Iterator[Held]) -> Any:
        own = [next(inputs) for _ in range(self.inputs)]
        try:
            return lease.once((self.instruction, _worker()), lambda: self.build.result(lease, iter(own)))
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            named, cause = failure(self.instruction, error), _portable(error)
        raise named from cause


def _worker() -> str | None:
    """Several may share a process."""
    try:
        return str(distributed.get_worker().address)
    except ValueError:
        return None


def send(lease: Lease, held: Held) -> Parcel:
    return Parcel.of(held.handle())


def receive(lease: Lease, parcel: Parcel) -> Held:
    return lease.stage(parcel.node())


def cut(lease: Lease, held: Held, *, part: int, parts: int, axis: int) -> Held:
    value = lease.value(held.handle())
    is_table = isinstance(value, pd.DataFrame | pd.Series | pa.Table | pa.RecordBatch)
    if not is_table and not isinstance(value, np.ndarray):
        raise cd.ConversionError(f"only tensors and tables can be split, not a {type(value).__name__}.")
    if axis >= (1 if is_table else value.ndim):
        what = "a table is split by rows alone" if is_table else f"its shape is {value.shape}"
        raise cd.ConversionError(f"it cannot be split along axis {axis}: {what}.")
    length = value.shape[axis]
    span = slice(length * part // parts, length * (part + 1) // parts)
    return lease.stage(
        getattr(value, "iloc", value)[span] if is_table else value[(*[slice(None)] * axis, span)]
    )


def join(lease: Lease, *parts: Held, grid: tuple[int, ...]) -> Held:
    described = [describe(lease, part, keep=False) for part in parts]
    whole = cd.Partitions.build([partition for partition, _ in described], lease.origin.own_store(), grid)
    return lease.stage(lease.value(whole))


def combine(lease: Lease, *parts: Held, function: Callable[[list[Any]], Any]) -> Held:
    return lease.stage(function([lease.value(part.handle()) for part in parts]))


def describe(lease: Lease, held: Held, *, keep: bool = True) -> tuple[cd.Partition, cd.Handle | None]:
    """With `keep`, the lease holds the partition. Otherwise the Handle that is returned does."""
    store, handle = lease.origin.own_store(), held.handle()
    if handle != store.handle(handle.id):  # a partition is an object of its own, and this is a part of one
        handle = store.stage(handle)
    if keep:
        lease.keep(handle)
    return cd.Partition.of(handle), None if keep else handle


def retain(lease: Lease, held: Held) -> Held:
    lease.keep(held.handle())
    return held
