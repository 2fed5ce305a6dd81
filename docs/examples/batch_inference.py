"""Batch inference with a placement plan: broadcast a model, score a table in place, merge the predictions.

    python docs/examples/batch_inference.py

Two workers on this machine stand in for two hosts: each has a store of its own.
"""

import tempfile

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Nanny, Scheduler, SpecCluster

import crossdock as cd
from crossdock_dask import Plan

FEATURES = ["age", "income", "visits"]


class Model:
    """Stands for a model that is costly to build from its weights."""

    def __init__(self, weights):
        self.slopes, self.bias = weights["slopes"], weights["bias"]

    def predict(self, rows):
        return 1 / (1 + np.exp(-(rows[FEATURES].to_numpy() @ self.slopes + self.bias)))


def score(model, rows):
    return pd.Series(model.predict(rows), rows.index, name="probability")


def two_hosts(folder):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    workers = {
        name: {
            "cls": Nanny,
            "options": {"env": {"CROSSDOCK_STORE": f"{folder}/{name}"}, "nthreads": 1, **loopback},
        }
        for name in ("north", "south")
    }
    return SpecCluster(workers, {"cls": Scheduler, "options": loopback})


def main():
    with tempfile.TemporaryDirectory() as folder, two_hosts(folder) as cluster, Client(cluster):
        store = cd.connect(f"{folder}/client")
        weights = {"slopes": np.array([0.5, -1.0, 2.0]), "bias": 0.25}
        store.put(weights, name="weights")

        # Each worker writes the partitions that it makes into its own store.
        values = da.random.default_rng(0).normal(size=(20_000, 3), chunks=(2_500, 3))
        customers = dd.from_dask_array(values, columns=FEATURES)
        store.put(customers, name="customers")

        plan = Plan(store)
        table = plan.ref("customers")
        model = plan.state(Model, plan.broadcast(plan.ref("weights"), to=table))
        predictions = plan.merge(plan.call(score, model, table), at="north")
        plan.put(predictions, "predictions")
        plan.fetch(predictions)
        print(plan)
        (fetched,) = plan.run()

        np.testing.assert_allclose(fetched, Model(weights).predict(customers.compute()))
        print(f"{len(fetched):,} predictions, the same as on one machine")


if __name__ == "__main__":
    main()
