"""The ways to run a kernel, and the shapes and values to run it on. Nothing here compiles or runs code."""
