"""Runs at the start of every Python process that a test starts, and makes full passes of the collector rare.

They are a tenth of a framework's import. `gc.freeze` would save more, but change the exit, which tests check.
"""

import gc

gc.set_threshold(*gc.get_threshold()[:2], 1000)
