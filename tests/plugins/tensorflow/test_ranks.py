"""A real job of two workers under MultiWorkerMirroredStrategy."""

from support.epochs import put_numbered
from support.jobs import run_on_two

JOB = """
    task = {"type": "worker", "index": RANK}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": ADDRESSES}, "task": task})
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    del os.environ["TF_CONFIG"]  # only the strategy tells from here on

    def get(name="table", framework="tensorflow", **options):
        return cd.get(name, framework=framework, label="y", stack=True, **options)

    def epoch(dataset):
        shared = strategy.experimental_distribute_dataset(dataset)
        return rows_of(strategy.experimental_local_results(step)[0] for step in shared)

    how = {"batch_size": 4, "shuffle": True}
    batches, resumed = (get(rank="auto", **how) for _ in range(2))
    first = epoch(batches)
    resumed.load_state_dict(batches.state_dict())
    leave(
        first=first,
        second=epoch(batches),
        resumed=epoch(resumed.map(lambda x, y: (x, y))),
        stream=epoch(get("stream", rank="auto", **how)),
        all_rows=epoch(get(rank=0, **how)),
        single_rows=epoch(get().batch(4)),
        numpy=rows_of(get(framework="numpy", rank="auto", **how)),
        refusals=[refusal(lambda: epoch(get(**how))), refusal(lambda: iter(get(**how)))],
    )
    strategy.reduce("sum", strategy.run(lambda: tf.constant(1.0)), None)  # neither leaves before the other
"""


def test_the_workers_of_a_strategy_see_each_row_once(store):
    put_numbered(store, 48)
    found = run_on_two(JOB)
    for refusals in found.pop("refusals"):
        assert ["rank='auto'" in said for said in refusals] == [True, True]
    for name, (one, other) in found.items():
        assert sorted(one + other) == list(range(48)), name
    assert found["numpy"] == found["first"] != found["second"] == found["resumed"]
