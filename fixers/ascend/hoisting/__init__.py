"""Moves a load out of a loop whose passes all load the same."""
