"""How errors quote a file."""

from __future__ import annotations


def place(name: str, line: int | None = None) -> str:
    return repr(name) if line is None else f"{name!r}, line {line}"


def shown(text: str | bytes) -> str:
    """Some of a file's text, short and safe for a terminal."""
    if isinstance(text, bytes):
        text = text[:400].decode(errors="replace")
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def reason(error: BaseException) -> str:
    """A library's message, which may quote the file, as one safe line."""
    text = " ".join(str(error).split())[:300] or type(error).__name__
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text).rstrip(".")
