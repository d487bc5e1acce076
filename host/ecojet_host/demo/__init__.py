"""A first run that needs no photos."""
