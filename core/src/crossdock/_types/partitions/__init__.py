"""Objects that are made of others, some of which may be in the stores of other hosts."""
