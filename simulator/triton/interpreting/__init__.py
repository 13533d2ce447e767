"""Triton's interpreter, made to follow the compiler and to watch memory. It runs in the confined worker."""
