"""Four processes serving one pretrained model: how many copies of its weights they hold between them."""

import multiprocessing
import statistics
import tempfile
import time

import safetensors.torch
import torch
import transformers
from measure import duration, report, scratch_store

import crossdock as cd

MODEL, SERVERS = "distilbert/distilgpt2", 4
PROMPT = torch.arange(100, 116)[None]


def by_crossdock(model, folder):
    cd.get("model", framework="torch", into=model)


def by_saved_file(model, folder):
    cd.load(f"{folder}/model.crossdock", framework="torch", into=model, mmap=True)


def by_safetensors(model, folder):
    model.load_state_dict(
        safetensors.torch.load_file(f"{folder}/model.safetensors"), strict=False, assign=True
    )
    model.tie_weights()  # the file has a tied weight under one key only


def by_torch_mmap(model, folder):
    model.load_state_dict(torch.load(f"{folder}/model.pt", mmap=True), assign=True)
    model.tie_weights()


def by_torch(model, folder):
    model.load_state_dict(torch.load(f"{folder}/model.pt"), assign=True)
    model.tie_weights()


WAYS = {
    "`get(into=)`": by_crossdock,
    "`load(into=, mmap=True)`": by_saved_file,
    "safetensors": by_safetensors,
    "`torch.load(mmap=True)`": by_torch_mmap,
    "`torch.load`": by_torch,
}


def proportional_bytes():
    """This process's share (PSS) of private and shared memory. That of the libraries' code is left out."""
    with open("/proc/self/smaps_rollup") as rollup:
        return (
            sum(int(line.split()[1]) for line in rollup if line.startswith(("Pss_Anon", "Pss_Shmem"))) << 10
        )


@torch.no_grad()
def answer(model):
    torch.set_num_threads(1)  # the order of a sum depends on the number of threads
    return model.eval()(PROMPT).logits[0, -1].tolist()


def serve(load, config, folder, barrier, turn, results):
    try:
        # Imports and first calls are not the weights' cost.
        small = type(config)(n_layer=1, n_head=1, n_embd=8, vocab_size=config.vocab_size)
        answer(cd.get(cd.put(warm := transformers.GPT2LMHeadModel(small)), framework="torch", into=warm))
        with torch.device("meta"):
            model = transformers.GPT2LMHeadModel(config)
        barrier.wait()
        before = proportional_bytes()
        with turn:
            start = time.perf_counter()
            load(model, folder)
            taken = time.perf_counter() - start
        logits = answer(model)
        barrier.wait()  # a share is right only while all hold theirs
        results.put((proportional_bytes() - before, taken, logits))
        barrier.wait()
    except BaseException:
        barrier.abort()
        results.put(None)
        raise


def servers(load, config, folder):
    spawn = multiprocessing.get_context("spawn")
    shared = spawn.Barrier(SERVERS, timeout=300), spawn.Lock(), spawn.Queue()
    processes = [spawn.Process(target=serve, args=(load, config, folder, *shared)) for _ in range(SERVERS)]
    for process in processes:
        process.start()
    results = [shared[-1].get(timeout=600) for _ in processes]
    for process in processes:
        process.join()
    assert None not in results, "a server failed"
    return zip(*results, strict=True)


def save(folder):
    """Store the model in every way, and keep no mapping of any."""
    transformers.logging.disable_progress_bar()
    model = transformers.GPT2LMHeadModel.from_pretrained(MODEL)
    cd.put(model, name="model")
    cd.save(model, f"{folder}/model.crossdock")
    untied = {key: weight for key, weight in model.state_dict().items() if key != "lm_head.weight"}
    safetensors.torch.save_file(untied, f"{folder}/model.safetensors")
    torch.save(model.state_dict(), f"{folder}/model.pt")
    return model.config, sum(weight.nbytes for weight in model.parameters()), answer(model)


if __name__ == "__main__":
    with scratch_store(), tempfile.TemporaryDirectory(prefix="crossdock-bench-", dir="/dev/shm") as folder:
        config, weight_bytes, expected = save(folder)
        for name, load in WAYS.items():
            added, times, answers = servers(load, config, folder)
            assert all(each == expected for each in answers), f"{name} changed the model's output"
            report(
                f"copies of distilgpt2 that {SERVERS} servers hold, by {name}",
                sum(added) / weight_bytes,
                "x",
                f"{sum(added) / 1e6:.0f} MB of PSS for {weight_bytes / 1e6:.0f} MB of weights, with equal "
                f"outputs; a load takes {duration(statistics.median(times))}",
                at_most=1.2 if load in (by_crossdock, by_saved_file) else None,
            )
