"""CSV and TSV. Arrow splits the fields and parses the values; this package decides what they are."""

from crossdock_files._formats.csv.reader import open_csv, open_tsv
from crossdock_files._formats.csv.writer import write_csv, write_tsv

__all__ = ["open_csv", "open_tsv", "write_csv", "write_tsv"]
