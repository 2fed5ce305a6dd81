import pyarrow as pa
import pytest

import crossdock as cd


def _chunked(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return pa.concat_tables([table.slice(0, 1), table.slice(1)])


_KINDS = {
    "DataFrame": lambda frame: frame,
    "Table": _chunked,
    "RecordBatch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}


@pytest.fixture(params=_KINDS)
def as_kind(request):
    """Turns a DataFrame into each kind of table in turn."""
    return _KINDS[request.param]


@pytest.fixture
def samples(store):
    """Puts a table, and gets its Samples as a plugin would."""

    def get(table, **options):
        with cd.resolver_context(dict.fromkeys(cd.tabular.TABLES + cd.tabular.COLUMNS, cd.tabular.samples)):
            return store.get(table if isinstance(table, str) else store.put(table), **options)

    return get
