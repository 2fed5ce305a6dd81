"""Every promise holds on overlayfs, the root file system of a container."""

import re
import subprocess
import sys

import numpy as np
import pytest

import crossdock as cd
from support.processes import MOUNT_OVERLAY, ROOT, environment, run


@pytest.fixture
def container(mounting, memory_path):
    """The start of a command line that sees an overlay mount at `memory_path`/root."""
    # The kernel leaves a folder in its work directory that not even its owner may list.
    yield mounting(MOUNT_OVERLAY, memory_path)
    subprocess.run(["chmod", "-R", "u+rwX", memory_path], check=True)


@pytest.fixture
def inside(container, memory_path):
    """Runs code whose default store lies on the overlay."""
    settings = {"CROSSDOCK_STORE": f"{memory_path}/root/store"}
    return lambda code, *args: run(code, *args, wrapper=container, env=settings)


@pytest.mark.parametrize(
    "tests",
    [["store", "-k", "overlay and not storm"], ["streams", "-k", "overlay"]],
    ids=["store", "streams"],
)
def test_the_tests_of_the_other_modes_pass(container, memory_path, tests):
    pass_on_overlay(container, memory_path, *tests)


def test_a_storm_of_kills(container, memory_path):
    print(
        pass_on_overlay(
            container, memory_path, "store/test_campaign.py", "-k", "overlay", "-s", "--timeout=0"
        )
    )


def pass_on_overlay(container, memory_path, path, *options):
    tests = [f"tests/core/{path}", *options, f"--basetemp={memory_path}/root/tmp"]
    done = subprocess.run(
        [*container, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env=environment({"TEST_STORES": "overlay"}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\d+ passed", done.stdout)
    return done.stdout


def test_what_a_store_in_memory_spills_there_is_held(container, memory_path):
    code = """
        from support.processes import files_in
        store = cd.connect(limit="100KiB", spill=sys.argv[1])
        parts = [store.stage(np.full(size, 1)) for size in (10_000, 10_000, 3, 300_000)]
        store.gc()
        oid = store.assemble(parts)
        print(store.get(oid).sum(), len(files_in(sys.argv[1])))
        store.delete(oid)
        del parts
        print(files_in(store.path), files_in(sys.argv[1]))
    """
    assert run(code, f"{memory_path}/root/spill", wrapper=container).splitlines() == ["320003 2", "[] []"]


HOLD_300 = """
    import resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, int(sys.argv[1])))
    store, held = cd.connect(), []
    try:
        for at in range(300):
            held.append(store.stage(at))
        own = [open(os.devnull).close() for _ in range(20)]
    except cd.StoreError as error:
        print(error)
        del held[-10:]
    store.gc()
    print([store.get(handle) for handle in held] == list(range(len(held))), len(held))
"""


def test_more_objects_can_be_held_than_the_soft_limit_has_descriptors(inside):
    assert inside(HOLD_300, 1024) == "True 300"


def test_the_hard_limit_on_descriptors_is_named_and_nothing_is_lost(inside):
    assert re.fullmatch(
        r".*too many open files. On overlayfs.*ulimit -n.*\nTrue 1\d\d", inside(HOLD_300, 128)
    )


@pytest.mark.parametrize("first", ["delete", "link"])
def test_a_store_that_came_with_the_image_keeps_its_children(inside, memory_path, first):
    image = cd.connect(f"{memory_path}/image/store")
    image.assemble([image.put(np.ones(10_000), name="part"), image.stage(np.ones(5))], name="whole")
    code = """
        from support.processes import files_in
        store = cd.connect()
        if sys.argv[1] == "link":
            store.delete(store.assemble(["part"]))
        store.delete("part")
        print(store.get("whole").sum())
        store.delete("whole")
        store.gc()
        print(files_in(store.path))
    """
    assert inside(code, first).splitlines() == ["10005.0", "[]"]
