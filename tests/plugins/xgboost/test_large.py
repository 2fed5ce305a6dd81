"""A large table is binned in pieces, and its bins can lie on a disk. Here a piece has 100 rows."""

import functools
import os
import tempfile

import numpy as np
import pandas as pd
import pytest
import xgboost

import crossdock as cd
from crossdock_xgboost import _resolving
from support.elsewhere import convert_elsewhere
from support.pieces import streamed
from support.processes import calls_of, run

ROWS = np.arange(950)
# Few values, so that the bins are the same however the rows are cut. A port comes only in the last piece.
BOATS = pd.DataFrame(
    {
        "length": np.where(ROWS % 11, ROWS % 17, np.nan),
        "port": np.where(ROWS > 920, "Aarhus", np.where(ROWS % 3, "Kiel", "Malmö")),
        "weight": ROWS % 2 + 1.0,
    }
).assign(sold=lambda boats: (boats.length > 8) ^ (boats.port != "Kiel"))
TRAINING = {"label": "sold", "weight": "weight", "framework": "xgboost", "quantile": True}


@pytest.fixture
def in_pieces(monkeypatch):
    def start():
        monkeypatch.setattr(_resolving, "_WHOLE_CELLS", 200)
        monkeypatch.setattr(_resolving, "_PIECE_CELLS", 200)
        return calls_of(monkeypatch, cd.tabular.Samples, "take")

    return start


def predictions(train, valid):
    booster = xgboost.train({"base_score": 0.5}, train, 5, evals=[(valid, "valid")], verbose_eval=False)
    return booster.predict(valid)


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_parts_of_a_spilled_table_train_as_they_do_whole(memory_path, tmp_path, in_pieces, on_disk):
    store = cd.connect(f"{memory_path}/small", limit="8KiB", spill=tmp_path)
    first, second = store.split(store.put(BOATS), [0.8, 0.2])
    get = functools.partial(store.get, **TRAINING)
    expected = predictions(whole := get(first), get(second, ref=whole))
    (folder := tmp_path / "bins").mkdir()
    how, taken = {"external_memory": folder} if on_disk else {}, in_pieces()
    train = get(first, **how)
    valid = get(second, ref=train, **how)
    np.testing.assert_allclose(predictions(train, valid), expected, rtol=1e-5)
    assert max(len(rows) for _, rows in taken) == 100
    assert (train.coding, train.feature_names) == (whole.coding, ["length", "port"])
    assert isinstance(train, xgboost.ExtMemQuantileDMatrix) == bool(os.listdir(folder)) == on_disk
    del train, valid
    assert os.listdir(folder) == []


def test_the_bins_of_a_kept_stream_can_lie_on_disk(tmp_path):
    streamed([BOATS[:500], BOATS[500:]])
    whole, paged = cd.get("stream", **TRAINING), cd.get("stream", external_memory=tmp_path, **TRAINING)
    assert isinstance(paged, xgboost.ExtMemQuantileDMatrix)
    np.testing.assert_allclose(predictions(paged, paged), predictions(whole, whole), rtol=1e-5)


def test_a_matrix_on_disk_still_guards_its_categories(tmp_path):
    train = cd.get(cd.put(BOATS[:500]), external_memory=tmp_path, **TRAINING)
    later = convert_elsewhere(BOATS[500:], external_memory=tmp_path, **TRAINING)
    with pytest.raises(cd.ConversionError, match="never saw: 'Aarhus'"):
        xgboost.train({}, train, 1).predict(later)
    with pytest.raises(cd.ConversionError, match="bins"):
        cd.put(train)


@pytest.mark.parametrize(
    ("column", "cause"), [("length", "'length' holds infinity"), ("weight", "from row 700, .* in row 5")]
)
def test_a_fault_in_a_later_piece_is_named(in_pieces, column, cause):
    in_pieces()
    with pytest.raises(cd.ConversionError, match=cause):
        cd.get(cd.put(BOATS.assign(**{column: np.where(ROWS == 705, np.inf, 1)})), **TRAINING)


def test_external_memory_says_what_it_needs(tmp_path):
    get = functools.partial(cd.get, **TRAINING, external_memory=tmp_path)
    for source, options, cause in [
        (cd.put(BOATS), {"quantile": False}, "Add quantile=True"),
        (cd.put(BOATS), {"external_memory": tmp_path / "absent"}, "a directory that exists"),
        (cd.put(BOATS), {"external_memory": True}, "a directory that exists"),
        (cd.put(BOATS[:0]), {}, "no rows"),
        (streamed([BOATS], limit="1MiB"), {}, "bounded stream"),
    ]:
        with pytest.raises(cd.ConversionError, match=cause):
            get(source, **options)


@pytest.mark.parametrize("name", ["pages", "données 数", "a:b", 'a#b?c"d\\e'])
def test_pages_are_private_in_a_folder_of_any_name_and_leave_nothing(tmp_path, monkeypatch, name):
    (folder := tmp_path / name).mkdir(0o755)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    whole = cd.get(table := cd.put(BOATS), **TRAINING)
    paged = cd.get(table, external_memory=folder, **TRAINING)
    np.testing.assert_allclose(predictions(paged, paged), predictions(whole, whole), rtol=1e-5)
    (inner,) = folder.iterdir()
    assert (inner.stat().st_mode & 0o777, bool(os.listdir(inner))) == (0o700, True)
    del paged
    assert os.listdir(folder) == os.listdir(scratch) == []


def test_pages_go_when_the_get_fails_and_when_the_program_ends(tmp_path):
    (folder := tmp_path / "pages").mkdir()
    with pytest.raises(cd.ConversionError, match="infinity"):
        cd.get(cd.put(BOATS.assign(length=np.inf)), external_memory=folder, **TRAINING)
    assert os.listdir(folder) == []
    cd.put(BOATS, name="boats")
    assert run(f"kept = cd.get('boats', external_memory={str(folder)!r}, **{TRAINING!r}); print(1)") == "1"
    assert os.listdir(folder) == []
