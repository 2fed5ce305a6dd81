"""LIBSVM text."""

from crossdock_files._formats.libsvm.reader import open_libsvm
from crossdock_files._formats.libsvm.writer import write_libsvm

__all__ = ["open_libsvm", "write_libsvm"]
