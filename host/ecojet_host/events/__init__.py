"""Event recordings on the host: training sets, and recordings simulated from photos."""
