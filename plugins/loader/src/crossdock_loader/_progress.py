"""Released pickles of a Loader name these classes. `Loader.__setstate__` reads what they held."""


class Position:
    """Has `epoch`, `batches` and `ended`."""


class Progress:
    """Has the Positions `_next` and `_latest`."""
