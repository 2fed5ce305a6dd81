"""The ranks of an MPI job share out an epoch of a table or stream, and a smaller job resumes it."""

import itertools

import pytest

import crossdock as cd
from support.epochs import put_numbered, rows_of


def batches_on(comm, name, size, **options):
    how = {"framework": "numpy", "label": "y", "batch_size": size, "shuffle": "blocks"}
    return cd.get(name, rank=comm.rank, world_size=comm.size, **how, **options)


@pytest.mark.parametrize("name", ["table", "stream"])
def test_ranks_keep_in_step_and_fewer_go_on(comm, name):
    if comm.rank == 0:
        put_numbered(cd.connect(), 61)
    comm.barrier()
    batches = batches_on(comm, name, 4)
    # With a batch more or fewer on one rank, this would hang.
    first = [row for batch in batches for share in comm.allgather(rows_of([batch])) for row in share]
    assert (sorted(set(first)), len(first)) == (list(range(61)), 61 + -61 % comm.size)
    seen = rows_of(batches, 3)
    state = comm.bcast(batches.state_dict(), comm.size - 1)
    fewer = comm.Split(goes_on := comm.rank < max(comm.size - 1, 1))
    if goes_on:
        resumed = batches_on(fewer, name, 5, remainder="uneven")
        resumed.load_state_dict(state)
        seen += rows_of(resumed)
    fewer.Free()
    assert sorted(itertools.chain(*comm.allgather(seen))) == list(range(61))
