"""What a stored frame says of its columns, without being got, is what pandas says."""

import datetime as dt

import dateutil.tz
import pandas as pd
import pytest
import pytz

import crossdock as cd
from crossdock.extend import kind_of
from support.corpus import PARIS

ZONES = [dt.UTC, dt.timezone(dt.timedelta(hours=2)), PARIS, pytz.FixedOffset(90), dateutil.tz.tzutc()]


@pytest.mark.parametrize("zone", [*ZONES, pytz.timezone("Europe/Paris")], ids=repr)
@pytest.mark.parametrize("labels", [list("abc"), [2, 0, 1], [("a", 1), ("a", 2), ("b", 1)]], ids=repr)
def test_an_outline_has_the_labels_and_types_of_the_frame(zone, labels):
    times = pd.date_range("2024-07-01", periods=2, tz="UTC").tz_convert(zone).as_unit("ms")
    frame = pd.DataFrame({0: [1, 2], 1: times, 2: [3, 4]}).set_axis(labels, axis=1)
    node = cd.default_builder_context(frame)
    assert kind_of(node).outline(node).types == tuple(
        zip(map(repr, labels), map(str, frame.dtypes), strict=True)
    )
