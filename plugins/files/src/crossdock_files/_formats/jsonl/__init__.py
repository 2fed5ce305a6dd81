"""JSON and JSON Lines: a row for each object, and a column for each key."""
