"""Ray: a cluster of one node on loopback. The writer is its driver, and a reader is an actor."""

import contextlib
import os
import time
from pathlib import Path

import ray
from ray._private import internal_api

from peers.clients import Client


class Objects(Client):
    @staticmethod
    @contextlib.contextmanager
    def server(folder):
        # Even with usage statistics and the dashboard off, Ray asks the metadata addresses of three clouds
        # where it runs, unless it finds this file in the home directory. With a TPU it would ask too.
        os.environ["HOME"] = folder
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        # Ray lowers its workers' priority, which would slow its reader alone.
        os.environ.update(RAY_worker_niceness="0")
        try:
            ray.init(
                address="local",
                include_dashboard=False,
                object_store_memory=4 << 30,
                resources={"TPU": 0},
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
            )
            yield
        finally:
            ray.shutdown()

    @contextlib.contextmanager
    def reader(self):
        actor = ray.remote(num_cpus=0)(_Reader).remote(self)
        try:
            # References inside a tuple arrive as references, so the reader's own get is what is timed.
            yield lambda work, *arguments: ray.get(actor.call.remote(work, arguments))
        finally:
            ray.kill(actor)

    def put(self, value):
        return ray.put(value)

    def get(self, key):
        return ray.get(key)

    def delete(self, keys):
        # Ray frees an object some time after its last reference goes. Only then is its memory reused.
        left = _stored_objects() - len(keys)
        keys.clear()
        deadline = time.monotonic() + 30
        while _stored_objects() > left:
            if time.monotonic() > deadline:
                raise TimeoutError("Ray did not free the objects, so the next put would not find warm memory")
            time.sleep(0.005)

    def put_samples(self, x, y):
        import pyarrow as pa
        import ray.data
        from ray.data.extensions import ArrowTensorArray

        return ray.data.from_arrow(pa.table({"x": ArrowTensorArray.from_numpy(x), "y": y}))

    def epochs(self, key, size):
        # Faster than `random_shuffle`. A smaller buffer would shuffle only in part, unlike the other systems.
        options = {"batch_size": size, "local_shuffle_buffer_size": key.count()}
        return lambda: ((batch["x"], batch["y"]) for batch in key.iter_torch_batches(**options))


class _Reader:
    def __init__(self, client):
        self.client = client

    def call(self, work, arguments):
        return work(self.client, *arguments)


def _stored_objects():
    state = internal_api.get_state_from_address(ray.get_runtime_context().gcs_address)
    return internal_api.get_memory_info_reply(state).store_stats.num_local_objects
