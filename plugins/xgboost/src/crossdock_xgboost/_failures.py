"""XGBoost's errors as crossdock's."""

from __future__ import annotations

import re

_SOURCE_LINE = re.compile(r"^\[[\d:]+\] \S+:\d+: ")


def reason(error: Exception) -> str:
    """What XGBoost objects to, without its clock, source line and stack trace."""
    message = str(error).partition("Stack trace:")[0]
    return " ".join(_SOURCE_LINE.sub("", message).split()).rstrip(".: ")
