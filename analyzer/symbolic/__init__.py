"""Typed scalar values and what can be proved about them, for C++ and Triton alike.

- `scalars`, `opcodes`, `values`: the expression graph. `arithmetic` builds it by the rules of one language.
- `polynomials`: the one algebra. `normal_form` reads a value as a polynomial, ignoring overflow.
- `ranges` and `overflow`: what holds on the machine, and what must hold for the polynomial to be right.
- `facts`: proved, observed or guessed. Only `guesses` opens a guess.
"""
