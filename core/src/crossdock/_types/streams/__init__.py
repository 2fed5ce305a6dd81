"""Streams: chunks that are read while later ones are still being written."""
