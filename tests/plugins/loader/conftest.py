import pytest

WAYS = {
    "inline": {},
    "threads": {"num_workers": 3},
    "processes": {"num_workers": 2, "mode": "process"},
}


@pytest.fixture(params=WAYS)
def way(request):
    """The arguments of a Loader for each way of working."""
    return WAYS[request.param]


@pytest.fixture
def source():
    """Makes a source of a function and a length. Its class is local, so workers need not import pytest."""

    class Source:
        def __init__(self, function, length):
            self.function, self.length = function, length

        def __len__(self):
            return self.length

        def __getitem__(self, index):
            return self.function(index)

    return Source
