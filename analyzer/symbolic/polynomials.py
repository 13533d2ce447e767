"""Polynomials with integer coefficients, over atoms of any hashable type."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from math import gcd
from typing import Any, Generic, TypeVar

A = TypeVar("A", bound=Hashable)
B = TypeVar("B", bound=Hashable)

Monomial = frozenset[tuple[A, int]]
"""A product of atoms, each with its power. The empty one is 1."""
_ONE: Monomial[Any] = frozenset()


class Polynomial(Generic[A]):
    """Never changed once made. Terms keep the order in which they were added."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial[A], int]) -> None:
        self.terms = terms if all(terms.values()) else {term: factor for term, factor in terms.items() if factor}
        self._hash: int | None = None

    @staticmethod
    def of(atom: B) -> Polynomial[B]:
        return Polynomial({frozenset({(atom, 1)}): 1})

    @staticmethod
    def number(number: int) -> Polynomial[A]:
        return _number(number)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.constant == other
        return self is other or (isinstance(other, Polynomial) and self.terms == other.terms)

    def __repr__(self) -> str:
        def spelled(monomial: Monomial[A], factor: int) -> str:
            names = sorted(map(repr, factors_of(monomial)))
            return " * ".join(names if factor == 1 and names else [str(factor), *names])

        return " + ".join(sorted(spelled(*term) for term in self.terms.items())) or "0"

    def __add__(self, other: Polynomial[A] | int) -> Polynomial[A]:
        return self._plus(other, 1)

    def __sub__(self, other: Polynomial[A] | int) -> Polynomial[A]:
        return self._plus(other, -1)

    def _plus(self, other: Polynomial[A] | int, sign: int) -> Polynomial[A]:
        if isinstance(other, int):
            other = Polynomial.number(other)
        if not other.terms:
            return self
        if not self.terms and sign == 1:
            return other
        terms = self.terms.copy()
        for monomial, factor in other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + sign * factor
        return Polynomial(terms)

    def __neg__(self) -> Polynomial[A]:
        return self * -1

    def __mul__(self, other: Polynomial[A] | int) -> Polynomial[A]:
        if isinstance(other, int):
            return self if other == 1 else Polynomial({term: factor * other for term, factor in self.terms.items()})
        terms: dict[Monomial[A], int] = {}
        for right, b in other.terms.items():
            for left, a in self.terms.items():
                product = _product(left, right) if left and right else left or right
                terms[product] = terms.get(product, 0) + a * b
        return Polynomial(terms)

    @property
    def constant(self) -> int | None:
        """The number that it is, if it has no atoms."""
        terms = self.terms
        return terms.get(_ONE) if len(terms) == 1 else None if terms else 0

    @property
    def constant_term(self) -> int:
        return self.terms.get(_ONE, 0)

    @property
    def atom(self) -> A | None:
        """The atom that it is, if it is exactly one."""
        if len(self.terms) != 1:
            return None
        ((monomial, factor),) = self.terms.items()
        return next((atom for atom, power in monomial if power == 1), None) if len(monomial) == factor == 1 else None

    def atoms(self) -> Iterator[A]:
        return (atom for monomial in self.terms for atom, _ in monomial)

    def is_multiple_of(self, number: int) -> bool:
        """Whatever the atoms are."""
        return gcd(*self.terms.values()) % number == 0

    def divided_by(self, divisor: Polynomial[A]) -> Polynomial[A] | None:
        """The exact quotient, if the divisor is this polynomial, or one term that divides every term."""
        if len(divisor.terms) != 1:
            return Polynomial.number(1) if self == divisor and self.terms else None
        ((shared, by),) = divisor.terms.items()
        terms: dict[Monomial[A], int] = {}
        for monomial, factor in self.terms.items():
            if factor % by:
                return None
            quotient = _product(monomial, shared, sign=-1) if shared else monomial
            if any(power < 0 for _, power in quotient):
                return None
            terms[quotient] = factor // by
        return Polynomial(terms)

    def coefficient(self, atom: A) -> Polynomial[A] | None:
        """The `b` of `a + b * atom`. None if a higher power of the atom occurs."""
        terms: dict[Monomial[A], int] = {}
        for monomial, factor in self.terms.items():
            for other, power in monomial:
                if other == atom:
                    if power != 1:
                        return None
                    terms[monomial - {(other, 1)}] = factor
        return Polynomial(terms)

    def without(self, is_zero: Callable[[A], bool]) -> Polynomial[A]:
        """What is left when some atoms are 0."""
        terms = self.terms.items()
        return Polynomial({term: factor for term, factor in terms if not any(is_zero(atom) for atom, _ in term)})

    def substituted(self, replacement: Callable[[A], Polynomial[B]]) -> Polynomial[B]:
        """With each atom replaced."""
        total: Polynomial[B] = Polynomial({})
        for monomial, factor in self.terms.items():
            term: Polynomial[B] = Polynomial.number(factor)
            for atom in factors_of(monomial):
                term *= replacement(atom)
            total += term
        return total


@lru_cache(maxsize=1024)
def _number(number: int) -> Polynomial[Any]:
    return Polynomial({_ONE: number})


def factors_of(monomial: Monomial[A]) -> list[A]:
    """Each atom, as often as its power says."""
    return [atom for atom, power in monomial for _ in range(power)]


def _product(left: Monomial[A], right: Monomial[A], sign: int = 1) -> Monomial[A]:
    powers = dict(left)
    for atom, power in right:
        powers[atom] = powers.get(atom, 0) + sign * power
    return frozenset([item for item in powers.items() if item[1]])
