"""Tables and tensors end to end: `concat`, and `append`, which makes the next version of a name so."""
