"""`ecojet bench`: our speed beside the same model on the usual libraries, in one run."""
