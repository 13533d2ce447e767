"""Arithmetic on pieces of C++, done by the one algebra, for expressions that a rewrite has to write out."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count

from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.symbolic.polynomials import Monomial, Polynomial, factors_of
from kernlint.analyzer.symbolic.scalars import INT32
from kernlint.fixers.ascend.writing import factor, operand

_LOOSER_THAN_A_SUM = frozenset("?<>&|^=,")


@dataclass(frozen=True)
class Code:
    """An expression that is copied as it stands."""

    text: str
    order: int = field(default_factory=count().__next__, compare=False)
    """Factors are written in the order in which they were made, because that decides the type of their product."""


Formula = Polynomial[Code]


def formula(text: str | int) -> Formula:
    """A piece of C++ as a polynomial. An empty text stands for 0."""
    text = str(text) or "0"
    is_plain_int = text.isdigit() and str(int(text)) == text and int(text) <= INT32.high
    return Polynomial.number(int(text)) if is_plain_int else Polynomial.of(Code(text))


def spelled(total: Formula) -> str:
    if (alone := total.atom) is not None:
        return alone.text
    terms = [f"{'-' if number < 0 else '+'} {_term(monomial, number)}" for monomial, number in total.terms.items()]
    return " ".join(terms).removeprefix("+ ") or "0"


def _term(monomial: Monomial[Code], number: int) -> str:
    texts = [each.text for each in sorted(factors_of(monomial), key=lambda each: each.order)]
    is_subtracted, number = number < 0, abs(number)
    if len(texts) == 1 and number == 1:
        tokens = Tokens(texts[0])
        outermost = (tokens[index] for index in tokens.outermost(range(len(tokens))))
        is_loose = any(
            text[0] in _LOOSER_THAN_A_SUM or text == "-" or (text == "+" and is_subtracted) for text in outermost
        )
        return operand(texts[0]) if is_loose else texts[0]
    return " * ".join([*map(factor, texts), *[str(number)] * (number != 1 or not texts)])
