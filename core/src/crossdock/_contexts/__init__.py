"""Dispatch: which converter handles a value or a Node. Nothing here knows about files."""
