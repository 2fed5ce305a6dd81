"""Placement plans: recorded by `plan`, turned into one graph by `compiling`, carried out by `steps`."""
