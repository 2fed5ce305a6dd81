"""Tables that belong together get the same numbers, or an error. No correct program is stopped."""

import os
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.pieces import assembled
from support.processes import files_in, run

BIRDS = pd.DataFrame(
    {
        "mass": [3.0, 4.0, 5.0, 8.0, 2.0, 7.0],
        "isle": ["a", "b", "c", "c", "a", "b"],
        "kind": ["auk", "gull", "tern", "gull", "tern", "auk"],
    }
)
LATER = BIRDS[1:4]  # it has no "a" and no "auk"


def get(source, **options):
    return cd.get(source, framework="numpy", **{"label": "kind"} | options)


def convert(table, **options):
    return cd.convert(table, framework="numpy", **{"label": "kind"} | options)


def refused(words="like="):
    return pytest.raises(cd.ConversionError, match=words)


TIMES = pd.date_range("2024-01-01", periods=6, freq="h", tz="UTC")
DIFFERENCES = {
    "classes": (BIRDS, BIRDS[1:].replace("auk", "gull"), {}, {}, "in 'kind', 0 stands for 'gull' here"),
    "categories": (BIRDS, BIRDS.replace("a", "b"), {}, {}, "in 'isle', 0 stands for 'b' here, and for 'a'"),
    "a new value": (BIRDS, BIRDS.replace("c", "d"), {}, {}, "2 stands for 'd' here, and for 'c' there"),
    "only new values": (BIRDS, BIRDS.assign(isle="z"), {}, {}, "0 stands for 'z' here"),
    "order": (BIRDS, BIRDS[["isle", "mass", "kind"]][:5], {}, {}, "in the order 'isle', 'mass' here"),
    "scales": (BIRDS, BIRDS[:5], {"scale": True}, {"scale": True}, "'mass' has the mean and deviation"),
    "no scale": (BIRDS, BIRDS[:5], {"scale": True}, {}, "scale= only there"),
    "fills": (BIRDS, BIRDS[:5], {"missing": "mean"}, {"missing": "mean"}, "'mass' has its nulls filled"),
    "one-hot": (BIRDS, BIRDS.replace("c", "b"), {"onehot": True}, {"onehot": True}, "becomes 2 features"),
    "other": (BIRDS, BIRDS.replace("c", "b"), {"rare": 1}, {"rare": 1}, "other has another code"),
    "numbers": (BIRDS, BIRDS[:5], {"categorical": "mass"}, {}, "as categories only there"),
    "no label": (BIRDS, LATER.drop(columns="kind"), {}, {"label": None, "stack": True}, "in 'isle'"),
    "zones": (
        BIRDS.assign(at=TIMES),
        BIRDS.assign(at=TIMES.tz_convert("Asia/Tokyo"))[:5],
        {"times": "hour"},
        {"times": "hour"},
        "'at' is read in the zone Asia/Tokyo here",
    ),
}


@pytest.mark.parametrize("case", DIFFERENCES)
def test_a_table_that_would_get_other_numbers_is_refused_with_both_ways_out(as_kind, case):
    train, valid, trained, options, difference = DIFFERENCES[case]
    cd.put(as_kind(train), name="train")
    cd.put(as_kind(valid), name="valid")
    get("train", **trained)
    for _ in range(2):  # the second finds the matrix built
        with refused(difference) as caught:
            get("valid", **options)
    assert "'valid' would get other numbers than 'train'" in str(caught.value)
    assert "like='train'" in str(caught.value)
    assert "like=crossdock.tabular.coding('valid', ...)" in str(caught.value)
    alone = cd.tabular.coding("valid", **{"label": "kind"} | options)
    assert len(get("valid", **options, like=alone)[0]) == len(valid)
    assert len(get("train", **trained)[0]) == len(train)


WAYS = {
    "names": lambda table, name: get(cd.put(table, name=name)),
    "ids": lambda table, name: get(cd.put(table)),
    "convert": lambda table, name: convert(table),
    "partitions": lambda table, name: get(assembled([table[:1], table[1:]])),
    "batches": lambda table, name: get(cd.put(table, name=name), batch_size=2),
    "views": lambda table, name: get(cd.view(BIRDS, rows=table.index.tolist())),
}


@pytest.mark.parametrize("first", WAYS)
@pytest.mark.parametrize("second", WAYS)
def test_it_is_caught_however_each_table_comes(first, second):
    WAYS[first](BIRDS, "train")
    with refused("0 stands for"):
        WAYS[second](LATER, "valid")


def test_two_filters_of_one_table_are_caught_in_separate_scripts(store):
    cd.put(BIRDS, name="birds")
    run("cd.get(cd.view('birds', rows=slice(5)), framework='numpy', label='kind')")
    store.gc()
    with refused("a view of 'birds' would get other numbers than another view of 'birds'"):
        get(cd.view("birds", rows=pc.field("isle") != "a"))


def test_the_put_of_a_part_is_caught():
    train, valid = cd.split(BIRDS.assign(day=range(6)), [4, 2], time="day")
    get(train)
    with refused("a training part"):
        get(cd.put(valid))


def test_a_held_out_part_that_forgets_the_scale_of_training_is_caught():
    train, valid = cd.split(cd.put(BIRDS, name="birds"), [4, 2])
    get(train, scale=True)
    with refused(r"scale= only there.*like=<its Handle> with scale=\.$"):
        get(valid)


def test_a_dict_of_columns_does_not_vouch_for_a_matrix():
    for name, table in {"train": BIRDS, "valid": BIRDS[["isle", "mass", "kind"]][:5]}.items():
        get(cd.put(table, name=name), stack=False)
    get("train")
    with refused("in the order"):
        get("valid")


def test_a_table_that_agreed_is_caught_once_training_has_changed():
    cd.put(BIRDS, name="train")
    cd.put(BIRDS[:3], name="test")
    assert get("train")[1][:3].tolist() == get("test")[1].tolist()
    get(cd.put(BIRDS.replace("gull", "swan"), name="train"))
    with refused("'test' would get other numbers than 'train'"):
        get("test")


@pytest.mark.parametrize("go", [cd.delete, lambda name: cd.put(0, name=name)], ids=["deleted", "replaced"])
def test_notes_go_with_their_table(store, go):
    get(cd.put(BIRDS, name="train"))
    get(cd.view("train", rows=slice(5), columns=["mass", "kind"]))
    assert len([file for file in files_in(store.path) if file.startswith("notes/")]) == 2
    go("train")
    assert not os.listdir(f"{store.path}/notes")
    assert get(cd.put(LATER, name="valid"))[1].tolist() == [0, 1, 0]


def test_a_copy_of_a_store_keeps_its_notes_and_frees_them(store, tmp_path):
    get(cd.put(BIRDS, name="train"))
    copy = cd.connect(shutil.copytree(store.path, tmp_path / "copy"))
    with refused():
        copy.get(copy.put(LATER), framework="numpy", label="kind")
    for entry in copy.ls():
        copy.delete(entry.id)
    copy.gc()
    assert files_in(copy.path) == []


def test_a_torn_note_is_passed_over(store):
    get(cd.put(BIRDS, name="train"))
    (note,) = (file for file in files_in(store.path) if file.startswith("notes/"))
    os.truncate(f"{store.path}/{note}", 30)
    assert get(cd.put(LATER, name="valid"))[1].tolist() == [0, 1, 0]


def test_convert_makes_no_store():
    convert(BIRDS)
    assert not os.path.exists(os.environ["CROSSDOCK_STORE"])


def test_a_search_over_folds_and_the_last_fit_on_all_rows_pass(store):
    cd.put(BIRDS, name="birds")
    counts = []
    for _ in range(3):
        for steps in ({}, {"scale": True}, {"scale": True, "onehot": True}):
            for train, valid in cd.folds("birds", 3):
                get(valid, like=get(train, batch_size=2, **steps).coding)
                get(valid, like=train, **steps)
        counts.append(sum(file.startswith("notes/") for file in files_in(store.path)))
    assert len(set(counts)) == 1
    assert abs(get("birds", scale=True)[0][:, 0].mean()) < 1e-6


def test_the_last_fit_passes_for_a_table_that_was_never_put():
    for train, _ in cd.folds(BIRDS, 3):
        get(train, scale=True)
    assert abs(convert(BIRDS, scale=True)[0][:, 0].mean()) < 1e-6


def test_daily_training_under_one_name_passes_while_old_versions_are_held():
    held = []
    for day, table in enumerate([BIRDS, LATER, BIRDS[2:]]):
        held.append(cd.connect().handle(cd.put(table, name="train")))
        recent = cd.view("train", rows=slice(1, None), columns=["mass", "kind"])
        assert len(get(recent, scale=True)[0]) == len(get("train", scale=True)[0]) - 1
        assert len(get(held[0], scale=True)[0]) == len(BIRDS), day


@pytest.mark.parametrize("way", [convert, lambda table, **options: get(cd.put(table), **options)])
def test_a_cell_passes_when_it_is_run_again_also_with_other_options(way):
    for options in ({}, {}, {"scale": True}, {"features": ["isle", "mass"]}, {"onehot": True}, {}):
        assert way(BIRDS.copy(), **options)[1].tolist() == [0, 1, 2, 1, 2, 0]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (BIRDS.assign(isle=list("xyzzxy"), kind=list("pqrrqp")), {"scale": True}),
        (BIRDS.replace("a", "d").rename(columns={"kind": "sex"}), {"label": "sex"}),
        (LATER.assign(wing=1.0), {}),
        (LATER.assign(mass=[[1.0, 2.0]] * 3), {"scale": True}),
        (BIRDS[::-1], {"scale": True}),
    ],
    ids=[
        "no value in common",
        "another label",
        "other features",
        "other shapes",
        "the same rows in another order",
    ],
)
def test_a_table_that_cannot_be_mistaken_passes(table, options):
    get(cd.put(BIRDS, name="train"), scale=True)
    assert len(get(cd.put(table, name="other"), **options)[0]) == len(table)


def test_a_table_passes_if_one_note_agrees_with_it():
    get(cd.put(BIRDS, name="north"))
    cd.tabular.coding(cd.put(LATER, name="south"), label="kind")
    assert get(cd.put(LATER[:2], name="south, later"))[1].tolist() == [0, 1]


def test_a_table_keeps_its_choice_of_options_beside_one_that_stands_alone():
    get(cd.put(BIRDS, name="north"))
    cd.tabular.coding(cd.put(LATER, name="south"), label="kind")
    assert get("north", onehot=True)[0].shape == (6, 4)
    cd.tabular.coding("north", label="kind", scale=True)
    with refused("'south' would get other numbers than 'north'"):
        get("south", scale=True)


@pytest.mark.parametrize("steps", [{"scale": True}, {"onehot": True}, {"categorical": "mass"}], ids=str)
@pytest.mark.parametrize("is_named", [True, False])
def test_like_a_table_does_not_forget_the_steps_of_training(steps, is_named):
    train, valid = cd.put(BIRDS, name="train") if is_named else BIRDS, cd.put(LATER)
    x, _ = get(train, **steps) if is_named else convert(train, **steps)
    with refused(f"coded only with {next(iter(steps))}=, which this get lacks"):
        get(valid, like=train)
    assert get(valid, like=train, **steps)[0].tolist() == x[1:4].tolist()
    plain, _ = get(train) if is_named else convert(train)
    assert get(valid, like=train)[0].tolist() == plain[1:4].tolist()


def test_like_a_table_may_have_further_steps():
    get(cd.put(BIRDS, name="train"))
    held, _ = get(cd.put(LATER), like="train", scale=True)
    assert held.tolist() == get("train", scale=True)[0][1:4].tolist()


def test_like_a_part_is_refused_where_unknown_would_move_the_codes_of_training():
    visits = pd.DataFrame({"isle": list("acacb"), "kind": list("xyxyx"), "day": range(5)})
    train, valid = cd.split(visits, [4, 1], time="day")
    get(train)
    with refused("1 stands for 'c' here, and for 'b' there"):
        get(valid, like=train, unknown="other")


CONTAINERS = {
    "split=": lambda tables: [get(cd.put(tables), split=name) for name in ("test", "train")][::-1],
    "dict": lambda tables: list(get(cd.put(tables)).values()),
    "tuple": lambda tables: get(cd.put(tuple(tables.values()))),
    "convert": lambda tables: list(convert(tables).values()),
    "handles": lambda tables: convert([cd.connect().stage(each) for each in tables.values()]),
    "partitions": lambda tables: get(
        cd.put([cd.connect().handle(assembled([each[:1], each[1:]])) for each in tables.values()])
    ),
}


@pytest.mark.parametrize("way", CONTAINERS)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_the_tables_of_one_container_share_categories_and_classes(as_kind, way, dtype):
    tables = {"train": BIRDS[4:], "test": LATER}
    (x, y), (test_x, test_y) = CONTAINERS[way](
        {name: as_kind(each.astype({"isle": dtype, "kind": dtype})) for name, each in tables.items()}
    )
    assert (x[:, 1].tolist(), y.tolist()) == ([0, 1], [2, 0])
    assert (test_x[:, 1].tolist(), test_y.tolist()) == ([1, 2, 2], [1, 2, 1])


def test_a_member_with_only_nulls_has_the_categories_of_the_others():
    cd.put({"train": BIRDS, "test": LATER.assign(isle=None), "notes": pa.table({"isle": ["0"]})}, name="both")
    batches = get("both", split="test", missing=-1, onehot=True, batch_size=3)
    assert batches.coding.categories == {"isle": ["a", "b", "c"]}


def test_a_member_does_not_learn_its_own_scale_after_another_has():
    cd.put({"train": BIRDS, "test": LATER}, name="both")
    get("both", split="train", scale=True)
    with refused(r"""'both'\["test"\] would get other numbers than 'both'\["train"\]"""):
        get("both", split="test", scale=True)


def test_a_table_in_two_containers_has_the_codes_of_each():
    member = cd.connect().stage(LATER)
    cd.tabular.coding(member, label="kind")
    assert get(member)[1].tolist() == [0, 1, 0]
    cd.tabular.coding(BIRDS, label="kind")
    assert get(cd.put([BIRDS, member]))[1][1].tolist() == [1, 2, 1]


def test_many_tables_of_a_container_are_each_read_once_for_all(monkeypatch):
    from crossdock_tables._codings import profiles

    reads, values = [], profiles.values
    monkeypatch.setattr(profiles, "values", lambda *arguments: reads.append(1) or values(*arguments))
    got = convert([pd.DataFrame({"mass": [1.0], "kind": f"k{at:02}"}) for at in range(30)])
    assert np.concatenate([y for _, y in got]).tolist() == list(range(30))
    assert len(reads) == 30


def test_a_small_table_that_agrees_with_both_does_not_excuse_a_conflict():
    def get(name, towns):
        cd.put(pd.DataFrame({"town": list(towns), "y": 0}), name=name)
        return cd.get(name, framework="numpy", label="y")

    get("trial", "aa")
    get("train", "abc")
    with pytest.raises(cd.ConversionError, match="'valid' would get other numbers than 'train'"):
        get("valid", "ac")


def stream_of(name, *chunks):
    with cd.connect().stream(name) as writer:
        for chunk in chunks:
            writer.write(chunk)
    return name


@pytest.mark.parametrize("rows", [[1, 0, 2], [0, 2, 1], [0, 0, 0, 0, 2]], ids=["first", "second", "last"])
@pytest.mark.parametrize("is_a_stream", [False, True])
def test_a_stream_is_caught_in_whichever_chunk_it_differs(rows, is_a_stream):
    list(get(stream_of("train", BIRDS) if is_a_stream else cd.put(BIRDS, name="train")))
    valid = stream_of("valid", *(BIRDS[row : row + 1] for row in rows))
    with refused("'valid' would get other numbers than 'train'"):
        list(get(valid, batch_size=1))
    assert [y.item() for _, y in get(valid, batch_size=1, like="train")] == rows


def test_a_stream_passes_in_every_epoch_and_is_noted_for_the_tables_after_it():
    batches = get(stream_of("train", *(BIRDS[row : row + 1] for row in (2, 1, 0))), batch_size=1)
    assert [[y.item() for _, y in batches] for _ in range(2)] == [[0, 1, 2]] * 2
    with refused("than 'train'"):
        get(cd.put(BIRDS))


def test_a_stream_neither_learns_nor_forgets_the_scale_of_training():
    get(cd.put(BIRDS, name="train"), scale=True)
    with refused("the mean and deviation"):
        get(stream_of("valid", BIRDS[:5]), scale=True)
    with refused("coded only with scale="):
        get("valid", like="train")
