"""Which directories may serve as a store, and what happens on a disk."""

import os
import pickle
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import directory, system
from support.processes import files_in, run


@pytest.fixture
def default_path(memory_path, monkeypatch):
    """Where the default store would be, moved out of the user's way."""
    monkeypatch.delenv("CROSSDOCK_STORE")
    monkeypatch.setattr(directory, "SHARED_MEMORY", memory_path)
    return Path(memory_path, f"crossdock-{os.geteuid()}")


def test_everything_is_private_whatever_the_umask(tmp_path):
    run(
        "os.umask(0); cd.connect(sys.argv[1], limit=0, spill=sys.argv[2]).put(1)",
        tmp_path / "a/b",
        tmp_path / "c/d",
    )
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o700, 0o600}


def test_the_default_store_is_made_again_if_it_is_removed(default_path):
    cd.put(1)
    assert stat.S_IMODE(default_path.stat().st_mode) == 0o700
    shutil.rmtree(default_path)
    assert cd.get(cd.put(2)) == 2


def test_a_planted_link_is_refused(default_path, tmp_path):
    cd.put(1)
    still_open = cd.connect()
    shutil.rmtree(default_path)
    default_path.symlink_to(tmp_path)
    for call in (cd.connect, cd.ls, lambda: cd.connect(default_path), lambda: still_open.put(1)):
        with pytest.raises(cd.StoreError, match=r"is a symbolic link.*CROSSDOCK_STORE"):
            call()
    assert os.listdir(tmp_path) == []


def test_a_directory_that_others_can_write_is_refused(default_path):
    default_path.mkdir()
    default_path.chmod(0o777)
    with pytest.raises(cd.StoreError, match="can be written by other users"):
        cd.connect()


def test_an_open_default_store_uses_no_directory_that_was_planted_since(default_path, memory_path):
    store = cd.connect()
    with store.stream("chunks") as writer:
        writer.write(np.ones(3))
    handle, chunks = store.handle(store.put(np.ones(100_000), name="model")), store.get("chunks")
    pickled = pickle.dumps(store)
    shutil.copytree(default_path, planted := Path(memory_path, "planted"), symlinks=True)
    cd.connect(planted).put("planted", name="model")
    shutil.rmtree(default_path)
    planted.chmod(0o777)
    planted.rename(default_path)
    before = files_in(default_path)
    for call in (
        lambda: store.get("model"),
        lambda: store.exists("model"),
        lambda: store.put("secret"),
        lambda: store.delete("model"),
        lambda: store.cached("model", list, key=1),
        lambda: pickle.loads(pickled).get("model"),
        lambda: list(chunks),
        handle.open,
        store.ls,
    ):
        with pytest.raises(cd.StoreError, match="can be written by other users"):
            call()
    assert files_in(default_path) == before


def test_a_reader_takes_the_place_of_a_default_store_that_was_removed(default_path):
    store = cd.connect()
    shutil.rmtree(default_path)
    assert (store.exists("model"), stat.S_IMODE(default_path.stat().st_mode)) == (False, 0o700)
    assert store.get(store.put(1)) == 1


def test_objects_can_be_held_up_to_the_hard_limit_on_descriptors():
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 600))  # the soft limit of a shell on macOS
        ids, held = [cd.put(np.full(9000, at)) for at in range(600)], []
        try:
            held += map(cd.get, ids)
        except cd.StoreError as error:
            print(len(held) > 580, "too many open files" in str(error))
    """
    assert run(code, env={"TEST_PORTABLE": "1"}) == "True True"


def test_a_directory_of_another_user_is_refused(default_path, monkeypatch):
    owner = os.geteuid()
    default_path.with_name(f"crossdock-{owner + 1}").mkdir(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    with pytest.raises(cd.StoreError, match=rf"belongs to another user \(uid {owner}\)"):
        cd.connect()


READ_ONLY = """
    cd.convert(np.ones(1)), cd.connect(sys.argv[2]).verify()  # imports, which another user may not read
    cd.connect(sys.argv[2]).ls()
    if sys.argv[3] == "mode" and os.geteuid() == 0:
        os.setuid(65534)
    store = cd.connect(sys.argv[1])
    derived = store.node("x").handle.derived("key", lambda: cd.Node("test::Private"))
    print(store.get("x").sum(), len(store.ls()), store.exists("y"), store.verify(), derived.handle)
    for change in (lambda: store.put(1), lambda: store.delete("x"), store.gc):
        try:
            change()
        except cd.StoreError as error:
            print("read-only" in str(error))
"""
READ_ONLY_SAYS = ["100000.0", "1", "False", "[]", "None", "True", "True", "True"]


def test_a_store_on_a_read_only_mount_can_be_read(store, mounting, tmp_path):
    store.put(np.ones(100_000), name="x")
    wrapper = mounting('mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"', store.path)
    assert run(READ_ONLY, store.path, tmp_path, "mount", wrapper=wrapper).split() == READ_ONLY_SAYS


def test_a_store_without_write_permission_can_be_read(store, memory_path, tmp_path):
    store.put(np.ones(100_000), name="x")
    subprocess.run(["chmod", "-R", "a+rX,a-w", memory_path], check=True)
    try:
        assert run(READ_ONLY, store.path, tmp_path, "mode").split() == READ_ONLY_SAYS
    finally:
        subprocess.run(["chmod", "-R", "u+w", memory_path], check=True)


def test_a_network_file_system_is_refused_by_name(tmp_path, monkeypatch):
    device = tmp_path.stat().st_dev
    table = tmp_path / "mountinfo"
    table.write_text(
        f"36 35 {os.major(device)}:{os.minor(device)} / /home rw shared:1 - nfs4 server:/home rw\n"
    )
    monkeypatch.setattr(system, "MOUNT_TABLE", str(table))
    with pytest.raises(cd.StoreError, match=r"network file system \(nfs4\).*local disk"):
        cd.connect(tmp_path / "store")


def test_windows_gets_a_clear_message_and_can_still_convert():
    code = """
        import sys
        sys.modules["fcntl"] = None
        import crossdock as cd
        print(cd.convert([1]))
        sys.platform = "win32"
        from crossdock import put
        try:
            put(1)
        except cd.StoreError as error:
            print(error)
    """
    assert run(code, prelude="").startswith(
        "[1]\na crossdock store needs POSIX file locks and links, which Windows"
    )


def test_the_fallback_makes_no_linux_only_call(tmp_path):
    code = """
        import ctypes
        from crossdock._store import mapping
        del os.O_TMPFILE, os.posix_fallocate, os.sched_getaffinity
        mapping._libc.madvise = None
        opened = []
        sys.addaudithook(lambda event, args: event in ("open", "os.link") and opened.append(str(args[0])))
        store = cd.connect(sys.argv[1], limit="20MiB", spill=sys.argv[1] + "/spill")
        with store.create(2 << 20, "f8") as draft:
            draft.array[:] = 1
        print(store.get(draft.id).sum(), store.get(store.put(np.ones(2 << 20))).sum(), store.gc())
        print([path for path in opened if path.startswith("/proc")])
    """
    assert run(code, tmp_path, env={"TEST_PORTABLE": "1"}).splitlines() == ["2097152.0 2097152.0 0", "[]"]


@pytest.mark.parametrize("path", ["file", "file/store"])
def test_a_file_is_no_store(tmp_path, path):
    (tmp_path / "file").touch()
    with pytest.raises(cd.StoreError, match="is not a directory"):
        cd.connect(tmp_path / path)


def test_files_that_are_not_the_stores_own_are_never_touched(tmp_path):
    theirs = ["kids/photo.jpg", "names/list.txt", "objects/ab", "retired/1999", "staging/notes.part"]
    for name in theirs:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("mine")
    store = cd.connect(tmp_path)
    store.delete(store.put(1, name="x"))
    assert (store.gc(), store.ls(), files_in(tmp_path)) == (0, [], theirs)
    (tmp_path / "ledger").write_text("2024-01-01 rent 900")
    with pytest.raises(cd.StoreError, match="'ledger' that is not crossdock's"):
        cd.connect(tmp_path)
    assert (tmp_path / "ledger").read_text() == "2024-01-01 rent 900"


@pytest.mark.parametrize("links", ["kept", "followed", "skipped"])
def test_a_copy_that_lost_its_links_is_whole(store, tmp_path, links):
    child = store.node(store.put("inside", name="child")).handle
    child.derived("key", lambda: cd.Node("test::Derived"))
    store.put(cd.Node("crossdock::List", members={"0": child}), name="parent")
    store.delete("child")

    def skip(folder, names):
        return [name for name in names if links == "skipped" and Path(folder, name).is_symlink()]

    copy = cd.connect(shutil.copytree(store.path, tmp_path / "copy", symlinks=links == "kept", ignore=skip))
    copy.gc()
    assert copy.get("parent") == ["inside"]
    copy.delete("parent")
    assert files_in(copy.path) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_on_a_disk_each_step_is_synced_before_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "file_system", lambda path: "ext4")  # the temporary directory may be a tmpfs
    store, steps = cd.connect(tmp_path), []
    store.put(1, name="x")

    def spy(name, describe):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, **k: steps.append(f"{name} {describe(*a)}") or real(*a, **k))

    spy("fsync", lambda fd: Path(os.readlink(f"/proc/self/fd/{fd}")).name if os.path.isdir(fd) else "file")
    spy("link", lambda source, target: Path(target).parent.name)
    spy("rename", lambda source, target: Path(target).parent.name)
    store.put(2, name="x")
    assert steps == [
        "fsync file",
        "link objects",
        "fsync objects",
        "rename names",
        "fsync names",
        "rename retired",
    ]
