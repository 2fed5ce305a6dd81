"""The kernel: converters, the contexts that choose among them, and the plugins that register them.

It knows no file and no type. Read `crossdock/_node.py` first, then `specs`, `builders`, `resolvers` and
`active`. `crossdock/_errors.py` belongs here too.
"""
