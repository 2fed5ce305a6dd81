"""What is in a built wheel or sdist."""

import tarfile
import zipfile

from packaging.metadata import Metadata
from packaging.utils import canonicalize_name


def contents(archive):
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}
    with tarfile.open(archive) as sdist:
        return {member.name: sdist.extractfile(member).read() for member in sdist if member.isfile()}


def metadata(archive):
    (text,) = (text for name, text in contents(archive).items() if name.endswith(("/METADATA", "/PKG-INFO")))
    return Metadata.from_email(text)


def requirements(distribution, extra=""):
    """What a distribution with this extra asks for on Python 3.11, which every plugin supports."""
    where = {"extra": extra, "python_version": "3.11"}
    return [need for need in distribution.requires_dist if not need.marker or need.marker.evaluate(where)]


def closure(wheels, extra=""):
    """The names of our distributions that `crossdock[extra]` installs, and their requirements on others."""
    ours, others = {"crossdock"}, []
    waiting = requirements(wheels["crossdock"], extra)
    while waiting:
        need = waiting.pop()
        name = canonicalize_name(need.name)
        if name not in wheels:
            others.append(need)
        else:
            ours.add(name)
            waiting += [inner for each in need.extras or [""] for inner in requirements(wheels[name], each)]
    return ours, others
