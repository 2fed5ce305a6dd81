"""CSV and TSV. Arrow splits the fields and parses the values; this package decides what they are."""
