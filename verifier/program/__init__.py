"""Verifies a change by running whole programs and operators."""
