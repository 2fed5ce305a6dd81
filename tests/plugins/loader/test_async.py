"""Async sources, and files from disks, archives and servers."""

import asyncio
import http.server
import threading
import zipfile

import pytest

from crossdock_loader import Files, Loader, rng
from support.processes import run
from support.serving import serving


@pytest.fixture
def meeting():
    class Meeting:
        """No request is answered until `size` of them wait at once, and later ones are answered first."""

        def __init__(self, size, length):
            self.size, self.length, self.waiting, self.most, self.full = size, length, 0, 0, None

        def __len__(self):
            return self.length

        async def __getitem__(self, index):
            self.full = self.full or asyncio.Event()
            self.waiting += 1
            self.most = max(self.most, self.waiting)
            if self.waiting == self.size:
                self.full.set()
            first = rng().random()
            await asyncio.wait_for(self.full.wait(), 20)
            await asyncio.sleep((self.length - index) / 10_000)
            self.waiting -= 1
            return index, self.most, first + rng().random()

    return Meeting


@pytest.mark.parametrize("batch_size", [1, 20])
def test_requests_are_in_flight_together_up_to_the_limit(meeting, source, way, batch_size):
    with Loader(meeting(8, 40), batch_size, concurrency=8, seed=0, **way) as loader:
        rows = [row for batch in loader for row in zip(*batch, strict=True)]
    draws = next(iter(Loader(source(lambda _: rng().random() + rng().random(), 40), 40, seed=0)))
    assert rows == [(index, 8, draws[index]) for index in range(40)]


def test_a_loader_works_inside_a_running_event_loop(meeting):
    async def cell():
        return [batch[0].tolist() for batch in Loader(meeting(2, 4), 2)]

    assert asyncio.run(cell()) == [[0, 1], [2, 3]]


class Session:
    def __init__(self, fail_at=None, error=None):
        self.events, self.loops, self.fail_at, self.error = [], set(), fail_at, error

    async def __aenter__(self):
        if self.fail_at == "enter":
            raise self.error
        self.events.append("enter")

    async def __aexit__(self, *exception):
        self.events.append("exit")

    def __len__(self):
        return 6

    async def __getitem__(self, index):
        assert self.events[-1] == "enter"
        self.loops.add(asyncio.get_running_loop())
        if index == self.fail_at:
            raise self.error
        return await asyncio.to_thread(abs, index)


def test_a_source_is_entered_for_each_epoch_and_always_on_one_loop():
    session, threads = Session(), set(threading.enumerate())
    list(Loader(session, 2))
    list(zip(Loader(session, 2, num_workers=2), Loader(session, 2), strict=True))
    next(iter(Loader(session)))
    assert (session.events, len(session.loops)) == (["enter", "exit"] * 3, 1)
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("fail_at", "error", "message"),
    [
        (3, KeyError("k"), r"sample 3\."),
        ("enter", OSError("no route"), "no route"),
        (3, SystemExit("bye"), "bye"),
    ],
)
def test_an_async_error_reaches_the_loop_over_the_loader(workers, fail_at, error, message):
    with pytest.raises(type(error), match=message):
        list(Loader(Session(fail_at, error), 2, num_workers=workers))
    assert len(list(Loader(Session(), 2))) == 3


def test_leaving_early_cancels_the_requests():
    started, cancelled = [], []

    class Stalling(Session):
        async def __getitem__(self, index):
            try:
                if index:
                    started.append(index)
                    await asyncio.Event().wait()
                while not started:  # or the loop could be left with no request to cancel
                    await asyncio.sleep(0.001)
                return index
            except asyncio.CancelledError:
                cancelled.append(index)
                raise

    next(iter(Loader(Stalling(), num_workers=2)))
    assert sorted(cancelled) == sorted(started) != []


def test_an_async_getitems_is_awaited_once_for_a_batch():
    class Batched(Session):
        async def __getitems__(self, indices):
            return [sum(indices)] * len(indices)

    assert [batch.tolist() for batch in Loader(Batched(), 3)] == [[3, 3, 3], [12, 12, 12]]


@pytest.fixture(scope="module")
def server():
    together = threading.Barrier(12)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/together"):
                together.wait(20)
            self.send_response(404 if "missing" in self.path else 200)
            body = (self.headers.get("X-Say", "") + self.path).encode()
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with serving(Handler) as url:
        yield url


def test_urls_are_fetched_together_and_may_be_mixed_with_paths(server, tmp_path, way):
    (tmp_path / "local").write_bytes(b"local")
    paths = [f"/together/{n}::a?b=*" for n in range(12)]
    files = Files(
        [*(server + path for path in paths), tmp_path / "local"], storage_options={"headers": {"X-Say": "hi"}}
    )
    with Loader(files, 3, **way) as loader:
        assert [data for batch in loader for data in batch] == [*(f"hi{p}".encode() for p in paths), b"local"]


def test_a_missing_file_is_named_but_not_its_signature(server, tmp_path):
    for name, shown in [
        (f"{server}/missing?signature=1", f"{server}/missing"),
        (tmp_path / "a", tmp_path / "a"),
    ]:
        with pytest.raises(FileNotFoundError) as caught:
            list(Loader(Files([f"{server}/found", name]), 2))
        assert caught.value.__notes__ == [f"Raised while loading sample 1 ('{shown}')."]
    assert Files([f"{server}/found"])[0] == b"/found"


def test_a_signed_url_is_sent_as_it_is_written(server):
    files = Files([f"{server}/a%3Ab?key=x%2Fy%3D&sig=%7e", f"{server}/a b?c=é"])
    sent = [b"/a%3Ab?key=x%2Fy%3D&sig=%7e", b"/a%20b?c=%C3%A9"]
    assert [files[0], files[1]] == next(iter(Loader(files, 2))) == sent


def test_any_url_of_fsspec_is_read(server, tmp_path):
    (tmp_path / "a").write_bytes(b"file")
    options = {"simplecache": {"cache_storage": str(tmp_path / "cached")}}
    assert list(Loader(Files([f"file://{tmp_path}/a"]))) == [[b"file"]]
    assert list(Loader(Files([f"simplecache::{server}/b"], storage_options=options))) == [[b"/b"]]


def test_paths_are_taken_as_they_are_written(tmp_path, monkeypatch):
    names = ["a[1].bin", "*", "~", "x::y", "c:d", "é \n"]
    for name in names:
        (tmp_path / name).write_text(name)
    monkeypatch.chdir(tmp_path)
    files = Files(names, labels=range(6))
    monkeypatch.chdir("/")
    ((data, labels),) = Loader(files, 6)
    assert (data, labels.tolist()) == ([name.encode() for name in names], list(range(6)))


def test_members_of_archives_are_read(tmp_path, way):
    for archive in "ab":
        with zipfile.ZipFile(tmp_path / f"{archive}.zip", "w") as file:
            for member in "12":
                file.writestr(f"in/{member}", archive + member)
    names = ["a1", "a2", "b1", "a1"]
    urls = [f"zip://in/{member}::{tmp_path}/{archive}.zip" for archive, member in names]
    with Loader(Files(urls), 4, **way) as loader:
        assert list(loader) == [[name.encode() for name in names]]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Files("*.jpg"), TypeError, "ordered list"),
        (lambda: Files([3]), TypeError, "not 3"),
        (lambda: Files(["a"], labels=[]), ValueError, "1 files, but 0 labels"),
        (lambda: Files(["nothing://a"]), ValueError, "'nothing' URLs"),
    ],
)
def test_bad_files_are_refused_at_once(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_an_async_source_can_use_threads_after_the_main_thread_has_ended():
    code = """
        import asyncio, threading
        from crossdock_loader import Loader

        class Squares:
            def __len__(self): return 3
            async def __getitem__(self, index): return await asyncio.to_thread(pow, index, 2)

        def train():
            threading.main_thread().join()
            print([batch.tolist() for batch in Loader(Squares(), 3)])

        threading.Thread(target=train).start()
    """
    assert run(code) == "[[0, 1, 4]]"
