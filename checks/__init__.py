"""One file per rule, in a folder per language."""
