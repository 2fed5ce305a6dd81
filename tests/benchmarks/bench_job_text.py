"""A whole job: tokenize three folders, pack the tokens, mix them, and read an epoch on two ranks.

The usual way is `datasets` with a DataLoader, whose cache lies in shared memory like the store. Both sides
tokenize on two processes with one tokenizer, and the ranks only read. Give the number of lines to change it.
"""

import itertools
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

SHARES = {"prose": 0.6, "code": 0.3, "sums": 0.1}
WINDOW, BATCH, RANKS = 256, 16, 2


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
        return {"ids": [np.array(each.ids, "i4") for each in self.tokenizer.encode_batch_fast(batch["text"])]}


def prepare_with_crossdock(root):
    import crossdock as cd
    import crossdock_files

    packed = []
    for folder in SHARES:
        lines = crossdock_files.ingest(root / folder, format="lines", progress=False)
        tokens = cd.map(lines, Tokenize, attach=False, workers=2)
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
        packed.append(
            lines.map(lambda rows: pack(tokenize(rows)), batched=True, num_proc=2, remove_columns=["text"])
        )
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
    print(
        f"{way}: {sum(tokens) / 1e6:.1f}M tokens, prepared in {preparing:.1f} s, read in {max(seconds):.1f} s"
    )


def main(lines):
    from huggingface_hub import hf_hub_download
    from whole_jobs import compare, whole_job

    os.environ["TOKENIZER"] = hf_hub_download("distilbert/distilgpt2", "tokenizer.json")
    os.environ |= {"TOKENIZERS_PARALLELISM": "false", "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
        write_folders(Path(root), lines)
        os.environ["HF_DATASETS_CACHE"] = cache
        ours, theirs = (whole_job(sys.executable, __file__, way, root) for way in ("crossdock", "datasets"))
    compare(f"tokenize, pack, mix and read {lines:,} lines on two ranks, over `datasets`", ours, theirs)
    print(f"| of that | | | {ours.printed.strip()}; {theirs.printed.strip()} |")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        job(*sys.argv[1:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 300_000)
