"""From the columns of a table to the numbers of a model."""
