"""Kills and generated values: nothing is lost, and nothing wrong. `tox -e campaign` is the full size."""

import ast
import base64
import os
import subprocess

import pytest

from crossdock._kernel.buffers import byte_view
from support import generating
from support.processes import command, environment

KILLS = int(os.environ.get("TEST_KILLS", "100"))  # in each mode
VALUES = int(os.environ.get("TEST_VALUES", "500"))  # in each quarter

STORM = """
from support import storm
print(storm.main(int(sys.argv[1]), sys.argv[2]))
"""


def storm(kills, spill, fault=""):
    settings = environment({"OPENBLAS_NUM_THREADS": "1"})
    return subprocess.run(
        command(fault + STORM, [kills, spill]), capture_output=True, text=True, env=settings
    )


def test_a_storm_of_kills(any_store, tmp_path):
    done = storm(KILLS, tmp_path / "spill")
    assert (done.returncode, done.stderr) == (0, "")
    kills, steps, repairs = ast.literal_eval(done.stdout)
    print(f"\n{sum(kills.values()):,} kills, {repairs:,} repairs, {steps:,} finished steps: {kills}")
    assert sum(kills.values()) == KILLS
    assert min(steps / 10, repairs) > KILLS / 100  # so the workers neither died before they began, nor idled


@pytest.mark.parametrize("quarter", range(4))  # which can run side by side, as the modes can
def test_generated_values(store, quarter):
    families = generating.round_trips(store, range(quarter * VALUES, (quarter + 1) * VALUES))
    print(f"\n{sum(families.values()):,} values: {families}")
    assert sum(families.values()) == VALUES
    assert families.keys() >= {family for family, share in generating.SHARES.items() if share * VALUES > 6000}


FAULTS = {
    "a replace that deletes first": """
from crossdock._store import changes
real = changes.put
def put(directory, image, *rest):
    if "/" in (image.name or "") and "stream" not in image.name:  # no other process sees these names
        changes.delete(directory, image.name)
    return real(directory, image, *rest)
changes.put = put
""",
    "a file that is visible before its end is written": """
from crossdock._store import changes
real = changes.publish
def publish(directory, image, staged, *rest):
    if image.size < 70_000:
        return real(directory, image, staged, *rest)
    end = os.pread(staged.descriptor, 8, image.size - 8)
    with open(f"/proc/self/fd/{staged.descriptor}", "r+b") as file:
        os.pwrite(file.fileno(), bytes(8), image.size - 8)
        replaced = real(directory, image, staged, *rest)
        os.pwrite(file.fileno(), end, image.size - 8)
    return replaced
changes.publish = publish
""",
    "no repair after a death": """
from crossdock._store import mutex
mutex.repair = lambda *_: None
""",
    "holders that are overlooked": """
from crossdock._store import system

real = system.try_lock
system.try_lock = lambda fd, mode: "/retired/" in os.readlink(f"/proc/self/fd/{fd}") or real(fd, mode)
""",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_storm_catches_a_broken_store(tmp_path, fault):
    done = storm(3000, tmp_path / "spill", FAULTS[fault])  # it stops at the first fault that it finds
    assert done.returncode == 1
    signs = [
        "lost: ",
        "wrong: ",
        "deleted while nothing held it",
        "no longer in the store",
        "FileExistsError",
    ]
    assert any(sign in done.stderr for sign in signs), done.stderr


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("python.inline._from_base64", lambda text: base64.b64decode(text).replace(b"\0", b" ")),
        ("numpy.tensors.array_buffer", lambda array: byte_view(array.ravel("K"))),  # in the order of memory
    ],
)
def test_the_values_catch_a_broken_type(store, monkeypatch, target, fault):
    monkeypatch.setattr(f"crossdock._types.{target}", fault)
    with pytest.raises(AssertionError, match=r"wrong: the \w+ of seed"):
        generating.round_trips(store, range(2000))
