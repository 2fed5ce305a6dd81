"""A whole job: tokenize three folders, pack the tokens, mix them, and read an epoch on two ranks.

The usual way is `datasets` with a DataLoader, whose cache lies in shared memory like the store. Both sides
tokenize on two processes with one tokenizer, which times itself, and the ranks only read. The floor is a job
that starts the two ranks, imports torch in them, and has no data. Give the number of lines to change it.
"""

import itertools
import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

SHARES = {"prose": 0.6, "code": 0.3, "sums": 0.1}
WINDOW, BATCH, RANKS, WORKERS = 256, 16, 2, 2


def write_folders(root, lines):
    """Words of Python's own help, drawn at random. The folders are equally large."""
    random, words = np.random.default_rng(0), np.array(" ".join(topics.values()).split(), object)
    for folder, file in itertools.product(SHARES, range(4)):
        (root / folder).mkdir(exist_ok=True)
        drawn = random.choice(words, (lines // 12, 40))
        (root / folder / f"{file}.txt").write_text("\n".join(map(" ".join, drawn)), "utf-8")


class Tokenize:
    def __init__(self):
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(os.environ["TOKENIZER"])

    def __call__(self, batch):
        began = time.perf_counter()
        ids = [np.array(each.ids, "i4") for each in self.tokenizer.encode_batch_fast(batch["text"])]
        with open(os.environ["TOKENIZER_SECONDS"], "a") as log:
            print(time.perf_counter() - began, file=log)
        return {"ids": ids}


def prepare_with_crossdock(root):
    import crossdock as cd
    import crossdock_files

    packed = []
    for folder in SHARES:
        lines = crossdock_files.ingest(root / folder, format="lines", progress=False)
        tokens = cd.map(lines, Tokenize, attach=False, workers=WORKERS)
        cd.delete(lines)
        packed.append(cd.view(tokens, flatten="ids", window=WINDOW))
    cd.concat(packed, name="corpus")


def read_with_crossdock(rank, _):
    import crossdock as cd

    how = {"sample": [*SHARES.values()], "rank": rank, "world_size": RANKS, "dtype": "int64"}
    return cd.get("corpus", framework="torch", batch_size=BATCH, **how)


def pack(batch):
    tokens = np.concatenate(batch["ids"])
    return {"ids": tokens[: len(tokens) - len(tokens) % WINDOW].reshape(-1, WINDOW)}


def prepare_with_datasets(root):
    import datasets

    datasets.disable_progress_bars()
    packed, tokenize = [], Tokenize()
    for folder in SHARES:
        lines = datasets.Dataset.from_text(f"{root / folder}/*.txt")
        # One map for both steps, which saves storing the tokens twice.
        how = {"batched": True, "num_proc": WORKERS, "remove_columns": ["text"]}
        packed.append(lines.map(lambda rows: pack(tokenize(rows)), **how))
    mixed = datasets.interleave_datasets(
        [each.shuffle(seed=0) for each in packed], [*SHARES.values()], 0, stopping_strategy="all_exhausted"
    )
    return mixed.select(range(sum(map(len, packed))))


def read_with_datasets(rank, mixed):
    import torch
    from datasets.distributed import split_dataset_by_node

    rows = split_dataset_by_node(mixed, rank, RANKS).with_format("torch")
    batches = torch.utils.data.BatchSampler(range(len(rows)), BATCH, drop_last=False)
    return (batch["ids"] for batch in torch.utils.data.DataLoader(rows, batch_size=None, sampler=batches))


def prepare_with_nothing(root):
    pass


def read_with_nothing(rank, _):
    return ()


def as_rank(way, rank, prepared):
    import torch

    began, tokens = time.perf_counter(), 0
    for batch in globals()[f"read_with_{way}"](rank, prepared):
        assert (batch.dtype, batch.shape[1]) == (torch.int64, WINDOW)
        tokens += batch.numel()
    return tokens, time.perf_counter() - began


def job(way, root):
    began = time.perf_counter()
    prepared = globals()[f"prepare_with_{way}"](Path(root))
    preparing = time.perf_counter() - began
    with multiprocessing.get_context("spawn").Pool(RANKS) as pool:
        tokens, seconds = zip(
            *pool.starmap(as_rank, [(way, rank, prepared) for rank in range(RANKS)], 1), strict=True
        )
    print(json.dumps({"tokens": sum(tokens), "preparing": preparing, "reading": max(seconds)}))


def main(lines):
    from huggingface_hub import hf_hub_download
    from measure import MIB, report
    from whole_jobs import compare, whole_job

    os.environ["TOKENIZER"] = hf_hub_download("distilbert/distilgpt2", "tokenizer.json")
    os.environ |= {"TOKENIZERS_PARALLELISM": "false", "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
        write_folders(Path(root), lines)
        os.environ["HF_DATASETS_CACHE"] = cache
        costs, outside = {}, {}
        for way in ("nothing", "crossdock", "datasets"):
            log = Path(root, f"{way}.seconds")
            log.touch()
            os.environ["TOKENIZER_SECONDS"] = str(log)
            costs[way] = whole_job(sys.executable, __file__, way, root)
            outside[way] = costs[way].seconds - sum(map(float, log.read_text().split())) / WORKERS
    work = f"tokenize, pack, mix and read {lines:,} lines on two ranks, over `datasets`"
    compare(work, costs["crossdock"], costs["datasets"])
    ours, theirs = (json.loads(costs[way].printed) for way in ("crossdock", "datasets"))
    assert abs(ours["tokens"] / theirs["tokens"] - 1) < 0.01  # `pack` drops the end of each batch
    steps = "; ".join(
        f"{step} {ours[step]:.1f} and {theirs[step]:.1f} s" for step in ("preparing", "reading")
    )
    detail = f"{outside['crossdock']:.1f} and {outside['datasets']:.1f} s; {steps}"
    report(
        f"{work}: time outside the tokenizer",
        outside["crossdock"] / outside["datasets"],
        "x",
        detail,
        at_most=0.33,
    )
    detail = f"{outside['nothing']:.1f} s to start the ranks and import torch"
    report(f"{work}: the floor of that time", outside["nothing"] / outside["datasets"], "x", detail)
    bare, data = costs["nothing"].peak_bytes, 4 * ours["tokens"]
    detail = f"{bare / MIB:.0f} MiB for ranks with torch and no data, and {data / MIB:.0f} MiB of tokens"
    report(f"{work}: the floor of memory", (bare + data) / costs["datasets"].peak_bytes, "x", detail)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        job(*sys.argv[1:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 300_000)
