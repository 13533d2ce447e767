"""Configuration files and flags, and the settings that they give each file."""
