"""Where the requirements point when pip builds its own clone of a git URL that these tests cannot reach."""

import sys

import pytest

from install import archives
from install.environments import call


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("https://example.invalid/a/b.git", "git+{origin}@{commit}#subdirectory={part}"),
        ("ssh://git@example.invalid:2222/a/b.git", "git+{origin}@{commit}#subdirectory={part}"),
        ("https://secret@example.invalid/a/b.git", "{folder}/{part}"),
        ("https://me:secret@example.invalid/a/b.git", "{folder}/{part}"),
    ],
)
def test_the_parts_come_from_the_same_commit_unless_the_url_has_a_token(
    repository, tmp_path, origin, expected
):
    folder = tmp_path / "pip-req-build-abc"
    call("git", "clone", repository, folder)
    call("git", "remote", "set-url", "origin", origin, cwd=folder)
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=folder)
    needs = archives.requirements(archives.metadata(*folder.glob("dist/*.whl")))
    commit = call("git", "rev-parse", "HEAD", cwd=folder)
    assert [need.url for need in needs] == [
        expected.format(origin=origin, commit=commit, folder=folder.as_uri(), part=part)
        for part in ("core", "plugins/tables")
    ]
