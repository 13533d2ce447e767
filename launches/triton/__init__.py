"""The ways to run a Triton kernel: through the Python that launches it, or as a test once launched it."""
