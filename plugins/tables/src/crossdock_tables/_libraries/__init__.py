"""Tables for the libraries that take them whole: as pandas, as Arrow, or as one matrix."""
