"""One file per rewrite, with its preconditions."""
