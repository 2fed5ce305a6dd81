"""The order of rows, batches of them, and the adapter for frameworks."""
