"""`python -m peers.actors SCALE`: Ray's side of bench_job_actors.py, and the game and model of both sides."""

import contextlib
import sys
import tempfile
import time
import warnings

import numpy as np
import torch

ACTORS, SEEN, MOVES, GAMES, BATCH = 3, 128, 8, 100, 256
EPISODES, ROUNDS, BUFFER = 100, 150, 200_000  # an episode is ten steps of each game, and a round two batches


def network():
    torch.set_num_threads(1)
    layers = [torch.nn.Linear(*sizes) for sizes in [(SEEN, 768), (768, 768), (768, MOVES)]]
    return torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])


class Work:
    """Playing and training, with a count of their CPU time. A move wins if it names the largest number."""

    def __init__(self, seed):
        self.net, self.random, self.seconds = network(), np.random.default_rng(seed), 0.0
        self.optimizer = None

    @contextlib.contextmanager
    def _counted(self):
        start = time.thread_time()
        yield
        self.seconds += time.thread_time() - start

    def play(self):
        with self._counted(), torch.no_grad():
            seen = self.random.standard_normal((11, GAMES, SEEN), "float32")
            best = np.concatenate([self.net(torch.from_numpy(each)).argmax(1) for each in seen[:-1]])
            move = np.where(
                self.random.random(len(best)) < 0.5, best, self.random.integers(MOVES, size=len(best))
            )
            before, after = seen[:-1].reshape(-1, SEEN), seen[1:].reshape(-1, SEEN)
            won = (move == before[:, :MOVES].argmax(1)).astype("float32")
            return {"seen": before, "move": move, "won": won, "next": after}

    def train(self, batch):
        self.optimizer = self.optimizer or torch.optim.Adam(self.net.parameters(), 1e-3)
        with self._counted():
            with torch.no_grad():
                target = batch["won"] + 0.5 * self.net(batch["next"]).amax(1)
            self.optimizer.zero_grad()
            (
                self.net(batch["seen"]).gather(1, batch["move"][:, None])[:, 0] - target
            ).square().mean().backward()
            self.optimizer.step()

    def report(self, others):
        """Prints the model's CPU time in all processes, and the share of games that the policy wins."""
        seen = torch.randn(2000, SEEN)
        wins = (self.net(seen).argmax(1) == seen[:, :MOVES].argmax(1)).float().mean()
        print(self.seconds + sum(others), float(wins))


class _Exchange:
    """A ring of steps, and a reference to the newest weights."""

    def __init__(self):
        self.columns, self.count, self.newest, self.random = {}, 0, None, np.random.default_rng(0)

    def add(self, steps):
        rows = (self.count + np.arange(len(steps["won"]))) % BUFFER
        for name, values in steps.items():
            if name not in self.columns:
                self.columns[name] = np.empty((BUFFER, *values.shape[1:]), values.dtype)
            self.columns[name][rows] = values
        self.count += len(rows)
        return self.newest

    def publish(self, newest):
        """Returns the next two batches, so that a round takes one call."""
        self.newest = newest
        draws = [self.random.integers(min(self.count, BUFFER), size=BATCH) for _ in range(2)]
        return [{name: column[rows] for name, column in self.columns.items()} for rows in draws]


def _act(exchange, newest, seed, episodes):
    import ray

    warnings.simplefilter("ignore")  # that Ray's arrays are read-only
    work, loaded = Work(seed), None
    for _ in range(episodes):
        if newest != loaded:
            weights = {key: torch.from_numpy(each) for key, each in ray.get(newest[0]).items()}
            work.net.load_state_dict(weights, assign=True)
            loaded = newest
        newest = ray.get(exchange.add.remote(work.play()))
    return work.seconds


def main(scale):
    import ray

    from peers.clients.ray import Objects

    def weights():  # in a list, so that it travels as a reference
        return [ray.put({key: each.numpy() for key, each in work.net.state_dict().items()})]

    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(prefix="crossdock-bench-") as folder, Objects.server(folder):
        work, remote = Work(ACTORS), ray.remote(num_cpus=0)
        exchange, first = remote(_Exchange).remote(), weights()
        exchange.add.remote(work.play())
        batches = ray.get(exchange.publish.remote(first))
        actors = [remote(_act).remote(exchange, first, seed, int(EPISODES * scale)) for seed in range(ACTORS)]
        for _ in range(int(ROUNDS * scale)):
            for batch in batches:
                work.train({name: torch.from_numpy(values) for name, values in batch.items()})
            batches = ray.get(exchange.publish.remote(weights()))
        work.report(ray.get(actors))


if __name__ == "__main__":
    main(float(sys.argv[1]))
