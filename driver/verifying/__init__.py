"""Finds the change that `kernlint verify` is asked to judge."""
