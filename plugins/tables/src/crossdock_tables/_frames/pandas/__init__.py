"""pandas objects, taken apart and put together through the public API of pandas alone."""
