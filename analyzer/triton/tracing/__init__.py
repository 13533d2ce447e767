"""Turns the syntax tree of a kernel or of its launcher into a trace."""
