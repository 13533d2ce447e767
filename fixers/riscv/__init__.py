"""Rewrites of RISC-V vector code."""
