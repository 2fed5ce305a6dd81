"""Conversions that no note of another table can refuse, as on a machine that has never seen that table."""

import os
import uuid

import pytest

import crossdock as cd


def convert_elsewhere(value, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSDOCK_STORE", f"{os.environ['CROSSDOCK_STORE']}-{uuid.uuid4().hex}")
        return cd.convert(value, **options)
