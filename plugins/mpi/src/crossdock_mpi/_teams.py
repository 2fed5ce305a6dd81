"""Keeping the ranks in step, so that a failure or a different call on one is an error on all."""

from __future__ import annotations

import contextlib
import functools
import itertools
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from mpi4py import MPI

import crossdock as cd
from crossdock_mpi._errors import RankFailed, RanksDisagree

T = TypeVar("T")

_BLOCKS_PER_STEP = 64


@dataclass
class Step:
    """Work that each rank does alone, and after which all compare notes."""

    alike: dict[str, Any] = field(default_factory=dict)  # what must be equal on all ranks
    offer: Any = None  # what this rank tells the others
    offers: list[Any] = field(default_factory=list)  # what each rank offered, once the step has ended
    postponed: BaseException | None = None
    verdict: BaseException | None = None  # the step has ended early, with this error on every rank

    @contextlib.contextmanager
    def postponing(self) -> Iterator[None]:
        """Keep an error until the step ends, since other ranks are waiting for this one's messages."""
        try:
            yield
        except BaseException as error:
            self.postponed = self.postponed or error


class _Failure(NamedTuple):
    summary: str
    pickled: bytes


class _Report(NamedTuple):
    depth: int
    action: str
    alike: dict[str, Any]
    offer: Any
    failure: _Failure | None


class Team:
    """The ranks of a communicator, on a duplicate of it, where no message can meet one of the caller's."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = comm.Dup()
        self.rank, self.size = comm.rank, comm.size
        self._open: list[Step] = []

    @contextlib.contextmanager
    def step(self, action: str) -> Iterator[Step]:
        """If the block raises on any rank, or the ranks' `alike` differ, leaving it raises on all.

        Every collective call starts with a step, and all steps end with the same exchange. So a rank that
        fails and leaves an outer step meets the others wherever they next end an inner one.
        """
        if self._open and self._open[-1].verdict is not None:
            raise self._open[-1].verdict
        step = Step()
        self._open.append(step)
        try:
            try:
                yield step
            except BaseException as error:
                if step.verdict is None:
                    self._settle(action, step, step.postponed or error)
                raise
            if step.verdict is not None:
                raise step.verdict
            self._settle(action, step, step.postponed)
        finally:
            self._open.pop()

    @contextlib.contextmanager
    def resources(self, action: str) -> Iterator[contextlib.ExitStack]:
        """No rank leaves the block, even with an error, until all have released what is on the stack."""
        with self.step(action), contextlib.ExitStack() as stack:
            yield stack

    def _settle(self, action: str, step: Step, error: BaseException | None) -> None:
        failure = None if error is None else _pack(error)
        mine = _Report(len(self._open) - 1, action, step.alike, step.offer, failure)
        reports: list[_Report] = self.comm.allgather(mine)
        verdict = _verdict(reports) if error is None else error
        if verdict is None:
            step.offers = [report.offer for report in reports]
            return
        for ended in self._open[min(report.depth for report in reports) :]:
            ended.verdict = verdict
        raise verdict


def communicator(comm: MPI.Intracomm | None) -> MPI.Intracomm:
    if comm is None:
        return MPI.COMM_WORLD
    if isinstance(comm, MPI.Comm) and not comm:
        raise cd.ArgumentTypeError(
            "comm= is a null communicator: it was freed, or this rank is no member of it."
        )
    if not isinstance(comm, MPI.Intracomm):
        raise cd.ArgumentTypeError(
            f"comm= takes an mpi4py intracommunicator such as MPI.COMM_WORLD, not {comm!r:.80}."
        )
    return comm


def team_of(comm: MPI.Intracomm | None) -> Team:
    """Collective at its first call for a communicator. The team is freed with it."""
    comm = communicator(comm)
    team = comm.Get_attr(_key())
    if not isinstance(team, Team):
        team = Team(comm)
        comm.Set_attr(_key(), team)
    return team


@contextlib.contextmanager
def raise_together(comm: MPI.Intracomm | None = None) -> Iterator[None]:
    """A block that all ranks enter. If it raises on one of them, it raises on all.

    It may hold this plugin's collective calls on `comm`, but no other call that waits for a rank.

    >>> import crossdock_mpi
    >>> with crossdock_mpi.raise_together():
    ...     raise ValueError("no rows on this rank")
    Traceback (most recent call last):
    ValueError: no rows on this rank...
    """
    with team_of(comm).step("the end of raise_together"):
        yield


def batches(items: Iterable[T], size: int = _BLOCKS_PER_STEP) -> Iterator[list[T]]:
    """By default, as many blocks as pass between two checks for a failure, each of which stalls all ranks."""
    rest = iter(items)
    while batch := list(itertools.islice(rest, size)):
        yield batch


@functools.cache
def _key() -> int:
    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, team: team.comm.Free())


def _pack(error: BaseException) -> _Failure:
    try:
        pickled = pickle.dumps(error)
    except Exception:
        pickled = b""
    return _Failure(_summary(error), pickled)


def _summary(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _verdict(reports: list[_Report]) -> BaseException | None:
    """The first failure, else the first disagreement."""
    for rank, report in enumerate(reports):
        if report.failure is not None:
            error: BaseException = RankFailed(report.failure.summary)
            with contextlib.suppress(Exception):
                copy = pickle.loads(report.failure.pickled)
                if _summary(copy) == report.failure.summary:  # pickle garbles some errors' arguments
                    error = copy
            if not getattr(error, "__notes__", [""])[-1].startswith("Raised on rank "):
                error.add_note(f"Raised on rank {rank}.")
            return error
    return _disagreement(reports)


def _disagreement(reports: list[_Report]) -> RanksDisagree | None:
    first = reports[0]
    for rank, report in enumerate(reports):
        if (report.action, report.depth) != (first.action, first.depth):
            inside = ", in another raise_together block" if report.action == first.action else ""
            return RanksDisagree(
                f"rank 0 reached {first.action} while rank {rank} reached {report.action}{inside}. Every "
                "rank must make the same collective calls, in the same order."
            )
        for name, value in first.alike.items():
            if report.alike.get(name, value) != value:
                return RanksDisagree(
                    f"{first.action} needs the same {name} on every rank, but rank 0 has {value!r} and "
                    f"rank {rank} has {report.alike[name]!r}."
                )
    return None
