"""Files that are not what their name says, or whose format crossdock does not read."""

from __future__ import annotations

import re
from collections.abc import Collection

_WORKBOOK = (
    "it is an office document, or a workbook with a password or of another kind. Save it as xlsx or CSV"
)
_DOWNLOAD = "A download has probably saved a login page or an error in place of the data"
_PYTORCH = (
    "it is a PyTorch checkpoint, which is a pickle and could run code. Load it with "
    "torch.load(path, weights_only=True), and put or write the result"
)
_TEXT_START = rb"(?is)(\xef\xbb\xbf)?\s*"
_PROLOGUE = rb"(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+"
# What a file starts with, and what that makes it.
_SIGNS = {
    rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\s": (
        "it is a Git LFS pointer, not the data. Fetch that with `git lfs pull`"
    ),
    rb"(/|(\.\./)*\.git/)annex/objects/\S+\s*\Z": (
        "it is a git-annex pointer, not the data. Fetch that with `git annex get`"
    ),
    # A table without a header may have a whole page in its first field.
    _TEXT_START + _PROLOGUE + rb"<(!doctype html|html|head|meta|script)[\s>](?![^\n]*</html>[,;\t|])": (
        f"it is a web page (HTML). {_DOWNLOAD}"
    ),
    _TEXT_START + rb"(<\?xml\s|<Error><Code>)": f"it is an XML document. {_DOWNLOAD}",
    _TEXT_START + rb"([45]\d\d:? ?)?((entry )?not found|forbidden|unauthorized|access denied)\.?\s*\Z": (
        f"it holds only a server's refusal. {_DOWNLOAD}"
    ),
    rb"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19": _PYTORCH,
    rb"(?s)\x80([\x02\x03][c}\](]|[\x04\x05]\x95.{4}\0{4})(?!\0{5}\{)": (
        "it is a pickle, which could run code. If you trust it, load it yourself, and put or write the result"
    ),
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": _WORKBOOK,
    rb"CDF[\x01\x02\x05]": "it is classic NetCDF, which is not HDF5. Convert it with `nccopy -k nc4`",
    rb"\x0e\x03\x13\x01(?!\0{4}\{)": "it is HDF4, not HDF5. Convert it with `h4toh5`",
    rb"MATLAB 5\.0 MAT-file": "it is a MATLAB file that is not HDF5. Load it with scipy.io.loadmat",
    rb"SQLite format 3\0": "it is an SQLite database. Query it, and put the result",
    rb"Obj\x01[\x01-\x1f]": "it is Avro, which crossdock does not read. Convert it to Parquet",
    rb"(?s)[^\0].{255}\0ustar(\0|  )": "it is a tar archive. Name its files, as in 'tar://*.csv::archive.tar'",
    rb"CROSSDCK\x01": "it is a file that cd.save wrote. Open it with cd.load",
    rb"%PDF-\d": "it is a PDF document",
}


def start_problem(head: bytes) -> str | None:
    return next((problem for sign, problem in _SIGNS.items() if re.match(sign, head)), None)


def json_problem(head: bytes) -> str | None:
    """JSON has commas and quotes, and could pass for a header. A line of it above a table is only a title."""
    if re.match(_TEXT_START + rb'(\[\s*)?\{\s*"[^"\n]*"\s*:', head) and not re.search(rb"\n[\w#]", head):
        return f"it starts as JSON does. {_DOWNLOAD}. If it is the data, pass format='jsonl'"
    return None


def archive_problem(names: Collection[str]) -> str | None:
    """What a zip archive with these members is, if it is a format of its own."""
    if "[Content_Types].xml" in names or "mimetype" in names:
        return _WORKBOOK
    if len(names) > 1 and any(re.fullmatch(r"[^/]+/data\.pkl", name) for name in names):
        return _PYTORCH
    if "config.json" in names and "model.weights.h5" in names:
        return "it is a Keras model. Load it with keras.models.load_model, and put the result"
    return None
