"""save replaces a file in one step or not at all, and load only reads."""

import errno
import fcntl
import os
import stat
import struct
from pathlib import Path

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import system
from support.processes import calls_of, run


@pytest.fixture(params=["memory", "disk", "portable"])
def path(request, memory_path, tmp_path, monkeypatch):
    """A saved file, alone in its folder. `portable` has no unnamed files, as a network file system."""
    if request.param == "portable":
        monkeypatch.setattr(system, "LINUX", False)
        monkeypatch.setenv("TEST_PORTABLE", "1")
    path = Path(memory_path if request.param == "memory" else tmp_path, "saved", "value")
    path.parent.mkdir()
    cd.save("old", path)
    return path


AT_EVERY_STEP = """
    import itertools, signal
    path, how = sys.argv[1:]
    new, calls = np.arange(600_000), "open pwrite pwritev ftruncate fchmod fsync link replace close unlink"

    def save_until(last):
        steps = itertools.count()
        def counted(call):
            def step(*args, **kwargs):
                result = call(*args, **kwargs)
                if next(steps) == last:
                    os.kill(os.getpid(), getattr(signal, how))
                return result
            return step
        for name in calls.split():
            setattr(os, name, counted(getattr(os, name)))
        try:
            cd.save(new, path)
        except KeyboardInterrupt:
            os._exit(1)
        os._exit(0)

    for last in itertools.count():
        cd.save("old", path)
        status = os.waitpid(os.fork() or save_until(last), 0)[1]
        found = cd.load(path)
        assert found == "old" if type(found) is str else (found == new).all()
        litter = set(os.listdir(os.path.dirname(path))) - {"value"}
        print("old" if type(found) is str else "new", len(litter))
        for name in litter:
            os.remove(os.path.join(os.path.dirname(path), name))
        if not status:
            break
"""


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_kill_at_any_step_leaves_the_old_file_or_the_new(path, how):
    outcomes = run(AT_EVERY_STEP, path, how, env={"OPENBLAS_NUM_THREADS": "1"}).splitlines()
    versions = [outcome.split()[0] for outcome in outcomes]
    assert versions == sorted(versions, reverse=True)
    assert (versions.count("old") >= 7, versions.count("new") >= 2) == (True, True)
    littered = sum(outcome.endswith(" 1") for outcome in outcomes)
    if how == "SIGINT":
        assert littered == 0
    elif system.LINUX:
        assert littered == 1  # between naming the finished file and renaming it


def test_the_new_file_is_synced_before_it_takes_the_name(path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        os, "fsync", lambda file: seen.append((stat.S_ISDIR(os.fstat(file).st_mode), cd.load(path)))
    )
    cd.save("new", path)
    assert seen == [(False, "old"), (True, "new")]


def test_a_quota_that_shows_only_at_the_sync_leaves_the_old_file(path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(cd.StoreFull, match=r"no room for the \d+ bytes of .*value'.*Nothing was changed"):
        cd.save("new", path)
    assert (cd.load(path), os.listdir(path.parent)) == ("old", ["value"])


@pytest.mark.parametrize("portable", ["", "1"])
def test_a_full_disk_leaves_the_old_file_and_its_space(mounting, tmp_path, portable):
    code = """
        os.chdir(sys.argv[1])
        old = np.arange(400_000)
        cd.save(old, "value")
        free = os.statvfs(".").f_bfree
        try:
            cd.save(np.ones(800_000), "value")
        except cd.StoreFull as error:
            print(error.errno, (cd.load("value") == old).all(), os.listdir(), os.statvfs(".").f_bfree == free)
    """
    wrapper = mounting('mount -t tmpfs -o size=8m none "$0"', tmp_path)
    assert run(code, tmp_path, wrapper=wrapper, env={"TEST_PORTABLE": portable}) == "28 True ['value'] True"


def test_load_needs_no_store_no_lock_and_no_writing(mounting, tmp_path):
    cd.save({"x": np.arange(100_000)}, tmp_path / "value")
    code = """
        import fcntl
        from crossdock._tools.cli.main import main
        del fcntl.flock, fcntl.lockf, fcntl.fcntl
        print(cd.load(sys.argv[1])["x"][-1])
        assert main(["verify", sys.argv[1]]) == main(["info", sys.argv[1]]) == 0
        for path in sys.argv[1], sys.argv[1] + "2":
            try:
                cd.save(1, path)
            except OSError as error:
                print(error.strerror, error.filename == path)
    """
    wrapper = mounting('mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"', tmp_path)
    lines = run(
        code, tmp_path / "value", wrapper=wrapper, env={"CROSSDOCK_STORE": f"{tmp_path}/no"}
    ).splitlines()
    assert lines[:2] + lines[-2:] == ["99999", "none damaged"] + ["Read-only file system True"] * 2


def test_racing_savers_leave_one_whole_file_at_every_moment(path):
    code = """
        def save(number):
            for _ in range(10):
                cd.save(np.full(20_000, number), sys.argv[1])
                assert len(set(cd.load(sys.argv[1]))) == 1
            os._exit(0)
        print([os.waitpid(child, 0)[1] for child in [os.fork() or save(number) for number in range(3)]])
    """
    assert run(code, path, env={"OPENBLAS_NUM_THREADS": "1"}) == "[0, 0, 0]"
    assert os.listdir(path.parent) == ["value"]


def test_a_new_file_follows_the_umask_and_a_replaced_one_keeps_its_mode(path):
    before = os.umask(0o027)
    try:
        cd.save(1, path.with_name("new"))
        assert stat.S_IMODE(path.with_name("new").stat().st_mode) == 0o640
        for mode in (0o600, 0o664):
            path.chmod(mode)
            cd.save(1, path)
            assert stat.S_IMODE(path.stat().st_mode) == mode
    finally:
        os.umask(before)


def test_on_macos_the_drive_is_told_to_empty_its_cache(path, monkeypatch):
    asked, synced = [], calls_of(monkeypatch, os, "fsync")

    def full_sync(descriptor, command):
        asked.append(command)
        if len(asked) > 2:  # as on a share that does not have it
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    cd.save(1, path)
    assert (asked, synced) == ([51, 51], [])
    cd.save(2, path)
    assert (len(synced), cd.load(path)) == (2, 2)


def by_save(path):
    cd.save("new", path)


def by_a_library_that_renames(path):
    with cd.replacing(path) as draft:
        cd.save("new", other := f"{draft}.other")
        os.replace(other, draft)


def access_list(user):
    """The owner and that user may read and write, and the file's group may do neither."""
    entries = [(1, 6, -1), (2, 6, user), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def access(path):
    status, lists = path.stat(), {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, lists


@pytest.mark.parametrize("replace", [by_save, by_a_library_that_renames])
@pytest.mark.parametrize("has_list", [False, True])
def test_nobody_gains_or_loses_access(path, replace, has_list):
    os.setxattr(path.parent, "system.posix_acl_default", access_list(4001))
    path.chmod(0o640)
    if has_list:
        os.setxattr(path, "system.posix_acl_access", access_list(4002))
    os.chown(path, *(4003, 4004) if os.geteuid() == 0 else (-1, max(os.getgid(), *os.getgroups(), 0)))
    before = access(path)
    replace(path)
    assert (access(path), cd.load(path), os.listdir(path.parent)) == (before, "new", ["value"])


@pytest.mark.parametrize("replace", [by_save, by_a_library_that_renames])
def test_a_file_whose_access_cannot_be_kept_is_left(path, replace, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    os.setxattr(path, "system.posix_acl_access", access_list(4002))
    monkeypatch.setattr(os, "setxattr", refuse)
    with pytest.raises(PermissionError, match=r"cannot be given the owner.*Remove it first.*value'"):
        replace(path)
    assert (cd.load(path), os.listdir(path.parent)) == ("old", ["value"])


def test_a_link_is_followed(path):
    latest = path.parent.with_name("latest")
    latest.symlink_to(path)
    cd.save("new", latest)
    assert (latest.is_symlink(), cd.load(path)) == (True, "new")


def test_any_name_of_a_file_will_do(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    monkeypatch.setenv("HOME", str(path.parent))
    names = ["n" * 255, "-x; $(y) *", "é\udc80\n"]
    for name in names:
        cd.save(name, name)
        assert cd.load(f"~/{name}") == name
    assert sorted(os.listdir()) == sorted([*names, "value"])


def test_a_path_that_is_no_file_is_refused_and_left_alone(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    cases = [
        (pipe, cd.ArgumentValueError, "pipe': it is a pipe"),
        (tmp_path, IsADirectoryError, tmp_path.name),
        (tmp_path / "no" / "value", FileNotFoundError, "no/value'"),
        (f"{tmp_path}/no/", FileNotFoundError, "no/'"),
        ("s3://bucket/value", cd.ArgumentValueError, "mounted file system"),
        ("", cd.ArgumentValueError, "path of a file"),
        ({"swapped": 1}, cd.ArgumentTypeError, r"path\) takes the path of a file, not a dict"),
        (1, cd.ArgumentTypeError, "not a int"),
    ]
    for path, kind, message in cases:
        for call in (cd.load, lambda path: cd.save(1, path)):
            with pytest.raises(kind, match=message):
                call(path)
    assert (os.listdir(tmp_path), pipe.is_fifo()) == (["pipe"], True)
