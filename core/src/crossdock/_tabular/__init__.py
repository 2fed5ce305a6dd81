"""Tables as model input. `crossdock.tabular` is the public face of this package."""
