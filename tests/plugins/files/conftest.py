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


@pytest.fixture(params=["read", "ingest"])
def load(request, store):
    """Both ways in, which must give the same value."""
    if request.param == "read":
        return files.read
    return lambda path, **options: store.get(files.ingest(path, **options))
