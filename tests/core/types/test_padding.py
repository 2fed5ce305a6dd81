"""What lies between the fields of records is not stored."""

import numpy as np
import pytest

import crossdock as cd

INNER = np.dtype({"names": ["a"], "formats": ["i2"], "offsets": [1], "itemsize": 7})


@pytest.mark.parametrize("rows", [3, 150_001])
@pytest.mark.parametrize(
    "choose", [np.asarray, lambda records: records[::2], lambda records: cd.view(records, rows=[2, 0])]
)
def test_a_file_has_no_byte_of_the_fields_that_were_left_out(tmp_path, rows, choose):
    dtype = np.dtype([("n", ">i4"), ("secret", "S8"), ("inner", INNER, 2)])
    records = np.frombuffer(bytearray(b"?" * dtype.itemsize * rows), dtype)[["n", "inner"]]
    records["n"], records["inner"]["a"] = np.arange(rows) % 50, 7
    cd.save(chosen := choose(records), tmp_path / "saved")
    expected, found = cd.convert(chosen), cd.load(tmp_path / "saved")
    assert b"??" not in (tmp_path / "saved").read_bytes()
    assert found.dtype == records.dtype
    assert np.array_equal(found, expected)
    assert (found["inner"]["a"] == 7).all()
    assert found["n"][:2].tolist() in ([0, 1], [0, 2], [2, 0])
