"""pandas and Arrow: storing them, and reading their columns alike."""
