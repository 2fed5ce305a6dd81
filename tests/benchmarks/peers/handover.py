"""`python -m peers.handover FOLDER ROUNDS`: Ray's side of bench_weights.py, and the model that both use."""

import json
import sys
import time
import warnings
from pathlib import Path

import torch

FOLLOWERS = 3


def network():
    """256 MiB of weights."""
    return torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, bias=False) for _ in range(16)))


def empty_network():
    with torch.device("meta"):
        return network()


def change(model, step):
    with torch.no_grad():
        for weight in model.parameters():
            weight[0, 0] = weight[-1, -1] = step


def acknowledge(model, step, computes):
    """The time at which a follower has that step's weights or, if it `computes`, has read them all."""
    if computes:
        with torch.no_grad():
            model(torch.ones(2048))
    now = time.perf_counter()  # which all processes of a machine share
    assert all(weight[0, 0] == weight[-1, -1] == step for weight in model.parameters())
    return now


class _Follower:
    """It views Ray's memory, which is the quickest way."""

    def __init__(self):
        torch.set_num_threads(1)
        warnings.simplefilter("ignore")  # that the arrays are read-only
        self.model = empty_network()

    def take(self, arrays, step, computes):
        self.model.load_state_dict({key: torch.from_numpy(each) for key, each in arrays.items()}, assign=True)
        return acknowledge(self.model, step, computes)


def main(folder, rounds):
    import ray

    from peers.clients.ray import Objects

    model, times = network(), [[], []]
    with Objects.server(folder):
        followers = [ray.remote(num_cpus=0)(_Follower).remote() for _ in range(FOLLOWERS)]
        for step in range(2 * int(rounds)):
            change(model, step)
            time.sleep(0.1)  # Ray frees the earlier version, so that the put finds warm memory
            start = time.perf_counter()
            key = ray.put({name: weight.numpy() for name, weight in model.state_dict().items()})
            times[step % 2].append(
                max(ray.get([f.take.remote(key, step, step % 2) for f in followers])) - start
            )
            del key
    Path(folder, "result.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
