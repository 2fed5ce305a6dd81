import ast
import re

from support.processes import ROOT


def test_the_words_of_each_error_are_in_a_message_of_the_source():
    files = [*ROOT.glob("core/src/**/*.py"), *ROOT.glob("plugins/tables/src/**/*.py")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quoted = re.findall(r"(?m)^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text())
    assert quoted
    assert [words for words in quoted if words not in texts] == []
