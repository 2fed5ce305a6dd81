"""The command that adds one of our plugins to this environment, from where the rest of crossdock came.

crossdock is on no index, so the command always says where it lies, or pins a version that no index holds.
"""

from __future__ import annotations

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from crossdock._kernel.discovery import TABLES

if TYPE_CHECKING:
    from importlib.metadata import Distribution

# These plugins do not require their framework, so that a CPU build can stand in for it.
_FRAMEWORK_IN_EXTRA = ("tensorflow", "xgboost")
_MXNET = "It needs Python 3.11 and replaces numpy with 1.23, so it is best in an environment of its own. "


def install_hint(name: str, extra: str | None = None) -> str:
    """Text that ends in the shell command that installs one of crossdock's own plugins, or an extra of it."""
    root, core = _installed("crossdock"), _installed("crossdock-core")
    place, arguments = _source(name, extra, root, core)
    warning = _MXNET if name == "mxnet" else ""
    return f"{warning}Run this{place}: {shlex.join([*_installer(core), *arguments])}"


def _installed(name: str) -> Distribution | None:
    from importlib import metadata  # slow to import, and most programs never need it

    return next(iter(metadata.distributions(name=name)), None)


def _installer(core: Distribution | None) -> list[str]:
    """Each names this interpreter: the `pip` of a terminal is often not that of a notebook."""
    import shutil
    from importlib.util import find_spec

    has_pip = find_spec("pip") is not None
    by_uv = core is not None and (core.read_text("INSTALLER") or "").strip() == "uv"
    if by_uv and (shutil.which("uv") or not has_pip):
        return ["uv", "pip", "install", "--python", sys.executable]
    if has_pip:
        return [sys.executable, "-m", "pip", "install"]
    return ["pip", "--python", sys.executable, "install"]


def _source(
    name: str, extra: str | None, root: Distribution | None, core: Distribution | None
) -> tuple[str, list[str]]:
    """Where to run the installer, if that matters, and its arguments."""
    brackets = "" if name == TABLES else f"[{extra or name}]"
    wanted, in_a_clone = f"crossdock{brackets}", (" in a clone of crossdock", [f".{brackets}"])
    if core is None:
        return in_a_clone
    origin = _origin(core)
    # The extra would install the framework's usual build over the files of this one.
    has_build = name in _FRAMEWORK_IN_EXTRA and _installed(f"{name}-cpu") is not None
    url = origin.get("url", "")
    if "vcs_info" in origin:
        # An older pip refuses a requirement whose URL has no host.
        url = url.replace("file:///", "file://localhost/", 1)
        url = f"git+{url}@{origin['vcs_info']['commit_id']}"
        if has_build:
            return "", [f"crossdock @ {url}", f"crossdock-{name} @ {url}#subdirectory=plugins/{name}"]
        return "", [f"{wanted} @ {url}"]
    if "dir_info" in origin:
        clone = _path(url).resolve().parent
        plugin = clone / "plugins" / name
        if not (plugin / "pyproject.toml").is_file():
            return in_a_clone
        if origin["dir_info"].get("editable"):  # the extra would replace the core with a copy
            framework = [name] if name in _FRAMEWORK_IN_EXTRA and not has_build else []
            parts = [(clone / "core").as_uri(), (clone / "plugins" / TABLES).as_uri()]
            parts += [] if name == TABLES else [plugin.as_uri() + (brackets if extra else "")]
            return "", [*(word for part in parts for word in ("-e", part)), *framework]
        if has_build:
            return "", [f"crossdock @ {clone.as_uri()}", f"crossdock-{name} @ {plugin.as_uri()}"]
        return "", [f"{wanted} @ {clone.as_uri()}"]
    # Built files. An installer records their place only for a file that it was given by path.
    pinned = f"{f'crossdock-{name}' if has_build else wanted}=={core.version}"
    for file in (url, _origin(root).get("url", "")):
        if file.startswith("file:") and _path(file).is_file():
            return "", ["--find-links", _path(file).parent.as_uri(), pinned]
    return " in the folder of crossdock's wheels", ["--find-links", ".", pinned]


def _origin(distribution: Distribution | None) -> dict[str, Any]:
    """What the installer wrote to direct_url.json. A damaged record must not hide the error being raised."""
    try:
        origin = json.loads((distribution and distribution.read_text("direct_url.json")) or "{}")
        whole = isinstance(origin["url"], str) and isinstance(origin.get("dir_info", {}), dict)
        return origin if whole and ("vcs_info" not in origin or origin["vcs_info"]["commit_id"]) else {}
    except (ValueError, LookupError, TypeError):
        return {}


def _path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path, errors="surrogateescape"))
