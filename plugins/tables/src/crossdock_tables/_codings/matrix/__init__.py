"""From a table and its Coding to the numbers that a model takes."""
