"""Threads read the row groups of Parquet side by side, and give what one reader would."""

import os

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crossdock as cd
import crossdock_files as files


@pytest.fixture
def path(tmp_path):
    frame = pd.DataFrame({"n": range(1000), "text": list("abcd") * 250}, index=range(5, 2005, 2))
    pq.write_table(pa.table(frame), tmp_path / "t.parquet", row_group_size=70, write_page_checksum=True)
    return tmp_path / "t.parquet"


def test_rows_labels_and_partitions_are_the_same_on_any_number_of_cores(path, monkeypatch):
    shapes = []
    for cores in (1, 3, 16):  # the last has more threads than the file has work for
        monkeypatch.setattr(pa, "cpu_count", lambda cores=cores: cores)
        stored = files.ingest(path, block_size=1000)
        pd.testing.assert_frame_equal(cd.get(stored).to_pandas(), pd.read_parquet(path))
        shapes.append(cd.Partitions(cd.connect().node(stored)).shapes)
    assert shapes[0] == shapes[1] == shapes[2]
    assert len(shapes[0]) > 10


def test_damage_in_a_late_row_group_names_the_file_and_leaves_nothing(path, store):
    data, column = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(12).column(0)
    data[column.dictionary_page_offset + 60] ^= 0xFF
    path.write_bytes(data)
    with pytest.raises(cd.ConversionError, match=r"t\.parquet.*cannot be read as Parquet"):
        files.ingest(path, name="t", block_size=1000)
    assert not store.ls()
    assert not os.listdir(f"{store.path}/retired")
