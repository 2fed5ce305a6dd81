"""No model sees its answer, or learns from held-out rows, unless the user has said so."""

import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.pieces import assembled

VISITS = pd.DataFrame(
    {"shop": list("acacbd"), "load": [0.0, 1, 2, 3, 1000, 2000], "day": range(6), "paid": list("nynyzn")}
)


def get(source, **options):
    return cd.get(source, framework="numpy", **options)


def convert(table, **options):
    return cd.convert(table, framework="numpy", **options)


@pytest.mark.parametrize("step", [{"scale": True}, {"missing": "median"}, {"rare": 2}], ids=str)
@pytest.mark.parametrize("is_stored", [True, False])
def test_like_the_source_of_a_split_learns_nothing_from_its_held_out_rows(step, is_stored):
    source = cd.put(VISITS, name="visits") if is_stored else VISITS
    train, valid = cd.split(source, [4, 2], time="day")
    for part in (train, valid, cd.view(train, rows=[0]), cd.split(train, [2, 2])[0]):
        with pytest.raises(cd.ConversionError, match=r"holds out.*like= the training part"):
            get(part, label="paid", like=source, **step)
    assert get(valid, label="paid", like=source)[1].tolist() == [2, 0]  # codes alone tell a model nothing


def test_like_the_training_part_of_another_fold_is_refused():
    (train, valid), (other, _), _ = cd.folds(VISITS, 3)
    assert len(get(valid, label="paid", like=train, scale=True)[0]) == 2
    with pytest.raises(cd.ConversionError, match="holds out"):
        get(valid, label="paid", like=other, scale=True)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    ("options", "code"),
    [({"unknown": "other"}, 2), ({"rare": 1}, 2), ({"unknown": "missing", "missing": -1}, -1)],
    ids=str,
)
def test_a_value_that_only_held_out_rows_have_is_unknown(as_kind, dtype, options, code):
    train, valid = cd.split(as_kind(VISITS.astype({"shop": dtype})), [4, 2], time="day")
    coding = cd.tabular.coding(train, label="paid", features=["shop"], **options)
    assert (coding.categories, coding.classes, coding.rare) == ({"shop": ["a", "c"]}, ["n", "y", "z"], {})
    assert get(valid, label="paid", like=coding)[0].tolist() == [[code], [code]]
    with pytest.raises(cd.ConversionError, match=r"holds out.*like=coding"):
        get(valid, label="paid", features=["shop"], **options)


def test_a_value_that_only_another_member_has_is_unknown():
    cd.put({"train": VISITS[:4], "test": VISITS[4:]}, name="visits")
    coding = get("visits", split="train", label="paid", unknown="other", batch_size=2).coding
    assert coding.categories == {"shop": ["a", "c"]}


@pytest.mark.parametrize(
    "options", [{"features": ["load", "day"]}, {"inputs": {"a": ["load"], "b": ["day"]}}], ids=str
)
def test_the_label_is_no_feature(options):
    with pytest.raises(cd.ConversionError, match=r"the label 'day' is among the features.*exclude="):
        convert(VISITS, label="day", **options)


def test_the_label_may_be_the_whole_input_or_a_column_of_a_dict_that_was_asked_for():
    both = ["load", "day"]
    x, y = convert(VISITS, label=both, features=both)
    assert x.tolist() == y.tolist()
    assert convert(VISITS, label="day", data="day")[0].tolist() == list(range(6))
    assert list(convert(VISITS, label="day", features=both, stack=False)[0]) == both
    assert convert(VISITS, label="day", features=both, exclude="day")[0].shape == (6, 1)


def test_a_column_named_label_is_in_a_matrix_only_if_it_is_named():
    table = pd.DataFrame({"noise": [0.5, 1.5], "label": [0, 1], "y": [1, 0]})
    for options in ({"stack": True}, {"label": "y"}):
        with pytest.raises(cd.ConversionError, match=r"label='label'.*features="):
            convert(table, **options)
    assert list(convert(table)) == ["noise", "label", "y"]
    assert convert(table, label="y", features=["noise", "label"])[0].tolist() == [[0.5, 0], [1.5, 1]]


def test_a_saved_index_is_a_feature_only_if_it_is_named():
    table = pd.DataFrame({"width": [0.5, 0.75], "ripe": [0, 1]}, index=[7, 3])
    once = pd.read_csv(io.StringIO(table.to_csv()))
    twice = pd.read_csv(io.StringIO(once.to_csv()))
    stripped = pa.Table.from_pandas(table, preserve_index=True).replace_schema_metadata(None)
    for saved in (once, twice, stripped):
        assert convert(saved, label="ripe")[0].tolist() == [[0.5], [0.75]]
    assert convert(once, label="ripe", features="Unnamed: 0")[0].tolist() == [[7], [3]]


def photos(rows):
    return pd.DataFrame(
        {"path": [f"cat/{at}.jpg" for at in range(rows)], "size": 1.0, "y": np.arange(rows) % 2}
    )


@pytest.mark.parametrize(
    "source",
    [
        lambda: cd.put(photos(100)),
        lambda: cd.put(pd.concat([photos(100), photos(50).assign(path=None)])),
        lambda: assembled([photos(100)[:50], photos(100)[50:]]),
        lambda: cd.split(photos(100), [0.5, 0.5])[0],
    ],
    ids=["table", "with nulls", "partitions", "part"],
)
def test_text_that_never_repeats_is_a_feature_only_if_it_is_named(source):
    table = source()
    with pytest.raises(cd.ConversionError, match=r"'path' holds text that never repeats.*exclude="):
        get(table, label="y", missing=-1)
    assert get(table, label="y", missing=-1, features=["path", "size"])[0].shape[1] == 2
    assert get(table, label="y", missing=-1, stack=False)[0]["path"].dtype == object


def test_text_of_few_rows_or_that_repeats_is_coded():
    assert cd.tabular.coding(photos(99), label="y").cardinalities == {"path": 99}
    assert cd.tabular.coding(pd.concat([photos(200), photos(1)]), label="y").cardinalities == {"path": 200}


def test_a_coding_holds_only_the_number_of_its_rare_values(tmp_path):
    mails = pd.DataFrame({"sender": ["news"] * 9 + ["only-once@example.org"], "junk": [0, 1] * 5})
    coding = cd.tabular.coding(mails, label="junk", rare=5)
    cd.save(coding, path := tmp_path / "coding.crossdock")
    assert b"only-once" not in path.read_bytes() + pickle.dumps(coding) + repr(coding).encode()
    assert cd.load(path).rare == {"sender": 1}
    assert cd.load(path).transform(mails[8:]).tolist() == [[0], [1]]


@pytest.mark.parametrize("step", [{"scale": True}, {"missing": "median"}], ids=str)
def test_the_coding_of_the_source_is_refused_for_its_parts(step):
    whole = cd.tabular.coding(cd.put(VISITS, name="visits"), label="paid", **step)
    parts = cd.split("visits", [4, 2], time="day")
    for part in parts:
        with pytest.raises(cd.ConversionError, match=r"learned from all of 'visits'.*training part"):
            get(part, label="paid", like=cd.get(cd.put(whole)))
    assert len(get("visits", label="paid", like=whole)[0]) == 6
    assert len(get(parts[1], label="paid", like=cd.tabular.coding(parts[0], label="paid", **step))[0]) == 2


@pytest.mark.parametrize("is_named", [True, False])
def test_the_coding_of_another_split_is_refused_where_it_learned_from_the_held_out_rows(is_named):
    table = pd.DataFrame({"load": np.arange(3000.0) ** 2, "day": range(3000)})
    source = cd.put(table, name="loads") if is_named else table
    train, test = cd.split(source, [0.8, 0.2])
    fit, stop = cd.split(train, [0.8, 0.2])
    early, middle, late = cd.split(source, [1000] * 3, time="day")
    (first, own), (_, other), _ = cd.folds(source, 3)
    for learned_from, allowed, refused in [
        (train, [test, fit], [stop, cd.split(source, [0.8, 0.2], seed=1)[1], late]),
        (fit, [stop, test, cd.view(test, rows=[3, 1])], [middle]),
        (first, [own], [other, cd.view(other, rows=slice(None, None, -1))]),
        (early, [middle, cd.split(source, [0.5, 0.5], time="day")[1]], [test]),
    ]:
        coding = pickle.loads(pickle.dumps(cd.tabular.coding(learned_from, label="day", scale=True)))
        for part in allowed:
            assert len(get(part, label="day", like=coding)[0]) == len(part)
        for part in refused:
            with pytest.raises(cd.ConversionError, match=r"training part.* in another split.*holds out"):
                get(part, label="day", like=coding)


def test_no_concat_or_whole_that_has_held_out_rows_is_learned_from(store):
    table = store.stage(VISITS[["load", "day"]])
    train, valid = cd.split(table, [4, 2], time="day")
    more = VISITS[["load", "day"]] + 1
    options = {"framework": "numpy", "label": "day", "scale": True}
    for like in (
        cd.concat([train, valid]),
        cd.concat([more, table]),
        cd.view(table, columns=["load", "day"]),
    ):
        with pytest.raises(cd.ConversionError, match="holds out"):
            cd.get(valid, like=like, **options)
    x, _ = cd.get(valid, like=cd.concat([train, train]), **options)
    assert x[0, 0] == pytest.approx((1000 - 1.5) / np.std([0, 1, 2, 3]))
