"""Proves the preconditions of Triton rewrites, from a kernel and all its launchers."""
