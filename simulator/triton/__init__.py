"""Runs Triton kernels with Triton's own compiler and interpreter, with no GPU and no torch."""
