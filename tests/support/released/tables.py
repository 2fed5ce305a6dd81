"""Views, parts, records and Codings with steps: in a store, in saved files and in pickles."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

import crossdock as cd
from support.released import plain

_NUMBERS = {"label": "late", "features": ["km", "seats", "line", "town"]}
# The options of each Coding, and those that its gets need besides.
_CODINGS = {
    "plain": (_NUMBERS | {"missing": -1}, {}),
    "scale": (_NUMBERS | {"missing": "median", "scale": True}, {}),
    "rare": (_NUMBERS | {"missing": "mean", "rare": 3}, {}),
    "rare but known": (_NUMBERS | {"missing": -1, "rare": 3, "unknown": "error"}, {}),
    "onehot": (_NUMBERS | {"missing": -1, "onehot": ["line"], "unknown": "other"}, {}),
    "categorical": (_NUMBERS | {"missing": "nan", "categorical": ["seats"], "unknown": "missing"}, {}),
    "missing": (_NUMBERS | {"missing": {"km": "mean", "seats": 0, "town": -1}}, {}),
    "vector": ({"label": "late", "features": ["place", "km"], "missing": "mean", "scale": ["place"]}, {}),
    "data": ({"label": ["late", "line"], "data": "place"}, {}),
    "times": (
        {
            "label": "late",
            "features": ["left", "row"],
            "times": ["year", "month", "day", "weekday", "hour", "days"],
            "categorical": ["left_weekday"],
            "unknown": "other",
        },
        {},
    ),
    "inputs": (
        {"label": "late", "inputs": {"dense": ["km", "seats"], "ids": ["line", "town"]}, "missing": "mean"},
        {},
    ),
    "pad": ({"label": "late", "features": ["stops", "row"], "pad": -1}, {"batch_size": 4}),
    "length": ({"label": "late", "data": "stops", "pad": 0, "length": 3}, {}),
}
_REQUEST = {"km": None, "seats": 41, "line": "b", "row": 3, "place": [0.5, 2], "stops": [4, 5]}
_ATTRIBUTES = "features feature_names categories cardinalities classes shapes fills scales times inputs pad"


def trips(count=30):
    rows = np.arange(count)
    towns = ["Kiel", "Malmö", "Oslo", "Kiel", None, "Oslo", "Malmö"]
    return pd.DataFrame(
        {
            "row": rows,
            "km": np.where(rows % 7 == 3, np.nan, rows * 1.25),
            "seats": pd.array([None if row % 11 == 5 else 40 + row % 3 for row in rows], "Int16"),
            "line": pd.Categorical(np.array(["b", "c", "a"])[rows % 3], ["c", "unused", "b", "a"]),
            "town": np.array(["Lund" if row == 8 else towns[row % 7] for row in rows], object),
            "left": pd.date_range("2021-03-26", periods=count, freq="7h", tz="Europe/Paris", unit="ns"),
            "place": list(np.stack([rows / 2, rows % 4], axis=1)),
            "stops": [list(range(1, 2 + row % 4)) for row in rows.tolist()],
            "late": np.array(["yes", "no"], object)[rows * rows % 5 % 2],
        }
    ).set_axis(100 + 2 * rows)


def _records():
    def record(n):
        rare = {n: "a key that is no text"} if n % 100 == 0 else {}
        tags = {"tags": ["x", n % 2][: n % 3], "at": (n % 2, 0.5)} if n % 2 else {"user": {"age": n % 4}}
        return {"id": n % 10, "score": [0.5, None, "high"][n % 3], **tags, **rare}

    return {
        "mixed records": [record(n) for n in range(1200)],
        "even records": [{"id": n % 10, "pair": (n % 2, [n % 3]), "user": {"age": 1.5}} for n in range(1000)],
        "uneven records": [{"id": n % 3, f"key {n % 2}": n % 5} for n in range(1000)],
    }


def _views(store):
    frame = trips()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    store.put(frame, name="trips")
    store.put(table, name="arrow")
    store.assemble([store.stage(frame[:11]), store.stage(frame[11:])], name="frames")
    store.assemble([store.stage(table[:11]), store.stage(table[11:])], name="tables")
    for source in ("trips", "arrow", "frames", "tables"):
        store.view(source, rows=[29, 3, 3, -12, 0], columns=["late", "km", "row"], name=f"{source} chosen")
        store.view(source, rows=pc.field("km") > 28, name=f"{source} filtered")
        added = {"km": [1.5, None, 3.5], "note": ["x", "y", "x"], "pair": np.eye(3, 2)}
        store.view(source, rows=slice(8, 15, 3), add=added, name=f"{source} added")
    store.view("trips added", rows=[2, 0], columns=["note", "row", "km"], name="view of a view")
    store.view("trips", rows=np.arange(30) % 4 == 1, columns=["row"], name="masked")
    store.view(frame.km, rows=slice(None, None, -7), name="column")
    store.view(scipy.sparse.csr_matrix(np.eye(4)), rows=[3, 1], name="sparse")
    dataset = cd.tabular.build_dataset((np.eye(4), {"y": np.arange(4)}), cd.default_builder_context)
    store.view(store.put(dataset), rows=[2, 0], name="dataset")

    tokens = np.arange(40, dtype="u2")
    store.put(tokens, name="tokens")
    store.assemble([store.stage(tokens[:13]), store.stage(tokens[13:])], name="pieces")
    store.view("tokens", window=4, name="windows")
    store.view("pieces", rows=slice(2, 30), window=5, step=3, name="overlapping windows")
    store.view("windows", window=2, step=4, name="windows of windows")
    store.view("overlapping windows", rows=[5, 0], name="chosen windows")
    store.split("overlapping windows", [0.5, 0.5], names=["windows, train", "windows, test"])
    store.view(store.split("tokens", [0.5, 0.5])[0], window=3, name="windows of a part")


def _parts(store):
    def names(split):
        return [f"{split}, train", f"{split}, test"]

    store.split("trips", [0.6, 0.2, 0.2], seed=3, names=["train", "valid", "test"])
    store.split("arrow", [0.7, 0.3], stratify="late", names=names("stratified"))
    store.split("frames", [0.7, 0.3], group="line", names=names("grouped"))
    store.split("tables", [20, 10], time="left", gap="10h", names=names("timed"))
    store.split("train", [0.5, 0.5], names=names("nested"))
    store.split("trips added", [2, 1], names=names("added"))
    store.view("test", add={"extra": np.arange(6)}, name="test, added")
    for at, fold in enumerate(store.folds("trips", 2, seed=1)):
        for part, name in zip(fold, names(f"fold {at}"), strict=True):
            store.view(part, name=name)


def write(folder):
    store = cd.connect(folder / "store")
    _views(store)
    _parts(store)
    codings = {name: cd.tabular.coding("train", store=store, **how) for name, (how, _) in _CODINGS.items()}
    for name, value in (_records() | {"codings": codings}).items():
        store.put(value, name=name)
    (folder / "codings.pickle").write_bytes(pickle.dumps(codings, 4))
    cd.save({"codings": codings, "trips": trips(), **_records()}, folder / "values.crossdock")
    for name in ("trips added", "tables filtered", "valid", "overlapping windows", "frames"):
        cd.save(store.handle(name), folder / f"{name}.crossdock")


def _coded(get, name, coding):
    options, more = _CODINGS[name]
    batches = get(framework="numpy", label=options["label"], like=coding, **more)
    return list(batches) if more else batches


def _served(coding):
    def answer(town):
        try:
            return coding.transform(_REQUEST | {"town": town, "left": "2021-03-28T01:30:00Z"})
        except cd.ConversionError:
            return "refused"

    attributes = {name: getattr(coding, name) for name in _ATTRIBUTES.split()}
    return attributes | {"answers": [answer(town) for town in ("Oslo", "Lund", "Riga", None)]}


def _may_learn(store, name):
    try:
        return bool(cd.tabular.coding(name, store=store, features=["row"], scale=True))
    except cd.ConversionError as error:
        if "holds out" not in str(error):
            raise
        return False


def read(folder):
    """The gets also leave their derived matrices in the archive."""
    store = cd.connect(folder / "store")
    assert store.verify() == []
    saved = {path.stem: cd.load(path) for path in folder.glob("*.crossdock")}
    values, names = saved.pop("values"), {entry.name for entry in store.ls()} - {None, "codings"}
    for name, records in _records().items():
        assert repr(store.get(name)) == repr(values[name]) == repr(records), name
    given = {name: store.get(name) for name in sorted(names - _records().keys())}
    given |= {f"saved {name}": value for name, value in (saved | {"trips": values["trips"]}).items()}

    pickled = pickle.loads((folder / "codings.pickle").read_bytes())
    for kept, codings in {
        "stored": store.get("codings"),
        "saved": values["codings"],
        "pickled": pickled,
    }.items():
        for name, coding in codings.items():
            given[f"{kept} coding {name}"] = [
                _served(coding),
                _coded(lambda **options: store.get("valid", **options), name, coding),
                _coded(lambda **options: cd.load(folder / "valid.crossdock", **options), name, coding),
            ]
    for name in ("trips", "tables", "frames filtered"):
        given[f"matrix of {name}"] = store.get(name, framework="numpy", label="late", like=pickled["scale"])
    for name in sorted(names):
        if name.endswith(("train", "valid", "test", ", added")) and not name.startswith("windows"):
            codes = store.get(name, framework="numpy", features=["line", "row"], label="late")
            given[f"part {name}"] = [codes, _may_learn(store, name)]
    return plain(given)
