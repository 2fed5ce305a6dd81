from crossdock.tabular import Coding

__all__ = ["Coding"]
