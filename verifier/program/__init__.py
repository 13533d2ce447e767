"""Judges a change by running whole programs and operators."""
