"""Builds execution trees by running kernels symbolically.

The tracer is one object in layers, each a file that extends the one before: `state` (variables and the tree being
built), `names` (types, constants and members), `expressions`, `statements`, `calls`.
`operations` describes vendor calls, `overloads` picks a callee, and `roots` decides where traces start.
"""
