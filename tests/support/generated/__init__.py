"""Generates programs from a seed, rewrites them, and compares both versions on launches that no verifier saw.

`families/` writes kernels, `kernel`, `loops` and `host` make programs of them, `trial` applies a fixer, and
`comparison` judges the result. Nothing here imports `kernlint.verifier`, since this is the check on it.
"""
