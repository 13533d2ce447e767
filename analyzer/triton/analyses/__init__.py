"""Questions about a kernel that several rules, or a rule and its fixer, ask. No answer depends on a name."""
