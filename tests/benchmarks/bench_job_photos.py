"""A whole job: embed a folder of photos once, then train torch and XGBoost on the embeddings.

The usual way is `datasets`, whose cache lies in shared memory like the store. Each side is one process. The
image model is a small convolutional net with random weights, since a pretrained one would leave time for few
photos. crossdock runs with only the photos' paths in the store, as `datasets` has them, and with their bytes.
`datasets` runs as its manual shows, and with a pool of threads that decode, which `Compose.stack` has too.

The floor is a job that only decodes the files on all cores, and gives the models blank input. Give the number
of photos to change it.
"""

import contextlib
import functools
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

CLASSES, SIDE, WIDTH = 4, 112, 384
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
EMBED_BATCH, TRAIN_BATCH, EPOCHS, ROUNDS = 64, 128, 20, 10


def write_photos(root, count):
    """JPEG files of 500 x 375 pixels, like ImageNet's. A class is a tint, which chance often hides."""
    from PIL import Image

    grain = np.random.default_rng(0).integers(0, 24, (375 + 64, 500, 3), "u1")
    tints = 12 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])

    def write(number):
        random, kind = np.random.default_rng(number), number % CLASSES
        patches = random.normal(110 + tints[kind] + random.normal(0, 8, 3), 25, (9, 12, 3))
        smooth = Image.fromarray(patches.clip(0, 230).astype("u1")).resize((500, 375), Image.BILINEAR)
        pixels = np.asarray(smooth) + grain[number % 64 :][:375]
        Image.fromarray(pixels).save(root / f"class{kind}" / f"{number:07}.jpg", quality=85)

    for kind in range(CLASSES):
        (root / f"class{kind}").mkdir()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(count)))


class Models:
    """The work that is the same on both sides, with the seconds that it takes."""

    def __init__(self):
        import torch

        torch.manual_seed(0)
        self.seconds, nn = 0.0, torch.nn
        self._encoder = nn.Sequential(
            *(nn.Conv2d(3, 32, 4, 4), nn.ReLU(), nn.Conv2d(32, 64, 3, 2), nn.ReLU()),
            *(nn.Conv2d(64, WIDTH, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        )
        self._head = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, CLASSES))

    @contextlib.contextmanager
    def _timed(self):
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    def embed(self, images):
        import torch

        with self._timed(), torch.inference_mode():
            return {"embedding": self._encoder(torch.from_numpy(images)).numpy()}

    def train_torch(self, epochs, held_out):
        import torch

        with self._timed():
            optimizer = torch.optim.Adam(self._head.parameters(), 0.003)
        for epoch in epochs:
            for x, y in epoch:
                with self._timed():
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(self._head(x), y).backward()
                    optimizer.step()
        x, y = held_out
        with self._timed():
            return (self._head.eval()(x).argmax(1) == y).float().mean().item()

    def train_xgboost(self, fit, held_out):
        import xgboost

        how = {"objective": "multi:softmax", "num_class": CLASSES, "max_depth": 3, "max_bin": 64}
        with self._timed():
            return float((xgboost.train(how, fit, ROUNDS).predict(held_out) == held_out.get_label()).mean())


def with_crossdock(root, models, column):
    import crossdock as cd
    import crossdock_files
    from crossdock_loader import transforms as T

    steps = [T.Decode(), T.ToRgb(), T.Resize(SIDE), T.CenterCrop(SIDE)]
    pixels = T.Compose([*steps, T.ToFloat(), T.Normalize(MEAN, STD), T.ToChw()])

    def embed(batch):
        files = batch["bytes"] if column == "bytes" else (Path(path).read_bytes() for path in batch["path"])
        return models.embed(pixels.stack(files))

    photos = crossdock_files.ingest(root, format="files", columns=[column, "folder"], progress=False)
    embedded = cd.map(photos, embed, columns=[column], batch_size=EMBED_BATCH, name="embedded", key=1)
    train, valid = cd.split(embedded, [0.75, 0.25], stratify="folder")
    how = {"features": ["embedding"], "label": "folder"}
    with cd.for_torch():
        batches = cd.get(train, batch_size=TRAIN_BATCH, shuffle=True, **how)
        of_torch = models.train_torch([batches] * EPOCHS, cd.get(valid, **how)[:])
    with cd.for_xgboost():
        of_xgboost = models.train_xgboost(cd.get(train, **how), cd.get(valid, **how))
    return of_torch, of_xgboost, cd.get(embedded, framework="numpy", **how)[0]


def with_datasets(root, models, threads):
    import datasets
    import torch
    import xgboost
    from PIL import Image

    mean, scale = np.float32(MEAN)[:, None, None] * 255, 1 / (np.float32(STD)[:, None, None] * 255)

    def pixels(image):
        image = image if image.mode == "RGB" else image.convert("RGB")
        width, height = (side * SIDE // min(image.size) for side in image.size)
        left, top = round((width - SIDE) / 2), round((height - SIDE) / 2)
        image = image.resize((width, height), Image.BILINEAR).crop((left, top, left + SIDE, top + SIDE))
        return (np.asarray(image).transpose(2, 0, 1).astype("f4", order="C") - mean) * scale

    def embed(images):
        if not threads:
            return models.embed(np.stack([pixels(each) for each in images]))
        with ThreadPoolExecutor(threads) as pool:
            return models.embed(np.stack([*pool.map(lambda each: pixels(Image.open(each["path"])), images)]))

    datasets.disable_progress_bars()
    photos = datasets.load_dataset("imagefolder", data_dir=root, split="train")
    if threads:
        photos = photos.cast_column("image", datasets.Image(decode=False))
    vector = datasets.List(datasets.Value("float32"), length=WIDTH)
    embedded = photos.map(
        embed,
        input_columns="image",
        remove_columns="image",
        batched=True,
        batch_size=EMBED_BATCH,
        features=datasets.Features(label=photos.features["label"], embedding=vector),
        new_fingerprint="embedded",
    )
    parts = embedded.train_test_split(0.25, stratify_by_column="label", seed=0).with_format("numpy")
    # Embeddings fit in memory, where tensors give batches far sooner than a DataLoader of the dataset does.
    train, valid = ((rows["embedding"], rows["label"]) for rows in (parts["train"][:], parts["test"][:]))
    x, y = map(torch.from_numpy, train)
    epochs = (((x[at], y[at]) for at in torch.randperm(len(x)).split(TRAIN_BATCH)) for _ in range(EPOCHS))
    of_torch = models.train_torch(epochs, map(torch.from_numpy, valid))
    of_xgboost = models.train_xgboost(xgboost.DMatrix(*train), xgboost.DMatrix(*valid))
    return of_torch, of_xgboost, embedded.with_format("numpy")[:]["embedding"]


def with_nothing(root, models):
    import cv2
    import torch

    paths = list(map(str, Path(root).rglob("*.jpg")))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        assert all(pool.map(lambda path: cv2.imread(path).size, paths))
    x = models.embed(np.ones((EMBED_BATCH, 3, SIDE, SIDE), "f4"))["embedding"]
    batch = torch.tensor(x), torch.zeros(len(x), dtype=torch.int64)
    of_torch = models.train_torch([[batch]], batch)
    import xgboost

    return of_torch, models.train_xgboost(*[xgboost.DMatrix(x, batch[1].numpy())] * 2), x


WAYS = {
    "nothing": with_nothing,
    "path": functools.partial(with_crossdock, column="path"),
    "bytes": functools.partial(with_crossdock, column="bytes"),
    "`datasets`": functools.partial(with_datasets, threads=0),
    "`datasets` with threads": functools.partial(with_datasets, threads=os.cpu_count()),
}


def job(way, root):
    models = Models()
    *right, embeddings = WAYS[way](root, models)
    some = embeddings[:: max(1, len(embeddings) // 50)].tolist()
    print(json.dumps({"model": models.seconds, "right": right, "rows": len(embeddings), "some": some}))


def main(count):
    from measure import MIB, report
    from whole_jobs import compare, whole_job

    with tempfile.TemporaryDirectory() as root:
        write_photos(Path(root), count)
        size = sum(file.stat().st_size for file in Path(root).rglob("*.jpg"))
        costs = {}
        for way in WAYS:
            with tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
                os.environ |= {"HF_DATASETS_CACHE": cache, "HF_HUB_OFFLINE": "1"}
                costs[way] = whole_job(sys.executable, __file__, way, root)
    results = {way: json.loads(cost.printed) for way, cost in costs.items()}
    outside = {way: cost.seconds - results[way]["model"] for way, cost in costs.items()}
    job = f"embed {count:,} photos ({size / MIB:,.0f} MiB) and train twice"
    for way, peer in (("path", "`datasets`"), ("bytes", "`datasets`"), ("path", "`datasets` with threads")):
        work, ours, theirs = f"{job}, by `{way}` over {peer}", results[way], results[peer]
        compare(work, costs[way], costs[peer])
        right = " and ".join("{:.1%}, {:.1%}".format(*result["right"]) for result in (ours, theirs))
        detail = f"{outside[way]:.1f} and {outside[peer]:.1f} s; torch and XGBoost get right {right}"
        report(f"{work}: time outside the models", outside[way] / outside[peer], "x", detail, at_most=0.33)
        # The two resize a little differently, and each draws its own split.
        assert ours["rows"] == theirs["rows"] == count
        np.testing.assert_allclose(ours["some"], theirs["some"], atol=0.002)
        np.testing.assert_allclose(ours["right"], theirs["right"], atol=4 / count**0.5)
    work, bare, usual = f"{job}, the floor over `datasets`", costs["nothing"], costs["`datasets`"]
    detail = f"{outside['nothing']:.1f} s to import the frameworks and decode"
    report(f"{work}: time outside the models", outside["nothing"] / outside["`datasets`"], "x", detail)
    detail = f"{bare.peak_bytes / MIB:.0f} MiB for the frameworks and models, with no data"
    report(f"{work}: memory", bare.peak_bytes / usual.peak_bytes, "x", detail)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        job(*sys.argv[1:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 4_000)
