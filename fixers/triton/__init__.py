"""Rewrites of Triton."""
