"""Worker processes share the memory of a source, whatever its layout."""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from crossdock_loader import Files, Loader
from support.processes import mapping_of, private_bytes

ONE_PROCESS = {"num_workers": 1, "mode": "process"}
SERIES = np.arange(40_000.0)


def block_size(array):
    """The size of the loader's shared block in which `array` lies, or None."""
    line = mapping_of(array.ctypes.data)
    start, stop = (int(number, 16) for number in line.split()[0].split("-"))
    return stop - start if "crossdock-loader" in line else None


def memmap(path):
    SERIES.tofile(path / "series")
    return [np.memmap(path / "series", SERIES.dtype, "r")]


LAYOUTS = {
    "windows": lambda path: [sliding_window_view(SERIES, 500)],
    "windows, backwards": lambda path: [sliding_window_view(SERIES[::-2], 500)[::3]],
    "a list of windows": lambda path: [SERIES[start : start + 20_000] for start in range(0, 20_000, 100)],
    "broadcast": lambda path: [np.broadcast_to(SERIES, (500, len(SERIES)))],
    "a column of many": lambda path: [np.tile(SERIES, (20, 1)).T.copy()[:, 3]],
    "Fortran": lambda path: [SERIES.reshape(200, 200).T],
    "times": lambda path: [SERIES.astype("i8").view("M8[s]")],
    "records, unaligned": lambda path: [SERIES.view("u1")[1:-7].view("u1,>i2,S5")],
    "memmap": memmap,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_worker_gets_an_array_as_the_memory_that_it_views(layout, tmp_path):
    arrays = layout(tmp_path)

    def described(array):
        corners = array[:: len(array) // 7].tobytes()
        return type(array), array.dtype, array.shape, array.flags.writeable or array.strides, corners

    def look(samples):
        return [described(array) for array in arrays], block_size(arrays[-1])

    with Loader([0], collate_fn=look, **ONE_PROCESS) as loader:
        ((seen, size),) = loader
    assert seen == [described(array) for array in arrays]
    assert size < 1.2 * SERIES.nbytes


def test_workers_give_the_windows_of_a_series():
    windows = sliding_window_view(SERIES, 500)
    with Loader((windows[:-1], SERIES[500:]), 3, sampler=[7, 39_499, 0], **ONE_PROCESS) as loader:
        ((x, y),) = loader
    assert (x.tolist(), y.tolist()) == (windows[[7, 39_499, 0]].tolist(), [507, 39_999, 500])


def test_a_worker_holds_no_copy_of_the_paths_and_labels_of_files(tmp_path):
    (tmp_path / "first").write_bytes(b"")

    def private(count):
        names = [f"{tmp_path}/first", *(f"{tmp_path}/{number:08}.jpg" for number in range(count))]
        files = Files(names, labels=range(1000, 1001 + count))
        with Loader(files, sampler=[0], collate_fn=lambda samples: private_bytes(), **ONE_PROCESS) as loader:
            return next(iter(loader))

    assert private(200_000) - private(1) < 200_000 * 8  # less than the list alone would take


@pytest.mark.parametrize(
    "labels",
    [
        [1, -(2**63)],
        [1, 2**63],
        [True, False],
        [0.1, -0.0],
        ["", "é\0\ud800"],
        [1, 2.0],
        [np.float32(1), np.float32(2)],
        [np.str_("a"), np.str_("bc")],
        [None, (1, 2)],
        np.array([[1, 2], [3, 4]], np.int8),
    ],
    ids=ascii,
)
def test_files_keeps_every_name_and_label_as_it_is(labels, tmp_path):
    paths = [tmp_path / "é 東", tmp_path / "not UTF-8 \udcff"]
    for path, data in zip(paths, (b"first", b"second"), strict=True):
        path.write_bytes(data)
    files = pickle.loads(pickle.dumps(Files(paths, labels=labels)))
    assert repr([*files, files[-1]]) == repr([(b"first", labels[0]), *[(b"second", labels[1])] * 2])
