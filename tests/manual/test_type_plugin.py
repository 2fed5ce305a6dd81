"""The tutorial's plugin for xarray uses the seams that tables use. Each step is a process of its own."""

import json

import pytest

from support.processes import run

VERB = '''
def first_axis(store, name, *, upper=False):
    """The name of its first dimension."""
    found = store.get(name).dims[0]
    return found.upper() if upper else found
'''
ARRAY = """
    import xarray
    def days(start, stop, dims=("day", "place")):
        values = np.arange(start * 3, stop * 3, dtype="f4").reshape(-1, 3)
        return xarray.DataArray(values, {dims[0]: np.arange(start, stop)}, dims, "rain", {"unit": "mm"})
"""


@pytest.fixture
def there(tmp_path):
    (tmp_path / "axes.py").write_text(VERB)
    (info := tmp_path / "axes-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: axes\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[crossdock]\naxes = axes\n[crossdock.verbs]\nfirst_axis = axes:first_axis\n"
    )

    def run_there(code):
        return run(code, env={"PYTHONPATH": str(tmp_path)})

    run_there(ARRAY + "    cd.put(days(0, 10), name='rain')")
    return run_there


def test_it_shows_its_shape_and_comes_back_whole(there):
    shown = there("from crossdock._tools.cli.main import main; main(['ls', '--json'])")
    assert [each["shape"] for each in json.loads(shown)["objects"]] == [[10, 3]]
    code = "    print(cd.get('rain').identical(days(0, 10)), cd.connect().verify())"
    assert there(ARRAY + code) == "True []"


def test_it_is_split_and_batched_and_comes_as_a_torch_tensor(there):
    code = """
    import torch
    whole = cd.get("rain", framework="torch")
    assert type(whole) is torch.Tensor and whole.tolist() == np.arange(30).reshape(10, 3).tolist()
    train, valid = cd.split("rain", [8, 2], time=np.arange(10), names=["train", None])
    print([each.source for each in cd.ls("train")], cd.get(valid)[:, 0].tolist())
    for source in (train, "rain"):
        print([batch[:, 0].tolist() for batch in cd.get(source, framework="torch", batch_size=6)])
    """
    assert there(code).splitlines() == [
        "['rain'] [24.0, 27.0]",
        "[[0.0, 3.0, 6.0, 9.0, 12.0, 15.0], [18.0, 21.0]]",
        "[[0.0, 3.0, 6.0, 9.0, 12.0, 15.0], [18.0, 21.0, 24.0, 27.0]]",
    ]


def test_its_partitions_and_chunks_are_joined_and_must_fit(there):
    code = """
    store = cd.connect()
    store.assemble(["rain", store.stage(days(10, 12))], name="all")
    assert cd.get("all").identical(days(0, 12))
    assert [len(batch) for batch in cd.get("all", framework="numpy", batch_size=7)] == [7, 5]
    assert cd.get(cd.view("all", rows=[11, 0]))[:, 0].tolist() == [33, 0]
    with store.stream("live") as writer:
        writer.write(days(0, 2))
        writer.write(days(2, 3))
        for wrong in (days(3, 4, ("hour", "place")), days(3, 4).astype("f8")):
            try:
                writer.write(wrong)
            except cd.ConversionError as error:
                print(error)
    assert [chunk.day.values.tolist() for chunk in cd.get("live")] == [[0, 1], [2]]
    assert [len(batch) for batch in cd.get("live", framework="numpy", batch_size=3)] == [3]
    """
    other_axis, other_type = there(ARRAY + code).splitlines()
    assert "it is a DataArray over ('hour', 'place'), not a DataArray over ('day', 'place')" in other_axis
    assert "its type is float64, not float32" in other_type


def test_its_verb_is_a_function_and_a_method(there):
    code = """
    import inspect, pickle
    store, verb = cd.connect(), cd.first_axis
    print(verb("rain"), store.first_axis("rain", upper=True), inspect.signature(verb))
    assert pickle.loads(pickle.dumps(cd.first_axis)) is cd.first_axis
    assert "first_axis" in dir(cd) and "first_axis" in dir(cd.connect())
    """
    assert there(code) == "day DAY (name, *, upper=False)"
