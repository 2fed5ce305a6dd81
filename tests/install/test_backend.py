"""Where the requirements point when pip builds its own clone of a git URL that these tests cannot reach."""

import sys

import pytest

from install import archives
from install.environments import call


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("https://example.invalid/a/b.git", "git+{origin}@{commit}#subdirectory=core"),
        ("ssh://git@example.invalid:2222/a/b.git", "git+{origin}@{commit}#subdirectory=core"),
        ("https://secret@example.invalid/a/b.git", "{folder}/core"),
        ("https://me:secret@example.invalid/a/b.git", "{folder}/core"),
    ],
)
def test_the_parts_come_from_the_same_commit_unless_the_url_has_a_token(
    repository, tmp_path, origin, expected
):
    folder = tmp_path / "pip-req-build-abc"
    call("git", "clone", repository, folder)
    call("git", "remote", "set-url", "origin", origin, cwd=folder)
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=folder)
    (core,) = archives.requirements(archives.metadata(*folder.glob("dist/*.whl")))
    commit = call("git", "rev-parse", "HEAD", cwd=folder)
    assert core.url == expected.format(origin=origin, commit=commit, folder=folder.as_uri())
