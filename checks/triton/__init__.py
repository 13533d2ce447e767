"""Rules for Triton."""
