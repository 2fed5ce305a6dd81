import uuid

import fsspec
import pytest

import crossdock_files as files


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file, and return its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def bucket():
    """The URL of a remote folder."""
    yield f"memory://{uuid.uuid4().hex}"
    memory = fsspec.filesystem("memory")
    memory.store.clear()
    memory.pseudo_dirs[:] = [""]


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path):
    """A folder of either kind, as text."""
    return request.getfixturevalue("bucket") if request.param == "remote" else str(tmp_path / "folder")


@pytest.fixture
def fill(folder):
    """Put files into `folder`: bytes as they are, and other values as `write` writes them."""

    def put(contents):
        for name, content in contents.items():
            system, path = fsspec.core.url_to_fs(f"{folder}/{name}")
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            if isinstance(content, bytes):
                system.pipe_file(path, content)
            else:
                files.write(content, f"{folder}/{name}")

    return put


@pytest.fixture(params=["read", "ingest"])
def load(request, store):
    """Both ways in, which must give the same value."""
    if request.param == "read":
        return files.read
    return lambda path, **options: store.get(files.ingest(path, **options))
