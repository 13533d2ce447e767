"""Builds execution trees by running kernels symbolically.

The tracer is one object in layers, each a file that extends the one before: `state` (variables and the tree being
built), `names` (types, constants and members), `expressions`, `statements`, `calls`. `operations` describes vendor
calls, and `overloads` picks a callee. `roots` decides where traces start, and `stages` orders a class's methods.
`summaries` is a last, optional layer that spares repeated calls, whose events `substitution` copies.
"""
