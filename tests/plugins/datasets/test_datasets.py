import pickle
import shutil

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.processes import is_mapped, run


def again(value, **options):
    return cd.get(cd.put(value), framework="datasets", **options)


def seen(dataset):
    return type(dataset), dataset.features, dataset.split, dataset.format, repr(dataset[:])


STEPS = {
    "whole": lambda d: d,
    "range": lambda d: d.select(range(3, 7)),
    "repeats": lambda d: d.select([5, 0, 5, 11]),
    "shuffle": lambda d: d.shuffle(seed=0),
    "filter": lambda d: d.filter(lambda row: row["n"] % 5 == 0),
    "none": lambda d: d.filter(lambda row: False),
    "map": lambda d: d.shuffle(seed=1).map(lambda row: {"twice": 2 * row["n"]}, writer_batch_size=5),
    "chunks": lambda d: datasets.concatenate_datasets([d, d.select(range(4)), d]).shuffle(seed=2),
    "columns": lambda d: d.rename_column("mood", "label").remove_columns("text"),
    "views": lambda d: d.cast_column("text", datasets.Value("string_view")).select([3, 1]),
    "any split": lambda d: datasets.Dataset(d.data, split="not-a-name"),
    "format": lambda d: d.with_format("numpy", columns=["patch"], dtype="float64"),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_dataset_comes_back_as_its_user_saw_it(reviews, step):
    dataset = STEPS[step](reviews)
    for got in (again(dataset), cd.convert(dataset, framework="datasets")):
        assert seen(got) == seen(dataset)
        assert got.info == dataset.info


def test_shuffled_rows_are_gathered_in_blocks_and_not_a_chunk_each(reviews, monkeypatch):
    dataset = STEPS["chunks"](reviews)
    assert cd.get(cd.put(dataset))["n"].num_chunks == 1
    monkeypatch.setattr("crossdock_datasets._storing._BLOCK_BYTES", dataset.data.nbytes // 3)
    table = cd.get(cd.put(dataset))
    assert (table["n"].num_chunks, table["n"].to_pylist()) == (4, dataset["n"][:])


def test_a_dataset_on_disk_is_copied_into_the_store(reviews, tmp_path):
    reviews.save_to_disk(tmp_path / "saved", num_shards=2)
    dataset = datasets.load_from_disk(tmp_path / "saved").select([9, 1])
    got = again(dataset)
    assert (seen(got), got.cache_files) == (seen(dataset), [])


def test_splits_come_as_a_dataset_dict_or_one_by_one(reviews):
    splits = reviews.train_test_split(4, seed=0)
    cd.put(splits, name="splits")
    with cd.for_datasets():
        got, test = cd.get("splits"), cd.get("splits", split=datasets.Split.TEST)
        assert type(cd.convert({"a": pd.DataFrame({"n": [1]})})) is datasets.DatasetDict
        assert type(cd.convert({"a": reviews, "epoch": 1})) is type(cd.convert({})) is dict
        assert cd.convert(dict.fromkeys(range(1000), 1)) == dict.fromkeys(range(1000), 1)
    assert type(got) is datasets.DatasetDict
    assert {name: seen(part) for name, part in got.items()} == {
        name: seen(part) for name, part in splits.items()
    }
    assert seen(test) == seen(splits["test"])


def test_a_process_without_datasets_reads_the_rows(reviews):
    cd.put(datasets.DatasetDict(test=reviews.select([7, 2])), name="splits")
    code = "print(cd.get('splits', split='test')['n'].to_pylist(), 'datasets' in sys.modules)"
    assert run(code) == "[7, 2] False"


def test_the_dtype_of_a_format_may_be_a_class(reviews):
    assert again(reviews.with_format("numpy", ["n"], dtype=np.float16))[:]["n"].dtype == np.float16


def test_a_transform_is_refused(reviews):
    with pytest.raises(cd.ConversionError, match=r"\['train'\]: this Dataset has a transform"):
        cd.put(datasets.DatasetDict(train=reviews.with_transform(lambda rows: rows)))


def test_where_pickle_is_allowed_the_rows_are_stored_and_not_the_paths_of_their_files(reviews, tmp_path):
    reviews.save_to_disk(tmp_path / "rows")
    mapped = datasets.load_from_disk(tmp_path / "rows")
    cd.put(datasets.DatasetDict(train=mapped), name="rows", allow_pickle=True)
    with pytest.raises(cd.ConversionError, match="has a transform"):
        cd.put(mapped.with_transform(dict), allow_pickle=True)
    shutil.rmtree(tmp_path / "rows")
    assert cd.get("rows", framework="datasets")["train"][:] == reviews[:]
    assert cd.convert(reviews.with_transform(dict), allow_pickle=True).format["type"] == "custom"


def test_a_format_whose_library_is_missing_is_an_error(reviews, store):
    node = store.node(store.put(reviews))
    notes = store.get(node.members["datasets"].handle) | {"format": {"type": "no such library"}}
    node.members["datasets"] = cd.default_builder_context(notes)
    with pytest.raises(
        cd.ConversionError, match=r"its format 'no such library' cannot .* framework='default'"
    ):
        again(node)
    assert cd.convert(node, framework="default")["n"][3].as_py() == 3


def test_any_table_comes_as_a_dataset(store):
    frame = pd.DataFrame({"n": [2**53 + 1, 2], "town": pd.Categorical(["Oslo", None])}, [4, 9])
    rows = {"n": [2**53 + 1, 2], "town": ["Oslo", None]}
    assert again(frame)[:] == again(pa.record_batch(rows))[:] == rows
    towns = pa.DictionaryArray.from_arrays([0, None], pa.array(["Oslo"], pa.string_view()))  # as from Polars
    assert again(pa.table(rows | {"town": towns}))[:] == rows
    with pytest.raises(cd.ConversionError, match="exists 2 times"):
        again(pa.table([[1], [2]], ["a", "a"]))
    whole = store.get(store.assemble([store.stage(frame[:1]), store.stage(frame[1:])]), framework="datasets")
    assert whole[:] == pickle.loads(pickle.dumps(whole))[:] == rows
    with pytest.raises(cd.ConversionError, match="cannot hold column 'pairs'"):
        again(pa.table({"n": [1], "pairs": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))}))


@pytest.fixture
def large():
    columns = {"n": np.arange(50_000), "text": ["some text"] * 50_000, "pair": [{"a": 1}] * 50_000}
    return again(datasets.Dataset.from_dict(columns))


def address(dataset, column):
    return dataset.data.column(column).chunk(0).buffers()[-1].address


def test_it_views_the_store_and_pickles_small_after_steps_that_bring_no_data(large):
    shard = (
        large.shard(4, 3).remove_columns("n").rename_column("text", "words").flatten().with_format("numpy")
    )
    for dataset, column in ((large, "text"), (shard.select_columns("words"), "words")):
        pickled = pickle.dumps(dataset)
        twin = pickle.loads(pickled)
        assert len(pickled) < 5_000
        assert is_mapped(address(dataset, column))
        assert is_mapped(address(twin, column))
        assert twin.data.table == dataset.data.table


def test_new_data_travels_by_value(large):
    more = large.select(range(3)).add_column("more", [7, 8, 9])
    assert pickle.loads(pickle.dumps(more))[:] == more[:]


def test_workers_map_over_the_stored_rows_after_the_object_is_deleted():
    code = """
        import datasets, warnings
        from support.processes import is_mapped
        datasets.disable_progress_bars()
        warnings.filterwarnings("ignore", ".*fork")
        cd.put(datasets.Dataset.from_dict({"n": np.arange(50_000)}), name="rows")
        rows = cd.get("rows", framework="datasets").with_format("arrow")
        cd.delete("rows")
        def look(table):
            numbers = table["n"].chunk(0).to_numpy()
            return {"sum": [numbers.sum()], "shared": [is_mapped(numbers.ctypes.data)]}
        print(rows.map(look, batched=True, batch_size=None, num_proc=2, remove_columns="n").to_dict())
    """
    assert run(code) == str({"sum": [sum(range(25_000)), sum(range(25_000, 50_000))], "shared": [True, True]})


def test_each_stored_table_has_a_fingerprint_of_its_own_and_no_data_is_hashed(reviews, monkeypatch):
    monkeypatch.delattr("datasets.arrow_dataset.generate_fingerprint")
    table = reviews.data.table
    cd.put({"a": table, "b": table}, name="splits")
    first, same = (cd.get("splits", framework="datasets") for _ in range(2))
    cd.put({"a": table}, name="splits")
    others = [first["b"], cd.get("splits", framework="datasets")["a"]]
    others += [cd.convert(table, framework="datasets") for _ in range(2)]
    assert first["a"]._fingerprint == same["a"]._fingerprint
    assert len({each._fingerprint for each in (first["a"], *others)}) == 5


def test_a_view_keeps_the_features_of_its_source(reviews):
    got = cd.get(cd.view(cd.put(reviews), rows=[7, 2], columns=["patch", "mood"]), framework="datasets")
    expected = reviews.select([7, 2]).select_columns(["patch", "mood"])
    assert (got.features, got[:]) == (expected.features, expected[:])
