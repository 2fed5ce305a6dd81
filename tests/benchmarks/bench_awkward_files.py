"""What awkward text files cost, beside plain ones of the same size."""

import json
import tempfile
from pathlib import Path

import pyarrow.json
from measure import MIB, duration, medians, report

import crossdock as cd
import crossdock_files as files


def compare(title, ours, theirs, at_most=None):
    slow, plain = medians(ours, theirs, rounds=3)
    report(title, slow / plain, "x", f"{duration(slow)} and {duration(plain)}", at_most=at_most)


def refuse(path):
    try:
        files.read(path)
    except cd.ConversionError:
        return
    raise AssertionError(f"{path} was read")


def measure(saved):
    rest = "1,some words that fill the line\n" * MIB
    sound, unclosed = saved("sound.csv", f"n,word\n2,x\n{rest}"), saved("open.csv", f'n,word\n2,"x\n{rest}')
    compare(
        "refusing 32 MiB of CSV with an unclosed quote, time over reading it without",
        lambda: refuse(unclosed),
        lambda: files.read(sound),
        at_most=3,
    )

    def wide(name, names):
        return saved(name, ",".join(names) + "\n" + ",".join(["word"] * len(names)) + "\n")

    distinct = ["v", *(f"v{at}" for at in range(1, 8000))]
    many, few, alike = (
        wide("many.csv", distinct),
        wide("few.csv", distinct[:800]),
        wide("alike.csv", ["v"] * 8000),
    )
    compare(
        "reading 8,000 columns of CSV, time over 800",
        lambda: files.read(many),
        lambda: files.read(few),
        at_most=15,
    )
    compare(
        "reading one of 8,000 CSV columns of the same name, time over distinct names",
        lambda: files.read(alike, columns=["v"]),
        lambda: files.read(many, columns=["v"]),
        at_most=2,
    )

    rows = [
        json.dumps({"id": at, "x": at / 7, "tags": ["a", "b"], "at": {"city": "Oslo"}})
        for at in range(300_000)
    ]
    lines, array = saved("lines.jsonl", "\n".join(rows)), saved("array.json", f"[{','.join(rows)}]")
    compare(
        "reading JSON Lines, time over pyarrow's read",
        lambda: files.read(lines),
        lambda: pyarrow.json.read_json(lines),
    )
    compare(
        "reading a JSON array, time over the same rows as lines",
        lambda: files.read(array),
        lambda: files.read(lines),
    )


def main():
    with tempfile.TemporaryDirectory() as folder:

        def saved(name, text):
            (path := Path(folder, name)).write_text(text)
            return path

        measure(saved)


if __name__ == "__main__":
    main()
