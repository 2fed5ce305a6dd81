"""A saved index, or R's row names, is a column that the schema tells from the data."""

import pandas as pd
import pytest

import crossdock as cd
import crossdock_files as files

TREES = pd.DataFrame({"height": [21.5, 18.25], "age": [90, 40]}, index=["oak", "elm"])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TREES.to_csv(), {}),
        ('"","height","age"\n"oak",21.5,90\n"elm",18.25,40\n', {}),
        ('"height"\t"age"\n"oak"\t21.5\t90\n"elm"\t18.25\t40\n', {}),
        ('"height" "age"\n"oak" 21.5 90\n"elm" 18.25 40\n', {"delimiter": " "}),
        ("height,age\noak,21.5,90\nelm,18.25,40\n", {"row_names": True}),
    ],
)
def test_row_names_are_the_index(tmp_path, saved, load, content, options):
    table = load(saved(content), block_size=8, **options)
    assert table.column_names == ["column_1", "height", "age"]
    assert table.schema.pandas_metadata["index_columns"] == ["column_1"]
    pd.testing.assert_frame_equal(table.to_pandas(), TREES, check_index_type=False, check_column_type=False)
    files.write(table, again := tmp_path / "again.csv")
    assert files.read(again).equals(table, check_metadata=True)


@pytest.mark.parametrize(
    "options",
    [{"row_names": False}, {"columns": ["column_1"]}, {"names": ["tree", "height", "age"], "header": True}],
)
def test_they_are_data_on_request(saved, options):
    table = files.read(saved(TREES.to_csv()), **options)
    assert (table[0].to_pylist(), table.schema.pandas_metadata) == (["oak", "elm"], None)


def test_a_named_index_keeps_its_name(saved):
    path = saved(TREES.rename_axis("tree").to_csv())
    assert files.read(path).schema.pandas_metadata is None
    assert files.read(path, row_names=True).to_pandas().index.name == "tree"


def test_an_empty_first_column_is_no_index(saved):
    table = files.read(saved(",a\n,1\n"))
    assert (table.to_pydict(), table.schema.pandas_metadata) == ({"a": [1]}, None)


@pytest.mark.parametrize("last", ["", "7"])
def test_a_header_that_is_one_name_short_shifts_no_names(saved, last):
    path = saved(f"a,b\noak,21.5,{last}\nelm,18.25,{last}\n")
    with pytest.raises(
        cd.ConversionError, match=r"line 1: .* one name fewer.*row_names=True.*row_names=False"
    ):
        files.read(path)
    assert files.read(path, row_names=True)["a"].to_pylist() == [21.5, 18.25]
    assert files.read(path, row_names=False)["a"].to_pylist() == ["oak", "elm"]
    assert files.read(path, names=["x", "y", "z"], header=True)["y"].to_pylist() == [21.5, 18.25]


def test_the_spaces_of_r_are_named(saved):
    with pytest.raises(cd.ConversionError, match="delimiter=' '"):
        files.read(saved('"height" "age"\n"oak" 21.5 90\n"elm" 18.25 40\n'))
