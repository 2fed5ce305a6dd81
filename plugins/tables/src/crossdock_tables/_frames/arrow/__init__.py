"""Arrow arrays and tables."""
