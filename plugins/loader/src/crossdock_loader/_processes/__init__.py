"""Worker processes, which write batches into memory that they share with their parent."""
