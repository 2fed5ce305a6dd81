"""Where the pickles of Codings from 0.1.0 look for their class."""
