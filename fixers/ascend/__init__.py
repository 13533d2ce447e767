"""Rewrites of Ascend C."""
