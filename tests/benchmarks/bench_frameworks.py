"""What a get costs as JAX, Polars, a Hugging Face Dataset and an estimator, beside each one's own way."""

import datasets
import jax
import numpy as np
import polars as pl
import pyarrow as pa
import skops.io
from measure import MIB, duration, medians, private_bytes, report, scratch_store
from sklearn.neighbors import KNeighborsClassifier

SIZE = 256 * MIB


def compare(what, ours, theirs, rival):
    times = medians(ours, theirs, rounds=3)
    report(f"{what}, over the speed of {rival}", times[1] / times[0], "x", " and ".join(map(duration, times)))


def share_copied(what, get, nbytes):
    get()  # the first loads the plugin
    before = private_bytes()
    held = get()
    added = max(private_bytes() - before, 0)
    report(
        f"private memory of {what}, over its size",
        added / nbytes,
        "x",
        f"{added / MIB:.1f} MiB",
        at_most=0.05,
    )
    del held


def main(store):
    rng = np.random.default_rng(0)
    matrix = rng.random((SIZE // 128, 32), np.float32)
    store.put(matrix, name="matrix")
    share_copied(
        "a get as `jax.Array`", lambda: store.get("matrix", framework="jax").block_until_ready(), SIZE
    )
    compare(
        "a get of 256 MiB as `jax.Array`",
        lambda: store.get("matrix", framework="jax").block_until_ready(),
        lambda: jax.numpy.asarray(store.get("matrix")).block_until_ready(),
        "`jnp.asarray` on a plain get",
    )

    frame = pl.DataFrame(matrix).with_columns(text=pl.format("row number {}", pl.int_range(len(matrix))))
    store.put(frame, name="frame")
    nbytes = store.get("frame").nbytes
    share_copied("a get as a Polars frame", lambda: store.get("frame", framework="polars"), nbytes)
    share_copied("a get as a Dataset", lambda: store.get("frame", framework="datasets"), nbytes)
    compare(
        "a get as a Dataset",
        lambda: store.get("frame", framework="datasets"),
        lambda: datasets.Dataset(store.get("frame")),
        "`Dataset(table)` on a plain get",
    )

    shuffled = datasets.Dataset(pa.table(frame[:20_000, -4:]), fingerprint="rows").shuffle(seed=0)
    compare(
        "a put of 20,000 shuffled rows of a Dataset",
        lambda: store.put(shuffled, name="rows"),
        lambda: store.put(shuffled.with_format("arrow")[:].combine_chunks(), name="rows"),
        'a put of its `with_format("arrow")[:]`',
    )

    model = KNeighborsClassifier(algorithm="brute").fit(matrix, np.arange(len(matrix)) % 2)
    store.put(model, name="model")
    archive = skops.io.dumps(model)
    share_copied("a get of nearest neighbours", lambda: store.get("model"), SIZE)
    compare(
        "a get of nearest neighbours", lambda: store.get("model"), lambda: skops.io.loads(archive), "skops"
    )


if __name__ == "__main__":
    with scratch_store() as scratch:
        main(scratch)
