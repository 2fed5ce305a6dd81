"""The parts of bench_peers.py.

`session`, `works`, `values` and `clients` also run in the peers' environments, which have no crossdock.
"""
