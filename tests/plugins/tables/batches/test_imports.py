"""A worker that gets a finished matrix, or the numbers of an Arrow table, does not pay for pandas."""

import pyarrow as pa

import crossdock as cd
from support.processes import run


def test_a_worker_imports_no_pandas():
    table = pa.table({"a": [1, 2, 3, 4], "town": list("abab"), "y": [0, 1, 0, 1]})
    cd.concat([table, table], name="parts")
    cd.put(table.to_pandas(), name="frame")
    cd.get("frame", framework="numpy", label="y")
    code = """
    cd.get("frame", framework="numpy", label="y")
    print({"pandas", "pyarrow"} & sys.modules.keys())
    cd.get("parts")
    list(cd.get("parts", framework="numpy", columns=["a", "y"], batch_size=2, sample="uniform"))
    print("pandas" in sys.modules)
    """
    assert run(code).split() == ["set()", "False"]
