"""Polynomials with integer coefficients, over atoms of any hashable type."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from math import gcd
from typing import Generic, TypeVar

A = TypeVar("A", bound=Hashable)
B = TypeVar("B", bound=Hashable)

Monomial = frozenset[tuple[A, int]]
"""A product of atoms, each with its power. The empty one is 1."""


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
        return Polynomial({frozenset(): number})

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
        terms = dict(self.terms)
        added: dict[Monomial[A], int] = {frozenset(): other} if isinstance(other, int) else other.terms
        for monomial, factor in added.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Polynomial(terms)

    def __neg__(self) -> Polynomial[A]:
        return self * -1

    def __sub__(self, other: Polynomial[A] | int) -> Polynomial[A]:
        return self + -other

    def __mul__(self, other: Polynomial[A] | int) -> Polynomial[A]:
        if isinstance(other, int):
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()})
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
        return terms.get(frozenset()) if len(terms) == 1 else None if terms else 0

    @property
    def constant_term(self) -> int:
        return self.terms.get(frozenset(), 0)

    @property
    def atom(self) -> A | None:
        """The atom that it is, if it is exactly one."""
        atoms = list(self.atoms())
        return atoms[0] if len(atoms) == 1 and self == Polynomial.of(atoms[0]) else None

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
            if (atom, 1) in monomial:
                terms[monomial - {(atom, 1)}] = factor
            elif any(other == atom for other, _ in monomial):
                return None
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


def factors_of(monomial: Monomial[A]) -> list[A]:
    """Each atom, as often as its power says."""
    return [atom for atom, power in monomial for _ in range(power)]


def _product(left: Monomial[A], right: Monomial[A], sign: int = 1) -> Monomial[A]:
    powers = dict(left)
    for atom, power in right:
        powers[atom] = powers.get(atom, 0) + sign * power
    return frozenset([item for item in powers.items() if item[1]])
