"""What Spark, Hive and Hugging Face put into Parquet and its kin."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

import crossdock as cd
import crossdock_files as files
from support.processes import run

USUAL, FOREVER, NEVER = datetime(2021, 3, 4, 5, 6, 7, 890123), datetime(9999, 12, 31), datetime(1, 1, 1)
NANOSECONDS = pa.array([1_000_000_001], pa.timestamp("ns"))
VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)


def as_int96(path, **columns):
    pyarrow.parquet.write_table(
        pa.table(columns), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    return path


@pytest.mark.parametrize("moment", [FOREVER, NEVER, datetime(2262, 4, 12)])
@pytest.mark.parametrize(
    "wrap", [lambda t: t, lambda t: [t], lambda t: {"to": t}], ids=["flat", "list", "struct"]
)
def test_int96_keeps_its_year_in_whichever_file(tmp_path, load, moment, wrap):
    as_int96(tmp_path / "1.parquet", t=[wrap(USUAL), None])
    as_int96(tmp_path / "2.parquet", t=[wrap(moment)])
    assert load(tmp_path)["t"].to_pylist() == [wrap(USUAL), None, wrap(moment)]


def test_int96_keeps_its_nanoseconds(tmp_path):
    path = as_int96(tmp_path / "t.parquet", fine=NANOSECONDS, far=[FOREVER])
    with pytest.raises(cd.ConversionError, match="'fine' has times to the nanosecond, and 'far'"):
        files.read(path)
    assert files.read(path, columns=["fine"])["fine"].chunk(0).equals(NANOSECONDS)
    assert files.read(path, columns=["far"])["far"].to_pylist() == [FOREVER]


@pytest.mark.parametrize("moment", [FOREVER, NEVER])
def test_orc_never_gives_another_year(tmp_path, moment):
    before = pa.array([[("k", USUAL)]], pa.map_(pa.string(), pa.timestamp("us")))
    table = pa.table({"before": before, "far": [[moment]], "after": [USUAL]})
    pyarrow.orc.write_table(table, path := tmp_path / "t.orc")
    with pytest.raises(cd.ConversionError, match="column 'far' has times outside the years 1678 to 2262"):
        files.read(path)
    assert files.read(path, columns=["before", "after"])["after"].to_pylist() == [USUAL]


def dense(*values):
    return {"type": 1, "values": values}


def sparse(size, entries):
    return {"type": 0, "size": size, "indices": list(entries), "values": list(entries.values())}


def vectors(path, *rows):
    files.write(pa.table({"x": pa.array(rows, VECTOR), "y": range(len(rows))}), path)
    return path


@pytest.mark.parametrize("format", ["parquet", "orc", "arrow"])
@pytest.mark.parametrize("block_size", [None, 48])
def test_vectors_are_lists_of_numbers(tmp_path, load, format, block_size):
    rows = [sparse(3, {1: 5}), dense(1, 2, 3), None, sparse(3, {}), sparse(3, {0: 7, 2: 8})]
    path = vectors(tmp_path / f"t.{format}", *rows)
    expected = [[0, 5, 0], [1, 2, 3], None, [0, 0, 0], [7, 0, 8]]
    assert load(path, block_size=block_size).to_pydict() == {"x": expected, "y": [0, 1, 2, 3, 4]}
    assert load(path, columns=["y"]).column_names == ["y"]
    assert load(path, unpack=False)["x"].type == VECTOR


def test_vectors_are_features(tmp_path):
    table = files.read(vectors(tmp_path / "t.parquet", dense(1, 2), sparse(2, {1: 5})))
    assert len(cd.tabular.coding(table, label="y").feature_names) == 2


def test_long_sparse_vectors_are_filled_only_on_request(tmp_path):
    path = vectors(tmp_path / "1.parquet", sparse(262_144, {9: 1}))
    assert files.read(path)["x"].type == VECTOR
    assert np.flatnonzero(files.read(path, unpack=True)["x"][0].values).tolist() == [9]
    with pytest.raises(cd.ConversionError, match="unlike its first rows"):
        files.read([vectors(tmp_path / "0.parquet", dense(1)), path])


@pytest.mark.parametrize(
    "row", [sparse(2, {2: 1}), sparse(2, {-1: 1}), sparse(None, {}), sparse(2, {0: 1}) | {"values": [1, 2]}]
)
def test_a_vector_never_spills_into_its_neighbour(tmp_path, row):
    with pytest.raises(cd.ConversionError, match="indices do not fit"):
        files.read(vectors(tmp_path / "t.parquet", dense(1, 2), row, dense(3, 4)))


def test_arrays_of_hugging_face_are_the_same_whatever_is_imported(tmp_path):
    code = """
        import datasets, pyarrow as pa, crossdock_files as files
        datasets.disable_progress_bars()
        os.chdir(sys.argv[1])
        image = datasets.Array2D((2, 2), "float32")
        features = datasets.Features({"image": image, "inner": {"image": image}})
        row = [[1, 2], [3, 4]]
        made = datasets.Dataset.from_dict({"image": [row], "inner": [{"image": row}]}, features)
        made.to_parquet("t.parquet")
        made.save_to_disk("saved")
        grid = pa.list_(pa.list_(pa.float32()))
        for path in ("t.parquet", "saved/*.arrow"):
            assert files.read(path).schema.types == [grid, pa.struct({'image': grid})]
            assert len(cd.tabular.coding(cd.get(files.ingest(path)), features=["image"]).feature_names) == 4
    """
    run(code, tmp_path, env={"HF_HUB_OFFLINE": "1"})
    tables = [files.read(tmp_path / path) for path in ("t.parquet", "saved/*.arrow")]
    for table in tables:
        assert table.to_pylist() == [{"image": [[1, 2], [3, 4]], "inner": {"image": [[1, 2], [3, 4]]}}]
        assert not table.schema.field("image").metadata
