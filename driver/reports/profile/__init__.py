"""Profiles, advice and comparisons as text and as JSON."""
