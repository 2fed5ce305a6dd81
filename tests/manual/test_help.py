"""The help of every public function names its arguments, and has an example that runs."""

import doctest
import inspect
import pkgutil
import re

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from support.processes import ROOT

LISTED = "".join(file.read_text() for file in sorted(ROOT.glob("tests/public/*.txt")))
FUNCTIONS = re.findall(r"(?m)^(crossdock\w*(?:\.tabular|\.Store)?\.[a-z_]+)\(", LISTED)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help(name, tmp_path, monkeypatch):
    function = pkgutil.resolve_name(name)
    text, _, example = inspect.getdoc(function).partition(">>>")
    parameters = inspect.signature(function).parameters.values()
    arguments = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
    named = re.findall(r"`(\w+)=?`", text)
    assert [each for each in arguments[arguments[:1] in (["self"], ["store"]) :] if each not in named] == []

    assert example
    monkeypatch.chdir(tmp_path)
    names = {"cd": cd, "np": np, "pd": pd}
    test = doctest.DocTestParser().get_doctest(f">>>{example}", names, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


def test_the_help_of_get_names_every_option_of_a_table():
    named = re.findall(r"`(\w+)`", cd.get.__doc__)
    assert [each for each in cd.tabular.DatasetOptions.__annotations__ if each not in named] == []
