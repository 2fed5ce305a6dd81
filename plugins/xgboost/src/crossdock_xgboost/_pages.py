"""The folder in which XGBoost keeps the pages of external memory."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from contextlib import ExitStack

import crossdock as cd

# XGBoost gets the path as JSON whose escapes it does not decode, and splits it at a colon.
_SAFE = re.compile(r"[ -9;-~]*" if os.name == "posix" else r"[ -~]*")


def private_prefix(folder: str | os.PathLike[str], cleanup: ExitStack) -> str:
    """For the names of its files. It makes them readable by all, so they lie where others cannot enter."""
    try:
        path = _private_folder(os.path.abspath(folder), cleanup)
        if not _SAFE.fullmatch(path):
            link = os.path.join(_private_folder(None, cleanup), "pages")
            os.symlink(path, link, target_is_directory=True)
            path = link
    except OSError as error:
        raise cd.ConversionError(f"external_memory= needs a directory that it can write: {error}.") from error
    if not _SAFE.fullmatch(path):
        raise cd.ConversionError(
            "XGBoost takes only an ASCII path without a colon, and neither external_memory= nor the folder "
            "for temporary files has one. Pass such a path."
        )
    return os.path.join(path, "bins")


def _private_folder(parent: str | None, cleanup: ExitStack) -> str:
    path = tempfile.mkdtemp(prefix="crossdock-", dir=parent)
    cleanup.callback(shutil.rmtree, path, ignore_errors=True)
    return path
