"""Verifies a change by running the code before and after it."""
