"""Tables that belong together must be coded alike. What is noted can refuse a get, but changes no number."""
