"""The inspection loop. It has a process to itself, with only what a verdict needs."""
