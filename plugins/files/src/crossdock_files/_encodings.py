"""A text file as UTF-8."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator

from crossdock_files._files import File


def utf8_chunks(file: File, size: int, encoding: str | None, *, lenient: bool = False) -> Iterator[bytes]:
    """`lenient` is for formats that are ASCII but for their comments."""
    encoding = encoding or json.detect_encoding(file.head(4))  # UTF-8, 16 or 32, with or without a mark
    decoder = codecs.getincrementaldecoder(encoding)("replace" if lenient else "strict")
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        for chunk in file.chunks(size):
            text = decoder.decode(chunk)
            yield chunk if is_utf8 else text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        line = 1
        for text in codecs.iterdecode(file.chunks(size), encoding, "replace"):
            before, fault, _ = text.partition("\ufffd")
            line += before.count("\n")
            if fault:
                break
        raise file.error(
            f"this is not {encoding} text. Pass the file's encoding=, such as encoding='cp1252' for "
            "what Excel saves in Western Europe and the Americas.",
            line,
        ) from error
