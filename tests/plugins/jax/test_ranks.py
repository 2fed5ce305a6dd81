"""A real job of two processes under jax.distributed."""

from support.epochs import put_numbered
from support.jobs import run_on_two

JOB = """
    import jax

    def get(framework="jax", **options):
        return cd.get("table", framework=framework, label="y", batch_size=4, shuffle=True, **options)

    jax.config.update("jax_cpu_collectives_implementation", None)  # gloo would listen beyond loopback
    batches = get(rank="auto")
    jax.distributed.initialize(ADDRESSES[0], 2, RANK, coordinator_bind_address=ADDRESSES[0])
    first, seen = rows_of(batches), rows_of(batches, 2)
    (resumed := get(rank="auto")).load_state_dict(batches.state_dict())
    leave(
        first=first,
        resumed=seen + rows_of(resumed),
        numpy=rows_of(get("numpy", rank="auto")),
        alone=rows_of(get(rank=0)) if RANK == 0 else [],
        refusals=[refusal(lambda: rows_of(get(framework))) for framework in ("jax", "numpy")],
    )
"""


def test_the_processes_of_a_job_see_each_row_once(store):
    put_numbered(store, 48)
    found = run_on_two(JOB)
    for refusals in found.pop("refusals"):
        assert ["rank='auto'" in said for said in refusals] == [True, True]
    for name, (one, other) in found.items():
        assert sorted(one + other) == list(range(48)), name
    assert found["numpy"] == found["first"] != found["resumed"]
