"""Tables that lie in partitions."""
