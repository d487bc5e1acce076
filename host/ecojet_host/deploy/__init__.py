"""Onto the board: bundles, and deploying them over ssh."""
