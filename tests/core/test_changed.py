"""The contributor's quick command finds the tests of a change."""

import runpy
from pathlib import Path

import pytest

from support.processes import ROOT

find = runpy.run_path(str(ROOT / "tools/changed.py"))["tests_of"]
TABLES = "plugins/tables/src/crossdock_tables"


@pytest.mark.parametrize(
    ("changed", "first"),
    [
        ("core/src/crossdock/_store/names.py", "tests/core/store/test_names.py"),
        ("core/src/crossdock/_types/partitions/assembly.py", "tests/core/partitions/test_assemble.py"),
        ("core/src/crossdock/_kernel/context.py", "tests/core/test_contexts.py"),
        (f"{TABLES}/_batches/epochs.py", "tests/plugins/tables/batches/test_epochs.py"),
        (f"{TABLES}/_codings/serving/transform.py", "tests/plugins/tables/codings/test_transform.py"),
        (f"{TABLES}/_views/splitting.py", "tests/plugins/tables/views/test_split_at.py"),
        (f"{TABLES}/_frames/arrow/exact.py", "tests/plugins/tables/frames/test_exact_arrow.py"),
        ("plugins/torch/src/crossdock_torch/_pinning.py", "tests/plugins/torch/test_pinning.py"),
        ("tests/core/test_display.py", "tests/core/test_display.py"),
        ("docs/tables.md", "tests/test_docs.py::test_page[docs/tables.md]"),
    ],
)
def test_the_nearest_test_comes_first(changed, first):
    assert find([Path("LICENSE"), Path(changed)])[0] == first


def test_the_other_tests_of_its_folder_follow_and_no_others():
    found = find([Path("core/src/crossdock/_store/names.py")])
    assert sorted(found) == sorted(
        f"tests/core/store/{each.name}" for each in ROOT.glob("tests/core/store/test_*")
    )


def test_a_file_at_the_top_of_tables_leads_to_the_tests_of_all_its_folders():
    folders = {Path(test).parent.name for test in find([Path(TABLES, "hooks.py")])}
    assert folders == {"tables", "batches", "codings", "frames", "growing", "joins", "libraries", "views"}
