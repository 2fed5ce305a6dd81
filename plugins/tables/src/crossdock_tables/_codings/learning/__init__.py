"""From a table to its Coding."""
