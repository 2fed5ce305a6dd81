"""Joins: for each row of a table or a request, the number of one row of another table."""
