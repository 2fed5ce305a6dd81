"""map, beside datasets.map and the function alone. An argument runs one part: cheap or tokens."""

import os
import subprocess
import sys
import threading

import numpy as np
import psutil
import pyarrow as pa
from measure import MIB, duration, medians, report, scratch_store, seconds

import crossdock as cd

LINES = 60_000
BATCH = 1000


def cheap(store):
    import datasets

    datasets.disable_progress_bars()
    x = np.random.default_rng(0).random((500_000, 64), "float32")
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(x.ravel(), 64)})
    store.put(table, name="source")
    peer = datasets.Dataset(table).with_format("numpy")
    keys, out = iter(range(100)), np.ones_like(x)

    def function(batch):
        return {"y": batch["x"] * 2 + 1}

    def bare():
        """The copies that let a function change its batch and use its result again, and then a put."""
        for at in range(0, len(x), 1024):
            out[at : at + 1024] = function({"x": x[at : at + 1024].copy()})["y"]
        store.stage(out)

    plain, kept, theirs, limit = medians(
        lambda: store.map("source", function),
        lambda: store.map("source", function, name="result", key=next(keys)),
        lambda: peer.map(function, batched=True, batch_size=1024, new_fingerprint="any"),
        bare,
        rounds=3,
        after=lambda: store.delete("result", missing_ok=True),
    )
    for how, ours in (("", plain), (" with a key", kept)):
        detail = f"{duration(ours)} and {duration(theirs)}, which is {len(x) / theirs / 1e6:.2f} M rows/s"
        title = f"map of a cheap function over 500,000 x 64 floats{how}, speed over datasets.map"
        report(title, theirs / ours, "x", detail, at_least=10)
    report("the same with only the function, two copies and a put", theirs / limit, "x", duration(limit))
    for title, each, nbytes in (
        ("a vector", function, x.nbytes),
        ("one float", lambda batch: {"y": batch["x"][:, 0]}, x.nbytes / 64),
    ):
        before = used(store)
        store.map("source", each, name="result", key=next(keys))
        stored = used(store) - before
        title = f"what a map stores for {title} in each row, over its new column"
        report(title, stored / nbytes, "x", f"{stored / MIB:.1f} MiB", at_most=1.05)
        store.delete("result")


def used(store):
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(store.path) for name in names]
    return sum({status.st_ino: status.st_blocks * 512 for status in map(os.lstat, paths)}.values())


def corpus(count):
    from pydoc_data.topics import topics

    words, rng = " ".join(topics.values()).split(), np.random.default_rng(0)
    return pa.table(
        {"text": [" ".join(words[at : at + 60]) for at in rng.integers(0, len(words) - 60, count)]}
    )


class Tokenize:
    def __init__(self):
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(os.environ["TOKENIZER"])

    def __call__(self, batch):
        return {"ids": [each.ids for each in self.tokenizer.encode_batch(batch["text"])]}


def peak_of(work):
    """The seconds of `work`, and the most private memory that this process and its children add meanwhile."""

    def private():
        total = 0
        for each in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            try:
                with open(f"/proc/{each.pid}/smaps_rollup") as lines:
                    total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon"))
            except OSError:
                pass
        return total * 1024

    found, done = [private()], threading.Event()

    def watch():
        while not done.wait(0.5):
            found.append(private())

    threading.Thread(target=watch).start()
    taken = seconds(work)
    done.set()
    return taken, max(found)


def tokenize(way):
    """Run in a new process."""
    if way == "map":
        print(*peak_of(lambda: cd.map("corpus", Tokenize, batch_size=BATCH, name="ids", key=1, workers=2)))
    elif way == "datasets":
        import datasets

        datasets.disable_progress_bars()
        rows = datasets.load_from_disk(f"{cd.connect().path}.datasets")
        print(*peak_of(lambda: rows.map(Tokenize(), batched=True, batch_size=BATCH, num_proc=2)))
    else:
        texts, function = cd.get("corpus")["text"][int(way) * LINES // 2 :][: LINES // 2], Tokenize()
        batches = (texts[at : at + BATCH].to_pylist() for at in range(0, len(texts), BATCH))
        print(*peak_of(lambda: all(function({"text": batch}) for batch in batches)))


def tokens(store):
    import datasets
    from huggingface_hub import hf_hub_download

    os.environ["TOKENIZER"] = hf_hub_download("distilbert/distilgpt2", "tokenizer.json")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    datasets.disable_progress_bars()
    store.put(table := corpus(LINES), name="corpus")
    datasets.Dataset(table).save_to_disk(f"{store.path}.datasets")

    def run(*ways):
        commands = ([sys.executable, __file__, "tokenize", way] for way in ways)
        processes = [subprocess.Popen(each, stdout=subprocess.PIPE) for each in commands]
        return max([*map(float, each.communicate()[0].split())] for each in processes)

    (ours, memory), (theirs, their_memory) = run("map"), run("datasets")
    (limit, each) = run("0", "1")
    title = f"tokenizing {LINES:,} lines on two processes"
    detail = f"{duration(ours)} and {duration(limit)}; datasets.map {duration(theirs)}"
    report(f"{title}, speed over the tokenizer alone", limit / ours, "x", detail, at_least=0.9)
    detail = f"{memory / MIB:.0f} and {their_memory / MIB:.0f} MiB in all; "
    detail += f"two processes with only the tokenizer {2 * each / MIB:.0f} MiB"
    report(
        f"{title}, private memory over that of datasets.map", memory / their_memory, "x", detail, at_most=0.5
    )
    reruns(store, round(LINES * 60 / limit))


def reruns(store, count):
    """The tokenizer takes about a minute for `count` lines."""
    rows = corpus(count + count // 100)

    def run():
        return store.map("source", Tokenize, batch_size=BATCH, name="result", key=1, workers=2)

    store.put(rows[:count], name="source")
    first, same = seconds(run), seconds(run)
    store.put(rows[:count], name="source")
    again = seconds(run)
    store.append("source", rows[count:])
    for title, taken, most in (
        (f"a rerun of tokenizing {count:,} lines", same, 1),
        ("the same after its source was put anew", again, 1),
        ("the same after 1% is appended", seconds(run), 10),
    ):
        detail = f"{duration(taken)} and {duration(first)}"
        report(f"{title}, share of the first run", 100 * taken / first, "%", detail, at_most=most)


if __name__ == "__main__":
    if sys.argv[1:2] == ["tokenize"]:
        tokenize(sys.argv[2])
    else:
        for part in sys.argv[1:] or ("cheap", "tokens"):
            with scratch_store() as scratch:
                globals()[part](scratch)
