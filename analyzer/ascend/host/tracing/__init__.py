"""The kernel tracer, extended with the C++ that host code uses and kernels do not.

Each file extends the one before: `control` (what is known on a path), `memory` (pointers and escapes), `operands`
(expressions and declarations), `functions` (calls and constructors), `macros` and `framework` (the vendor's API).
"""
