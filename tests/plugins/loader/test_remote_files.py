"""Files in a bucket of S3, or behind a URL with secrets."""

import http.server
import traceback

import fsspec
import pytest

from crossdock_loader import Files, Loader
from support.buckets import mock_bucket
from support.serving import serving


@pytest.fixture
def s3(monkeypatch):
    with mock_bucket(monkeypatch) as bucket:
        yield bucket


def test_an_object_is_one_request_whatever_was_listed_before(s3):
    options = s3.options | {"default_block_size": 300}
    s3.put("in/old", b"")
    fsspec.filesystem("s3", **options).ls(s3.url("in"))
    s3.put("in/new", b"1" * 1000)
    s3.replace_after_each_get("in/new", iter([b"2" * 1000]))
    s3.requests.clear()
    files = Files([s3.url("in/old"), s3.url("in/new")], storage_options=options)
    assert list(Loader(files, 2)) == [[b"", b"1" * 1000]]
    assert files[1] == b"2" * 1000
    assert sorted(method for method, _ in s3.requests) == ["GET", "GET", "GET", "PUT"]


def test_an_object_that_cannot_be_had_is_an_error_that_names_it(s3):
    for options, kind, message in [
        (s3.unreachable, OSError, "Could not connect"),
        (s3.options, FileNotFoundError, "No such file"),
    ]:
        files = Files([s3.url("a.jpg")], storage_options=options)
        for call in (lambda files: files[0], lambda files: list(Loader(files))):
            with pytest.raises(kind, match=message) as caught:
                call(files)
            assert caught.value.filename == s3.url("a.jpg")


class Forbidding(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404 if "absent" in self.path else 403)

    def log_message(self, *arguments):
        pass


TOKEN = "made-up-token"


@pytest.mark.parametrize("name", ["absent", "forbidden"])
def test_no_error_shows_a_secret(name, way):
    with serving(Forbidding) as root:
        files = Files([f"{root.replace('//', f'//me:{TOKEN}@')}/{name}?signature={TOKEN}"])
        with pytest.raises(OSError, match=f"{root}/{name}'") as caught, Loader(files, **way) as loader:
            list(loader)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
