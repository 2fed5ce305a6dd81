"""The ways to read a Case that need only the core. A reader takes the Case and a folder for files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.chains import values
from support.chains.values import cells, is_arrow, names

_FILL = -1


def assert_gives(got, model, *, only_used=False):
    """By column, by row and as an array. With `only_used`, unordered categories are those of the rows."""
    assert (type(got), got.shape) == (type(model), model.shape)
    if isinstance(model, np.ndarray):
        assert got.dtype == model.dtype
        for field in model.dtype.names or [...]:
            assert got[field].tobytes() == model[field].tobytes()
        return
    assert names(got) == names(model)
    for name in names(model):
        assert cells(got[name]) == cells(model[name]), name
        if name.startswith("category") and len(model):
            declared = values.levels(name, model[name])
            if only_used and "ordered" not in name:
                declared = [each for each in declared if each in cells(model[name])]
            assert values.levels(name, got[name]) == declared
    if is_arrow(model):
        got.validate(full=True)
        assert got.schema == model.schema
        return
    assert list(map(_native, got.dtypes)) == list(map(_native, model.dtypes))
    assert got.index.tolist() == model.index.tolist()
    assert list(map(cells, got.to_numpy())) == list(map(cells, model.to_numpy()))
    if "number arrow" not in str(names(model)):  # pandas cannot make a row of every mixture with it
        for row in range(0, len(model), 5):
            assert cells(got.iloc[row]) == cells(model.iloc[row])


def _native(dtype):
    if isinstance(dtype, pd.CategoricalDtype):
        return "category", dtype.ordered
    return dtype.newbyteorder("=") if isinstance(dtype, np.dtype) else dtype


def assert_cells(table, model):
    """Of an Arrow table, whose types may be others."""
    assert {name: cells(table[name]) for name in names(model)} == {n: cells(model[n]) for n in names(model)}
    assert [name for name in table.column_names if "index" not in name] == names(model)


def get(case, folder):
    assert_gives(cd.get(case.handle), case.model)


def put(case, folder):
    for value in (case.handle, cd.get(case.handle)):
        assert_gives(cd.get(cd.put(value)), case.model)


def save(case, folder):
    for value, is_view in ((case.handle, case.is_view), (cd.get(case.handle), False)):
        cd.save(value, folder / "saved.crossdock")
        assert_gives(cd.load(folder / "saved.crossdock"), case.model, only_used=is_view)


def arrow_stream(case, folder):
    if case.is_table:
        assert_cells(pa.table(case.handle), case.model)


def features(case):
    """In another order than the table's."""
    return case.named("number", "text", "category")[::-1]


def numbers(case):
    """For each feature, the number of each row."""

    def coded(name):
        column = cells(case.model[name])
        if not name.startswith("number"):
            codes = {value: code for code, value in enumerate(case.levels_of(name))}
            column = [codes.get(each) for each in column]
        return [_FILL if each is None else each for each in column]

    return {name: coded(name) for name in features(case)}


def matrix(case):
    return np.array([list(map(float, column)) for column in numbers(case).values()]).T


def coding(case):
    return cd.tabular.coding(case.handle, features=features(case), missing=_FILL)


def table_options(case):
    return {"like": coding(case), "stack": True, "dtype": "float64"}


def x_of(sample):
    """Without a label, x may come as the only member of a tuple."""
    (x,) = sample if isinstance(sample, tuple) else [sample]
    return x


def whole_matrix(case, folder):
    if not features(case):
        return
    options, expected = table_options(case), matrix(case)
    assert_gives(x_of(cd.get(case.handle, framework="numpy", **options)), expected)
    del options["dtype"]
    integers = [each for column in numbers(case).values() for each in column if isinstance(each, int)]
    if any(int(np.float32(each)) != each for each in integers):
        with pytest.raises(cd.ConversionError, match="float32"):
            cd.get(case.handle, framework="numpy", **options)
    else:
        assert_gives(x_of(cd.get(case.handle, framework="numpy", **options)), expected.astype("f4"))


def dict_of_columns(case, folder):
    if features(case):
        got = cd.get(case.handle, framework="numpy", like=coding(case), stack=False)
        expected = numbers(case)
        for name in case.named("text"):  # nothing says that objects are text if all are None
            if case.levels_of(name) or getattr(case.model[name], "dtype", None) != np.dtype(object):
                expected[name] = cells(case.model[name])
        assert [(name, cells(column[:])) for name, column in got.items()] == list(expected.items())


def labels(case, folder):
    *chosen, label = features(case) or [None]
    if not chosen or not len(case.model):
        return
    options = {"features": chosen, "label": label, "missing": dict.fromkeys(features(case), _FILL)}
    options |= {"dtype": "float64", "label_dtype": "float64"}
    x, y = cd.get(case.handle, framework="numpy", like=cd.tabular.coding(case.handle, **options), **options)
    assert_gives(np.column_stack([x, y]), matrix(case))


def clock_times(case, folder):
    for name in case.named("other naive", "other zoned"):
        learned = cd.tabular.coding(case.handle, features=[name], times=["day", "hour"], missing=_FILL)
        x = x_of(cd.get(case.handle, framework="numpy", like=learned, stack=True))
        texts = cells(case.model[name])
        assert x.tolist() == [[int(t[8:10]), int(t[11:13])] if t else [_FILL] * 2 for t in texts]
        assert not texts or learned.transform([{name: each} for each in texts]).tolist() == x.tolist()


def transform(case, folder):
    if not features(case) or not len(case.model):
        return
    learned, expected = coding(case), matrix(case)
    columns = {name: cells(case.model[name]) for name in features(case)}
    requests = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for rows in (cd.get(case.handle), requests):
        assert_gives(learned.transform(rows, dtype="float64"), expected)
    assert_gives(learned.transform(requests[-1], dtype="float64"), expected[-1:])


def learned_means(case, folder):
    chosen = case.named("number")
    if not chosen or not len(case.model):
        return
    if case.part == "held out":
        with pytest.raises(cd.ConversionError, match="holds out"):
            cd.tabular.coding(case.handle, features=chosen, missing="mean")
        return
    fills = cd.tabular.coding(case.handle, features=chosen, missing="mean").fills
    means = {name: pd.Series(cells(case.model[name]), dtype=float).mean() for name in chosen}
    assert fills == pytest.approx({name: np.nan_to_num(mean) for name, mean in means.items()})


def in_batches(framework, make=None, kinds="biufc"):
    """The reader of shuffled batches. A seed gives any source the order that it gives to row numbers."""
    make = make or (lambda source, **options: cd.get(source, framework=framework, **options))

    def batches(case, folder):
        if not (features(case) if case.is_table else case.model.dtype.kind in kinds):
            return
        how = {"batch_size": 7, "shuffle": True, "seed": len(case.story)}
        order = [np.asarray(x_of(rows)) for rows in make(cd.put(np.arange(len(case.model))), **how)]
        assert sorted(row for rows in order for row in rows) == list(range(len(case.model)))
        got = make(case.handle, **how, **table_options(case) if case.is_table else {})
        expected = matrix(case) if case.is_table else case.model
        for batch, rows in zip((np.asarray(x_of(each)) for each in got), order, strict=True):
            assert_gives(*(each.astype(_native(each.dtype)) for each in (batch, expected[rows])))

    batches.__name__ = f"batches of {framework}"
    return batches


READERS = [
    get,
    put,
    save,
    arrow_stream,
    whole_matrix,
    dict_of_columns,
    labels,
    clock_times,
    transform,
    learned_means,
    in_batches("numpy", kinds="biufcMUV"),
]
