"""The build backend of the distribution `crossdock`: hatchling, told where the core and the plugins are.

They are on no index, so each requirement says where its distribution lies, or pins a version that no public
index can hold. docs/install.md has the whole picture.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import hatchling.build
from hatchling.metadata.plugin.interface import MetadataHookInterface

# In the environment, because hatchling loads this file a second time to find the hook.
_FOR_SDIST = "CROSSDOCK_BUILDING_SDIST"
_PIP_SCRATCH = re.compile(r"pip-(install|req-build|download|wheel)-\w+")


def __getattr__(name: str) -> Any:
    return getattr(hatchling.build, name)


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    """An sdist leaves this machine, and a wheel that is built from it copies its requirements."""
    os.environ[_FOR_SDIST] = "1"
    try:
        return hatchling.build.build_sdist(sdist_directory, config_settings)
    finally:
        del os.environ[_FOR_SDIST]


class Requirements(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        where = _locator(Path(self.root), metadata["version"])
        extras = {
            name: [f"crossdock-{name}{where(f'plugins/{name}')}", *others]
            for name, others in self.config["extras"].items()
        }
        for plugin, names in self.config["extras-of-plugins"].items():
            extras |= {name: [f"crossdock-{plugin}[{name}]{where(f'plugins/{plugin}')}"] for name in names}
        # Spelled out, since `crossdock[a,b]` would send the installer to an index.
        together = [line for name in extras if name not in self.config["not-in-all"] for line in extras[name]]
        metadata["dependencies"] = [
            f"crossdock-core{where('core')}",
            f"crossdock-tables{where('plugins/tables')}",
        ]
        metadata["optional-dependencies"] = {**extras, "all": together}


def _locator(root: Path, version: str) -> Callable[[str], str]:
    """What follows the name in the requirement for a folder of the repository."""
    if _FOR_SDIST in os.environ or not (root / "core").is_dir():
        return lambda folder: f"=={version}"
    if origin := _origin_of_pips_clone(root):
        return lambda folder: f" @ {origin}#subdirectory={folder}"
    return lambda folder: f" @ {(root / folder).as_uri()}"


def _origin_of_pips_clone(root: Path) -> str | None:
    """pip deletes its clone of a git URL, but caches the wheel, whose requirements must outlast the clone."""
    if not (root / ".git").exists() or not any(map(_PIP_SCRATCH.fullmatch, (root.name, root.parent.name))):
        return None

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=root, text=True).strip()

    url = urlsplit(git("config", "remote.origin.url"))
    if not url.scheme or url.password or (url.username and url.scheme != "ssh"):
        return None  # a token must not be written into the installed metadata
    # An older pip refuses a requirement whose URL has no host.
    path = url.path.replace(" ", "%20")
    return f"git+{url.scheme}://{url.netloc or 'localhost'}{path}@{git('rev-parse', 'HEAD')}"
