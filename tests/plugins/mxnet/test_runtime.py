"""What would hang or abort the interpreter, and so runs in a process of its own."""

import numpy as np
import pandas as pd
import pytest

from support.processes import run, run_as_on_windows

# The product is still being computed when its input, the only holder of a mapping, is dropped.
PENDING = """
    import faulthandler
    faulthandler.dump_traceback_later(60, exit=True)
    cd.use("mxnet")
    from mxnet import gluon, nd

    def start_work():
        square = cd.get("square")
        return nd.dot(square, square)
"""


@pytest.fixture(autouse=True)
def square(store):
    store.put(np.ones((700, 700), "f4"), name="square")


def test_exit_with_work_pending_and_arrays_alive():
    code = """
    import json
    json.kept = nd.kept = cycle = [cd.get("square")[1]]
    cycle.append(cycle)
    print(start_work().shape)
    """
    assert run(PENDING + code) == "(700, 700)"


def test_fork_with_work_pending():
    code = """
    for _ in range(20):
        product = start_work()
        if not (child := os.fork()):
            os._exit(int(product.asnumpy()[0, 0]) % 256)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run(PENDING + code).split() == [str(700 % 256)] * 20


def test_a_data_loader_with_worker_processes(store):
    store.put(pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50)}), name="table")
    code = """
    import warnings
    warnings.filterwarnings("ignore", "Please import `csr_matrix`", DeprecationWarning, "mxnet")
    product = start_work()
    loader = gluon.data.DataLoader(cd.get("table", label="y"), 8, shuffle=True, num_workers=2)
    cd.delete("table")
    for _ in range(2):
        rows = [row for x, y in loader for row in zip(x.asnumpy()[:, 0], y.asnumpy())]
        print(sorted(rows) == [(at, at) for at in range(50)])
    """
    assert run(PENDING + code).split() == ["True", "True"]


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("np.__version__ = '2.1.0'", "with numpy 2.1.0. Give it an environment of its own"),
        ("sys.version_info = (3, 12, 0)", "MXNet needs Python 3.11 and numpy 1.23"),
        ("", "its framework 'mxnet' is not"),
    ],
)
def test_where_mxnet_cannot_be_imported_the_error_says_what_to_install(setup, message):
    code = f"""
        sys.modules["mxnet"] = None
        {setup}
        try:
            cd.use("mxnet")
        except cd.PluginError as error:
            print(error)
    """
    printed = run(code)
    assert message in printed
    assert "[mxnet]" in printed.partition("pip install")[2]


def test_convert_needs_no_fork_as_on_windows():
    code = "print(cd.convert(np.ones((2, 3), 'f4'), framework='mxnet').size)"
    assert run_as_on_windows("mxnet", code) == "6"
