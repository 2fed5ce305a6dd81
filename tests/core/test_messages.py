"""An error shows no secret of a URL, and no control character."""

import pickle
import traceback

import pyarrow as pa
import pytest

import crossdock as cd


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:secret@host:8080/a.csv?sig=secret#secret", "https://host:8080/a.csv"),
        ("https://secret@host/a@b.csv", "https://host/a@b.csv"),
        ("sftp://me:se@cret@host/a.csv", "sftp://host/a.csv"),
        ("s3://key:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        ("az://box/a.csv?sv=1&sig=secret", "az://box/a.csv"),
        (
            "zip://*.csv::simplecache::https://secret@host/a.zip?a b",
            "zip://*.csv::simplecache::https://host/a.zip",
        ),
        ("simplecache::https://host/a?secret", "simplecache::https://host/a"),
        ("http://host:80/a@b", None),
        ("http://[::1]:80/a@b", None),
        ("abfs://box@account.dfs.core.windows.net/a.csv", None),
        ("s3://bucket/k=?/part-?.csv", None),
        ("me:x@y/what?a=b", None),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert cd.shown_url(url) == (shown or url)


class Refused(Exception):
    pass


URL = "https://me:made%2Dup@host/a.csv?sig=" + "made-up-too"


@pytest.mark.parametrize(
    ("error", "kind", "said"),
    [
        (FileNotFoundError(URL), FileNotFoundError, "No such file"),
        (Refused(f"403, url='{URL}'"), OSError, "Refused 403, url='https://host/a.csv'"),
        (Refused("moved to https://other/b?key=made-up-3"), OSError, "https://other/b"),
        (PermissionError("the password made-up is wrong"), PermissionError, "the password ... is wrong"),
        (TimeoutError(), TimeoutError, "TimeoutError"),
    ],
)
def test_the_error_of_a_client_names_the_file_and_no_secret(error, kind, said):
    with pytest.raises(kind) as caught, cd.url_errors(URL):
        raise error
    found = caught.value
    assert (type(found), found.filename, found.__context__) == (kind, "https://host/a.csv", None)
    assert said in str(pickle.loads(pickle.dumps(found)))
    assert "made" not in "".join(traceback.format_exception(found))


def test_load_does_not_show_the_signature_of_a_url():
    with pytest.raises(cd.ArgumentValueError, match=r"not 'https://host/a.csv'\.$"):
        cd.load(URL)


def test_control_characters_that_a_library_quotes_are_escaped():
    cd.put(pa.table({"nested": [{"\x1b[2J\n\u202eé": 1}], "y": [0]}), name="table")
    with pytest.raises(cd.ConversionError) as caught:
        cd.get("table", framework="numpy", label="y")
    assert r"\x1b[2J\n\u202eé" in str(caught.value)


def test_a_table_or_view_in_the_wrong_call_is_told_the_right_one(store):
    table = pa.table({"a": [1, 2]})
    with pytest.raises(cd.ArgumentTypeError, match=r"Put the value first, or give it to crossdock\.convert"):
        store.get(table)
    with pytest.raises(cd.ConversionError, match=r"use concat\(\)"):
        store.assemble([store.view(table, rows=[1])])
