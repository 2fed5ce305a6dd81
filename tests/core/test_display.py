"""What a notebook shows. Names and labels stay text."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import crossdock as cd

NASTY = "<script>&$x$\x1b"


def shown(html):
    """The text that a browser would show, once it is clear that all tags are ours."""
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(html)
    assert tags <= {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td", "span"}
    assert "$x$" not in html
    return "".join(text)


@pytest.fixture
def forms(store):
    store.put(pd.DataFrame({NASTY: [NASTY], "y": [NASTY]}), name=NASTY)
    samples = cd.tabular.samples(store.node(NASTY), cd.default_resolver_context, label="y", stack=False)
    node = cd.Node(NASTY, {NASTY: NASTY}, {NASTY: b""}, {NASTY: cd.Node(NASTY)})
    return {"store": store, "listing": store.ls(), "node": node, "coding": samples.coding, "samples": samples}


@pytest.mark.parametrize("name", ["store", "listing", "node", "coding", "samples"])
def test_names_and_labels_are_escaped(forms, name):
    assert "<script>&$x$\\x1b" in shown(forms[name]._repr_html_())
    assert repr(forms[name]).replace("\n", "").isprintable()


def test_a_listing_is_a_list_that_reads_as_a_table(store):
    assert (store.ls(), repr(store.ls())) == ([], "[]")
    store.put(np.ones(1024), name="日本")
    store.put(1, name="abcd")
    assert isinstance(store.ls(), list)
    assert re.fullmatch(
        r"2 objects\nname  type    shape     size +age\n"
        r"日本  Tensor  1,024  8.2 KiB +\d+ s\nabcd  Scalar {11}192 B +\d+ s",
        repr(store.ls()),
    )


def test_a_listing_holds_the_names_that_it_shows(store):
    unnamed, _ = store.put(0), store.put(1, name="train")
    listing = store.ls()
    asked = ["train", unnamed, listing[0], "valid", None]
    assert [each in listing for each in asked] == [True, True, True, False, False]


def test_a_listing_has_totals_and_a_view_shows_its_source(store):
    store.assemble([store.stage(np.ones(1 << 16)) for _ in range(2)], name=NASTY)
    train, _ = store.split(NASTY, [100, (1 << 17) - 100], names=["train", None])
    whole, part = store.ls()
    assert whole.nbytes < 1000 < 1 << 20 < whole.total_nbytes < part.total_nbytes < whole.total_nbytes + 5000
    assert (whole.source, part.source) == (None, NASTY)
    assert (whole.size, part.size, part.shape) == (whole.total_nbytes, part.total_nbytes - whole.size, (100,))
    assert re.search(
        r"size +age +source\n.* 1.0 MiB .*\ntrain +View +100 +\S+ (Ki)?B +\d+ s +<script>", repr(store.ls())
    )
    assert "100 rows" in shown(train._repr_html_())
    store.delete(NASTY)
    assert [(entry.source, entry.total_nbytes) for entry in store.ls()] == [(whole.id, part.total_nbytes)]
    assert repr(store.ls()).endswith("(1.0 MiB with it)")


def test_large_things_are_cut_short(store):
    store.assemble([store.stage(np.ones(1))] * 2000, name="many")
    node = store.node("many")
    assert len(repr(node)) < 1000
    assert "and 1,944 more" in shown(node._repr_html_())


def test_samples_tell_their_layout(store):
    node = store.node(store.put(pd.DataFrame({"a": np.ones(1500), "b": 1.0, "y": "k"})))
    samples = cd.tabular.samples(node, cd.default_resolver_context, label="y", batch_size=100)
    assert repr(samples) == "<1,500 rows of (float32[2], int64), in 15 batches of 100>"
