"""Objects that link a source, and hold only row numbers and added columns."""
