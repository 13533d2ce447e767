"""Verifies rewrites of Triton kernels with Triton itself, and with no GPU and no torch."""
