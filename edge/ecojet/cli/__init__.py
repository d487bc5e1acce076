"""The `ecojet` command."""
