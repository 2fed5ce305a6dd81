"""Plain Python values and containers."""
