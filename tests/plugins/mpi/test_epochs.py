"""The ranks of an MPI job share out an epoch of a table or stream, and a smaller job resumes it."""

import functools
import itertools

import pytest

import crossdock as cd
from support.epochs import put_numbered, rows_of


def batches_on(comm, name, size, **options):
    how = {"framework": "numpy", "label": "y", "batch_size": size, "shuffle": "blocks"}
    return cd.get(name, rank=comm.rank, world_size=comm.size, **how, **options)


def test_auto_finds_the_ranks_and_batches_without_a_rank_are_refused(comm):
    if comm.rank == 0:
        put_numbered(cd.connect(), 61)
    comm.barrier()
    get = functools.partial(cd.get, "table", framework="numpy", label="y", batch_size=4)
    shares = comm.allgather(rows_of(get(rank="auto", shuffle=True, remainder="uneven")))
    assert sorted(itertools.chain(*shares)) == rows_of(get(rank=0)) == list(range(61))
    for options, advice in [({}, "rank='auto'"), ({"rank": "auto"}, "remainder=")] if comm.size > 1 else ():
        with pytest.raises(ValueError, match=advice):
            rows_of(get(**options))


def test_a_program_without_mpi4py_shares_out_only_if_it_asks(store, mpiexec):
    put_numbered(store, 6)
    code = """if True:
        import os, crossdock as cd
        from support.epochs import rows_of
        how = {"framework": "numpy", "label": "y", "batch_size": 2}
        os.write(1, b"%a\\n" % [rows_of(cd.get("table", **how, rank=rank)) for rank in ("auto", None)])
    """
    done, rows = mpiexec(2, "-c", code), list(range(6))
    assert sorted(done.stdout.splitlines()) == [str([rows[rank::2], rows]) for rank in range(2)], done.stderr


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
