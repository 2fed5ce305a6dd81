"""Under numpy, a view of a tensor lies in the store wherever it does with no framework."""

import numpy as np
import pytest

import crossdock as cd
from support.processes import is_mapped
from support.spreading import spread


def test_overlapping_windows_view_the_store_and_are_read_only(store):
    store.put(np.arange(50_000), name="tokens")
    windows = cd.get(cd.view("tokens", window=256, step=1), framework="numpy")
    assert (windows.shape, windows[7, :2].tolist()) == ((49_745, 256), [7, 8])
    assert is_mapped(windows.ctypes.data)
    assert np.shares_memory(windows[0], windows[1])
    with pytest.raises(ValueError, match="read-only"):
        windows[1, 0] = -1
    apart = cd.get(cd.view("tokens", window=256), framework="numpy")
    apart[0, 0] = -1
    assert store.get("tokens")[0] == 0


def test_each_host_still_gets_its_own_windows(tmp_path):
    _, hosts = spread(tmp_path, np.split(np.arange(6), [3]), [0, 1])
    got = [host.get(host.view("whole", window=2, step=1), framework="numpy", local=True) for host in hosts]
    assert [each.tolist() for each in got] == [[[0, 1], [1, 2]], [[3, 4], [4, 5]]]
