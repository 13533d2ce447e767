"""Turns a launch into an executable, with the host's C++ compiler."""
