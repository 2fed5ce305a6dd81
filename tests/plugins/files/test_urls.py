"""A URL is fetched as it is given, and written where it says."""

import http.server
import io
import traceback
import zipfile

import fsspec
import pytest

import crossdock as cd
import crossdock_files as files
from support.serving import serving

TEXT = b"n\n1\n"
SIGNED = "?scope=eu%2Fread&until=00%3A00&signature=q%2fz%2B8%3D~"


@pytest.fixture
def site():
    """A server's URL and its pages: bytes, or a target to redirect to. Any other request is forbidden."""
    pages = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path, b"")
            self.send_response(302 if isinstance(page, str) else 200 if page else 403)
            if isinstance(page, str):
                self.send_header("Location", page)
                page = b""
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, *arguments):
            pass

    with serving(Handler) as root:
        yield root, pages


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (f"/a.csv{SIGNED}", None),
        ("/shop::orders.csv", None),
        ("/refs%2Fmain/a[1].csv?x=a::b", None),
        ("/größe 100%.csv#top", "/gr%C3%B6%C3%9Fe%20100%25.csv"),
    ],
)
def test_a_url_is_sent_as_it_is_also_after_a_redirect(site, given, sent):
    root, pages = site
    pages |= {sent or given: TEXT, "/short.csv": given.encode().decode("latin-1")}
    for url in (given, "/short.csv"):
        assert files.read(root + url, storage_options={"headers": {"A": "b"}}).to_pydict() == {"n": [1]}


def test_an_archive_behind_a_signed_url(site):
    root, pages = site
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", TEXT)
    pages[f"/all.zip{SIGNED}"] = content.getvalue()
    assert files.read(f"zip://*.csv::simplecache::{root}/all.zip{SIGNED}").to_pydict() == {"n": [1]}
    with pytest.raises(FileNotFoundError) as caught:
        files.read(f"zip://*.tsv::simplecache::{root}/all.zip{SIGNED}")
    assert "signature" not in str(caught.value)


def test_a_refusal_shows_no_secret_in_its_message_or_its_causes(site):
    root, pages = site
    pages["/moved.csv"] = f"/a.csv{SIGNED}"
    login = root.replace("//", "//sign" + "ature@")
    for url in (
        f"{root}/a.csv{SIGNED}",
        f"{root}/moved.csv",
        f"{login}/a.csv",
        f"zip://a::{login}/a.zip{SIGNED}",
    ):
        with pytest.raises(OSError, match=r"(403|No such file).*127\.0\.0\.1") as caught:
            files.read(url)
        assert "signature" not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(cd.ArgumentValueError, match="HTTP is only read"):
        files.write({"n": [1]}, f"{site[0]}/a.csv")


@pytest.mark.parametrize("name", ["run[1]/a.csv", "a[1].csv", "what?/a*.csv", "shop::orders.csv"])
def test_a_remote_name_is_only_a_name(bucket, name):
    memory = fsspec.filesystem("memory")
    memory.pipe_file(neighbour := f"{bucket}/a1.csv", b"kept")
    for _ in range(2):
        files.write({"n": [1]}, f"{bucket}/{name}")
    assert (memory.store[f"{bucket[8:]}/{name}"].getvalue(), memory.cat_file(neighbour)) == (TEXT, b"kept")
    assert len(memory.store) == 2
    assert files.read(f"{bucket}/{name}").to_pydict() == {"n": [1]}


def test_a_write_to_a_folder_is_refused_and_leaves_no_trace(folder, fill):
    fill({"a.parquet/part-0.parquet": {"n": [1]}})
    with pytest.raises(IsADirectoryError, match=r"a\.parquet"):
        files.write({"n": [2]}, f"{folder}/a.parquet")
    system, path = fsspec.core.url_to_fs(folder)
    assert system.find(path) == [f"{path}/a.parquet/part-0.parquet"]
