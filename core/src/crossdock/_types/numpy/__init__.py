"""numpy arrays and dtypes."""
