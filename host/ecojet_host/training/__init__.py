"""From labelled photos to an integer model."""
