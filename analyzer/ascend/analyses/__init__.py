"""Questions about traces that several rules ask, or a rule and its fixer. Nothing here guesses from a name."""
