"""Operators, run from their own host code."""
