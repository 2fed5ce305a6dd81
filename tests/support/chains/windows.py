"""The reader that makes windows of a table."""

from random import Random

import numpy as np
import pytest

import crossdock as cd
from support.chains import readers
from support.chains.values import cells, is_arrow, names, take


def rows_of_windows(groups, times, length, step):
    """By a plain loop: `times` that are 2 apart are neighbours."""
    found = []
    for group in dict.fromkeys(groups):
        run = []
        for row in sorted((row for row, each in enumerate(groups) if each == group), key=times.__getitem__):
            run = [*run, row] if run and times[row] - times[run[-1]] == 2 else [row]
            if len(run) >= length and (len(run) - length) % step == 0:
                found.append(run[-length:])
    return found


def windows_by_group(case, folder):
    random, count = Random(str(case.story)), len(case.model)
    if not case.is_table or not count or random.random() < 0.5:
        return
    places = random.sample(range(count + count // 8), count)
    groups, times = [place % 2 for place in places], [place // 2 * 2 for place in places]
    size, horizon, step = random.randint(1, 3), random.randint(0, 2), random.randint(1, 3)
    how = {"window": size, "horizon": horizon or None, "step": step, "group": "g", "time": "t", "every": 2}
    how |= {"add": {"g": groups, "t": times}, "columns": names(case.model)}
    rows = np.array(rows_of_windows(groups, times, size + horizon, step))
    if not len(rows):
        with pytest.raises(cd.ArgumentValueError, match=r"longer than|needs that many"):
            cd.view(case.handle, **how)
        return
    windows = cd.view(case.handle, **how)
    got, expected = cd.get(windows), take(case.model, rows.ravel())
    for name in case.named("number", "text", "category"):
        lists = got[name].to_pylist() if is_arrow(got) else got[name].tolist()
        assert cells([each for items in lists for each in items]) == cells(expected[name]), name
    assert (names(got), len(got)) == (names(case.model), len(rows))
    if not readers.features(case):
        return
    options, matrix = readers.table_options(case), readers.matrix(case)
    readers.assert_gives(readers.x_of(cd.get(windows, framework="numpy", **options)), matrix[rows[:, :size]])
    coding = cd.tabular.coding(windows, features=readers.features(case), missing=options["like"].missing)
    request = cd.get(cd.view(case.handle, add=how["add"]))
    newest = coding.transform(take(request, rows[-1, :size][::-1]), dtype="float64")
    readers.assert_gives(newest, matrix[rows[-1:, :size]])


READERS = [windows_by_group]
