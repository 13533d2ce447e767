"""How `kernlint sim` shows a run."""
