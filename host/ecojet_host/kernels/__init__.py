"""The kernel compiler: a Halide pipeline for one model, built into a shared library."""
