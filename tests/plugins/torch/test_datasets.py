import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    default_collate,
    random_split,
)

import crossdock as cd
from support import numbered
from support.numbered import FRAME, ROWS, epoch
from support.processes import bytes_in, files_in, is_mapped

# Python 3.12 warns of any fork in a process with threads, and torch has some.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")

X, Y = torch.tensor(numbered.X), torch.tensor(numbered.Y)


@pytest.mark.parametrize("table", [FRAME, pa.table(FRAME), pa.record_batch(FRAME)], ids=type)
def test_a_table_with_a_label_is_a_tensor_dataset(get, table):
    dataset, plain = get(table, label="y"), TensorDataset(X, Y)
    assert isinstance(dataset, TensorDataset)
    assert len(dataset) == ROWS
    assert_close(dataset.tensors, plain.tensors)
    for index in (3, -1, np.int64(2), torch.tensor(4), slice(1, 9, 2), [5, 1], Y > 47):
        assert_close(dataset[index], plain[index])
    assert len(list(dataset)) == ROWS
    assert dataset.coding.features == ["a", "text"]


def test_without_a_label_numbers_are_not_copied_and_text_is_lists(get):
    dataset = get(pd.concat([FRAME] * 1000))
    assert is_mapped(dataset.tensors["a"].data_ptr())
    assert dataset[1] == {"a": 0.5, "text": "t01", "y": 1}
    batch = next(iter(DataLoader(dataset, batch_size=2)))
    assert (type(batch), batch["text"], batch["a"].dtype) == (dict, ["t00", "t01"], torch.float64)


@pytest.mark.parametrize(
    "options", [{"label": "y"}, {"label": "y", "weight": "a"}, {}, {"label": "y", "stack": False}]
)
def test_a_gathered_batch_is_what_torch_would_collate(get, options, monkeypatch):
    dataset = get(FRAME, **options)
    expected = default_collate([dataset[at] for at in range(8)])
    gathers = []
    take = cd.tabular.Samples.take
    monkeypatch.setattr(
        cd.tabular.Samples, "take", lambda self, rows: gathers.append(rows) or take(self, rows)
    )
    monkeypatch.setattr(torch, "stack", None)
    assert repr(next(iter(DataLoader(dataset, batch_size=8)))) == repr(expected)
    assert gathers == [list(range(8))]


def test_shuffle_split_and_concat(get):
    dataset = get(FRAME, label="y")
    shuffled = epoch(DataLoader(dataset, batch_size=8, shuffle=True))
    assert sorted(shuffled) == Y.tolist() != shuffled
    for part in random_split(dataset, [0.8, 0.2]):
        assert epoch(DataLoader(part, batch_size=8)) == part.indices
    assert epoch(DataLoader(ConcatDataset([dataset, dataset]), batch_size=8)) == Y.tolist() * 2


def sorting(batch):
    batch.sort(key=lambda sample: -sample[1])
    return default_collate(batch)


def replacing_the_first(batch):
    batch[0] = batch[1]
    return default_collate(batch)


def scaling_in_place(batch):
    batch[0][0].mul_(0).add_(9)
    return default_collate(batch)


@pytest.mark.parametrize(
    "collate_fn",
    [
        sorting,
        replacing_the_first,
        scaling_in_place,
        lambda batch: [torch.stack(field) for field in zip(*batch, strict=True)],
        lambda batch: default_collate([sample for sample in batch if sample[1] % 2 == 0]),
        lambda batch: default_collate([batch[0], batch[2]]),
        lambda batch: default_collate(batch[1:] + batch[:1]),
        lambda batch: default_collate(batch + batch),
        lambda batch: pickle.loads(pickle.dumps(batch)),
    ],
)
def test_a_custom_collate_fn_sees_a_list_of_samples(get, collate_fn):
    ours, plain = (
        next(iter(DataLoader(dataset, batch_size=4, collate_fn=collate_fn)))
        for dataset in (get(FRAME, label="y"), TensorDataset(X.clone(), Y))
    )
    assert_close(ours, plain)


def test_a_collate_fn_may_edit_the_first_sample_alone(get):
    def edit(batch):
        batch[0]["text"] = "edited"
        return default_collate(batch)

    assert next(iter(DataLoader(get(FRAME), batch_size=2, collate_fn=edit)))["text"] == ["edited", "t01"]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers(get, start):
    workers = {"num_workers": 2, "multiprocessing_context": start}
    assert (
        sorted(epoch(DataLoader(get(FRAME, label="y"), batch_size=8, shuffle=True, **workers))) == Y.tolist()
    )


@pytest.mark.parametrize("options", [{"label": "y"}, {}, {"label": "y", "batch_size": 4, "shuffle": True}])
def test_a_dataset_pickles_as_a_handle(get, options):
    dataset = get(pd.concat([FRAME] * 1000), **options)
    assert len(dataset.tensors) > 1
    assert len(pickle.dumps(dataset)) < 2000
    assert repr(next(iter(pickle.loads(pickle.dumps(dataset))))) == repr(next(iter(dataset)))


def test_a_running_loader_keeps_the_version_that_it_started_with(store):
    store.put(FRAME, name="train")
    dataset = store.get("train", framework="torch", exclude="text")
    loader = DataLoader(dataset, batch_size=8, num_workers=1, multiprocessing_context="spawn")
    assert len(list(loader)) == 7
    new = store.put(FRAME[:1], name="train")
    store.gc()
    assert torch.cat([batch["y"] for batch in loader]).tolist() == Y.tolist()
    del dataset, loader
    assert [file for file in files_in(store.path) if not file.startswith("names")] == [f"objects/{new}"]
    assert bytes_in(store.path) == store.ls()[0].nbytes


def test_whole_batches_are_shuffled_anew_each_epoch(get):
    dataset = get(FRAME, label="y", batch_size=8, shuffle=True, seed=1)
    first, second = epoch(dataset), epoch(dataset)
    assert (len(dataset), sorted(first), sorted(second)) == (7, Y.tolist(), Y.tolist())
    assert first != second
    assert epoch(get(FRAME, label="y", batch_size=8, shuffle=True, seed=1)) == first
    assert len(epoch(get(FRAME, label="y", batch_size=8, drop_last=True))) == 48


def test_without_a_seed_the_shuffle_follows_torch(get):
    orders = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        orders.append(epoch(get(FRAME, label="y", batch_size=8, shuffle=True)))
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_share_out_whole_batches(get, persistent):
    dataset = get(FRAME, label="y", batch_size=8, shuffle=True)
    loader = DataLoader(dataset, batch_size=None, num_workers=2, persistent_workers=persistent)
    first, second = epoch(loader), epoch(loader)
    assert sorted(first) == sorted(second) == Y.tolist()
    assert first != second


def test_set_epoch_gives_one_order_with_and_without_workers(get):
    dataset = get(FRAME, label="y", batch_size=8, shuffle=True)
    dataset.set_epoch(3)
    assert epoch(DataLoader(dataset, batch_size=None, num_workers=2)) == epoch(dataset)


def test_each_table_in_a_tuple_gets_the_options(get):
    train, valid, extra = get((FRAME, FRAME[:5], np.ones(2)), label="y")
    assert (len(train), len(pickle.loads(pickle.dumps(valid))), extra.tolist()) == (ROWS, 5, [1, 1])


class Reusing(Dataset):
    """Returns the same buffer for every sample."""

    def __init__(self):
        self.buffer = torch.zeros(2, dtype=torch.bfloat16)

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return {"x": self.buffer.fill_(index), "rest": (index, index / 2, f"n{index}")}


class Doubling(TensorDataset):
    def __getitem__(self, index):
        return tuple(2 * tensor[index] for tensor in self.tensors)


class Counting(IterableDataset):
    def __iter__(self):
        return iter(torch.arange(3))


class Counted(Counting):
    def __len__(self):
        return 3


def test_datasets_can_be_put(store, get):
    assert_close(get(TensorDataset(X, Y)).tensors, (X, Y))
    assert_close(get(get(FRAME, label="y")).tensors, (X, Y))
    assert_close(get(Subset(TensorDataset(X, Y), [4, 2])).tensors, (X[[4, 2]], Y[[4, 2]]))
    assert_close(get(Doubling(X, Y)).tensors, (2 * X, 2 * Y))
    assert epoch(get(TensorDataset(X, Y), batch_size=7)) == Y.tolist()
    assert [batch.tolist() for batch in DataLoader(get(Counted()), batch_size=2)] == [[0, 1], [2]]
    np.testing.assert_array_equal(store.get(store.put(TensorDataset(X, Y)))[0], X.numpy())
    got = get(Reusing()).tensors
    assert (got["x"].dtype, got["x"][:, 0].tolist()) == (torch.bfloat16, [0, 1, 2])
    assert_close(got["rest"][:2], (torch.arange(3), torch.tensor([0, 0.5, 1], dtype=torch.float64)))
    assert got["rest"][2] == ["n0", "n1", "n2"]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (Counting(), "no __len__"),
        (
            Subset([(torch.ones(2),), (torch.ones(3),)], [0, 1]),
            r"sample\[0\] is float32 .*\(2,\).*\(3,\) at index 1",
        ),
        (Subset([{"a": 1}, {"a": 0.5}], [0, 1]), r"sample\['a'\] is of type int .* of type float at index 1"),
        (Subset([(None,)], [0]), r"sample\[0\] is of type NoneType"),
        (Subset([], []), "no samples"),
    ],
)
def test_a_dataset_that_cannot_be_stored_says_why(store, dataset, message):
    with pytest.raises(cd.ConversionError, match=message):
        store.put(dataset)


def test_a_checkpoint_does_not_lose_the_position_of_its_batches(store):
    batches = store.get(store.put(torch.arange(8)), framework="torch", batch_size=2)
    assert store.get(store.put(batches)).tolist() == list(range(8))
    for go_on in (next, list):
        go_on(iter(batches))
        with pytest.raises(cd.ConversionError, match=r"batches.*lose their position.*state_dict"):
            store.put({"model": torch.nn.Linear(1, 1), "batches": batches})


def test_a_misspelt_option_lists_those_that_exist(get):
    with pytest.raises(TypeError, match=r"unknown option 'lable'.*Did you mean 'label'"):
        get(FRAME, lable="y")
    with pytest.raises(TypeError, match=r"unknown option 'label'.*batch_size, device, .*seed, shuffle"):
        get(TensorDataset(X), label="y")


def test_a_tuple_is_not_taken_for_several_rows(get):
    with pytest.raises(IndexError, match="with a list"):
        get(FRAME, label="y")[0, 1]


def test_several_texts_in_a_row_are_collated_as_torch_would(get):
    with cd.for_torch() as (builders, _):
        dataset = get(cd.tabular.build_dataset((np.array([["a", "b", "c"], ["d", "e", "f"]]),), builders))
    assert next(iter(DataLoader(dataset, batch_size=2))) == default_collate([dataset[0], dataset[1]])


def test_a_dtype_that_torch_lacks_names_its_column(get):
    with pytest.raises(cd.ConversionError, match=r"sample\['wide'\], torch has no dtype for float128"):
        get(pd.DataFrame({"wide": np.ones(2, np.longdouble)}))
