"""From the columns of a table to the numbers of a model.

Data flows one way. `learned.py` holds the plain values, `coder.py` works out more from them, `matrix` and
`serving` make numbers with that, `coding.py` is what users hold, and `learning` makes one.
"""
