"""A text file as UTF-8, whatever its encoding."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterator

from crossdock_files._errors import shown
from crossdock_files._files import File

_SAMPLE_BYTES = 1 << 18
_CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_CANDIDATES += ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r"]
_CANDIDATES += ["cp932", "euc-jp", "gb18030", "big5", "cp949"]
# chardet knows languages, not tables: with no head start for Windows-1252 it takes £5 for Ł5.
_HEAD_START = {"cp1252": 0.015}


def utf8_chunks(file: File, size: int, encoding: str | None, *, lenient: bool = False) -> Iterator[bytes]:
    """`lenient` is for formats that are ASCII but for their comments."""
    chunks = file.chunks(size)
    if encoding is None and not _may_be_wide(file):
        for chunk in chunks:  # ASCII is the same in all the other candidates
            if not chunk.isascii():
                chunks = itertools.chain([chunk], chunks)
                break
            yield chunk
        else:
            return
    if encoding is None:
        encoding = file.encoding = file.encoding or _guessed(file, quietly=lenient)
    decoder = codecs.getincrementaldecoder(encoding)("replace" if lenient else "strict")
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        for chunk in chunks:
            text = decoder.decode(chunk)
            yield chunk if is_utf8 else text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if b"\0" in file.head(256) and is_utf8:
            raise file.error("this is not a text file. Pass format=, or encoding= if it is.") from error
        line = 1
        for text in codecs.iterdecode(file.chunks(size), encoding, "replace"):
            before, fault, _ = text.partition("\ufffd")
            line += before.count("\n")
            if fault:
                break
        raise file.error(f"this is not {encoding} text. Pass the right encoding=.", line) from error


def _guessed(file: File, quietly: bool) -> str:
    import chardet

    sample = _sample(file)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        include_encodings=_CANDIDATES,
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _HEAD_START.get(guess["encoding"] or "", 0))
    encoding = best["encoding"] or "utf-8"
    if not encoding.startswith("utf") and not quietly:
        words = dict.fromkeys(sample.decode(encoding, "replace").split())
        file.warn(
            f"the text is not UTF-8, and is read as {encoding}, which gives {shown(' '.join(words))}. Pass "
            f"encoding={encoding!r} if that is right, or else the file's encoding=."
        )
    return encoding


def _may_be_wide(file: File) -> bool:
    """UTF-16 and UTF-32 have a mark, or zeros in the first line."""
    return re.match(rb"\xff\xfe|\xfe\xff|[^\n]*\n?\0", file.head(256)) is not None


def _sample(file: File) -> bytes:
    """The first words that are not ASCII. They may come late, and the numbers around them tell nothing."""
    if _may_be_wide(file):
        return file.head(_SAMPLE_BYTES)
    chunks = itertools.dropwhile(bytes.isascii, file.chunks(_SAMPLE_BYTES))
    words = re.split(rb"[\0-/:-?]+", b"".join(itertools.islice(chunks, 2)))
    return b" ".join(word for word in words if not word.isascii())
