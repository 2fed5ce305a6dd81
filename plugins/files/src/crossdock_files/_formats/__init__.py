"""The formats, and how a file's is guessed. A format's library is imported when the format is used."""

from __future__ import annotations

import importlib
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import crossdock as cd
from crossdock_files import _extras
from crossdock_files._compression import WORKBOOK, split_suffix
from crossdock_files._files import File
from crossdock_files._urls import base_name


class Format(NamedTuple):
    name: str
    reader: str  # the module with open_NAME(files, *, ...) -> Content
    writer: str | None  # the module with write_NAME(value, path, *, ...)
    suffixes: str
    signature: bytes | None = None
    extra: str | None = None  # which brings its library

    def function(self, verb: str) -> Callable[..., Any]:
        if verb == "write" and self.writer is None:
            return self._refuse_writing
        if self.extra:
            _extras.require(self.extra, f"the format {self.name}")
        module = importlib.import_module(f"{__name__}.{self.reader if verb == 'open' else self.writer}")
        function: Callable[..., Any] = getattr(module, f"{verb}_{self.name}")
        return function

    def _refuse_writing(self, value: Any, path: str) -> None:
        raise cd.ConversionError("crossdock only reads that format. Use CSV or Parquet.")


FORMATS = [
    Format("csv", "csv.reader", "csv.writer", "csv"),
    Format("tsv", "csv.reader", "csv.writer", "tsv tab"),
    Format("parquet", "columnar.parquet", "columnar.writer", "parquet pq parq", rb"PAR1\x15"),
    Format("arrow", "columnar.arrow", "columnar.writer", "arrow arrows feather ipc", rb"ARROW1\0|\xff{4}"),
    Format("orc", "columnar.orc", "columnar.writer", "orc", rb"ORC[\0-\x1f]"),
    Format("jsonl", "jsonl.reader", "jsonl.writer", "jsonl ndjson json"),
    Format("npy", "numpy", "numpy", "npy", rb"\x93NUMPY"),
    Format("npz", "numpy", "numpy", "npz", rb"PK\x03\x04"),
    Format("safetensors", "safetensors", "safetensors", "safetensors", rb'(?s).{4}\0{4}\{"', "safetensors"),
    Format("hdf5", "hdf5.reader", "hdf5.writer", "hdf5 h5 hdf he5", rb"\x89HDF", "hdf5"),
    Format("libsvm", "libsvm.reader", "libsvm.writer", "libsvm svm svmlight", extra="libsvm"),
    Format("mtx", "matrix_market", "matrix_market", "mtx mm", rb"%%MatrixMarket", "sparse"),
    Format("xlsx", "xlsx.reader", None, "xlsx xlsm", rb"PK\x03\x04", "xlsx"),
    Format("lines", "plain", None, ""),
    Format("files", "plain", None, ""),
]
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}
_BY_NAME = _BY_SUFFIX | {format.name: format for format in FORMATS}
_NAMES = ", ".join(format.name for format in FORMATS)


def named(name: str) -> Format:
    key = re.sub(r"[\W_]", "", str(name).lower())
    key = {"matrixmarket": "mtx", "jsonlines": "jsonl", "arrowipc": "arrow"}.get(key, key)
    if key not in _BY_NAME:
        raise cd.ArgumentValueError(
            f"there is no format {name!r}.{cd.did_you_mean(key, _BY_NAME)} Formats: {_NAMES}."
        )
    return _BY_NAME[key]


def of_target(path: str) -> Format:
    return _by_name(path) or _unknown(path)


def of_files(files: Sequence[File]) -> Format:
    formats = list(map(_of_file, files))
    for file, format in zip(files, formats, strict=True):
        if format != formats[0]:
            raise cd.ArgumentValueError(
                f"{files[0].name!r} is {formats[0].name}, but {file.name!r} is {format.name}. Choose the "
                "files of one format with a glob, or pass format=."
            )
    return formats[0]


def _of_file(file: File) -> Format:
    if file.entry is not None:
        return _BY_SUFFIX["parquet"]
    by_name, by_content = _by_name(file.name), _by_content(file)
    if by_name and by_content and by_name.signature is None:  # text could be made of any bytes
        raise file.error(
            f"this is not a text file of that kind. It starts as format={by_content.name!r} does."
        )
    return by_name or by_content or _unknown(file.name)


def _by_name(path: str) -> Format | None:
    stem, _ = split_suffix(base_name(path))
    return _BY_SUFFIX.get(os.path.splitext(stem)[1][1:].lower())


def _by_content(file: File) -> Format | None:
    head = file.head(16)
    if head.startswith(b"PK\x03\x04"):
        with file.reading("a zip archive"), zipfile.ZipFile(file.path) as archive:
            return _BY_NAME["xlsx" if WORKBOOK in archive.namelist() else "npz"]
    return next((format for format in FORMATS if format.signature and re.match(format.signature, head)), None)


def _unknown(path: str) -> Format:
    raise cd.ArgumentValueError(
        f"the name {base_name(path)!r} does not tell the format. Pass format=: {_NAMES}."
    )
