"""What a release stored, with what it then gave.

An archive holds a store or files, and `gave.json`. A module here has `write(folder)`, which fills one, and
`read(folder)`, whose result must stay what it was. To add an archive, run
`python -m support.released MODULE FILE [GROUP]` in `tests/` against the release. Never replace an archive.
"""

import datetime as dt
import json
import tarfile

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse


def unpack(archive, folder):
    """Returns what the release gave."""
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="tar")
    return json.loads((folder / "gave.json").read_text())


def pack(folder, archive):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "x:xz") as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name, filter=anonymous)


def as_numpy(value):
    """Of a framework's tensor. Any other value stays as it is."""
    for method in ("asnumpy", "numpy"):
        value = getattr(value, method)() if hasattr(value, method) else value
    return value


def plain(value):
    """As JSON holds it, and alike under all supported releases of numpy, pandas and pyarrow."""
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if isinstance(value, pd.DataFrame):
        return [[name, plain(value[name])] for name in value]
    if isinstance(value, pd.Series):
        dtype = "object" if value.dtype == "str" else str(value.dtype)
        declared = value.cat.categories.tolist() if dtype == "category" else None
        return [dtype, declared, plain(value.index.tolist()), plain(value.tolist())]
    if isinstance(value, pa.Table):
        return [[each.name, str(each.type), plain(value[each.name].to_pylist())] for each in value.schema]
    if scipy.sparse.issparse(value):
        return [value.format, plain(value.toarray())]
    value = as_numpy(value)
    if isinstance(value, np.ndarray | np.generic):
        return [str(value.dtype), repr(value.tolist())]
    if pd.isna(value):
        return None
    return value.isoformat() if isinstance(value, dt.date) else value
