"""A directory of immutable files, with names and lifetimes. Nothing here knows a Python type.

docs/format.md specifies the files and the protocol that these modules follow.
"""
