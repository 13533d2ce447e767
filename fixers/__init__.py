"""One file per rewrite; `verify` judges them."""
