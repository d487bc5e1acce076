"""The reject controller's firmware, and the commands that build and flash it."""
