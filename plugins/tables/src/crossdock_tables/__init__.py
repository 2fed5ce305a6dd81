"""Tables for crossdock. Its users find it as `crossdock.tabular`, and as `view`, `split` and `folds`."""
