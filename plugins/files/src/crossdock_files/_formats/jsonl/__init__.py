"""JSON and JSON Lines: a row for each object, and a column for each key."""

from crossdock_files._formats.jsonl.reader import open_jsonl
from crossdock_files._formats.jsonl.writer import write_jsonl

__all__ = ["open_jsonl", "write_jsonl"]
