"""Finds the calls on a queue that do not pair up."""
