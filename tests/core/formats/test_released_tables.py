"""Released views, parts, records and Codings give what they gave: stored, saved or pickled."""

import pytest

import crossdock as cd
from support.processes import files_in
from support.released import first, tables


@pytest.mark.parametrize("matrices", ["as released", "made anew"])
def test_released_tables_give_what_they_gave(unpack, tmp_path, matrices):
    gave, store = unpack("tables-version-1"), cd.connect(tmp_path / "store")
    if matrices == "made anew":
        before = len(files_in(store.path))
        store.gc()
        assert len(files_in(store.path)) < before
    now = tables.read(tmp_path)
    assert now.keys() == gave.keys()
    for name in gave:
        assert now[name] == gave[name], name

    for entry in store.ls():
        store.delete(entry.id)
    assert files_in(store.path) == []


def test_a_coding_that_was_pickled_before_it_had_steps_loads(unpack, tmp_path):
    gave = unpack("pickles-version-1")
    coding, store = first.pickled_coding(tmp_path), cd.connect(tmp_path / "store")
    options = {"label": "kind", "missing": -1, "like": coding, "batch_size": 5}
    like = cd.tabular.samples(store.node("arrow"), cd.default_resolver_context, **options)
    assert first.given({"coding": coding, "like": like}) == {name: gave[name] for name in ("coding", "like")}
