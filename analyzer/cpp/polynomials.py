"""A normal form for integer values, so that `(i + 1) * n` and `n * i + n` compare equal and strides can be read off."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import lru_cache
from math import gcd

from kernlint.analyzer.cpp.values import Carried, Value, is_float

_MAX_TERMS = 48
_UNIQUE = frozenset({"input", "unknown", "load", "carried", "after"})


class Atom:
    """A factor that cannot be broken down. `value` is one of the values that it stands for."""

    __slots__ = ("_hash", "_key", "op", "operands", "value")

    def __init__(self, value: Value, op: str | None = None, operands: tuple[Polynomial, ...] = ()) -> None:
        """Without `op`, the atom equals only itself."""
        self.value = value
        self.op = op or value.op
        self.operands = operands
        self._key: Hashable = (op, value.name, operands) if op else value
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Atom) and self._hash == other._hash and self._key == other._key)

    def __repr__(self) -> str:
        return self.value.name or f"{self.op}({', '.join(map(repr, self.operands))})"


Monomial = frozenset[tuple[Atom, int]]
_UNIT: Monomial = frozenset()


class Polynomial:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms if all(terms.values()) else {term: factor for term, factor in terms.items() if factor}
        self._hash: int | None = None

    @staticmethod
    def of(term: int | Atom) -> Polynomial:
        return _number(term) if isinstance(term, int) else Polynomial({frozenset({(term, 1)}): 1})

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.constant == other
        return self is other or (isinstance(other, Polynomial) and self.terms == other.terms)

    def __repr__(self) -> str:
        def spelled(monomial: Monomial, factor: int) -> str:
            names = sorted(repr(atom) for atom, power in monomial for _ in range(power))
            return " * ".join(names if factor == 1 and names else [str(factor), *names])

        return " + ".join(sorted(spelled(*term) for term in self.terms.items())) or "0"

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = dict(self.terms)
        for monomial, factor in _polynomial(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Polynomial(terms)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + other * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for right, b in other.terms.items():
            for left, a in self.terms.items():
                product = _product(left, right) if left and right else left or right
                terms[product] = terms.get(product, 0) + a * b
        return Polynomial(terms)

    @property
    def constant(self) -> int | None:
        terms = self.terms
        return terms.get(_UNIT) if len(terms) == 1 else None if terms else 0

    @property
    def constant_term(self) -> int:
        return self.terms.get(_UNIT, 0)

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is no more than one."""
        atoms = list(self.atoms())
        return atoms[0] if len(atoms) == 1 and self == Polynomial.of(atoms[0]) else None

    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom, _ in monomial)

    def is_multiple_of(self, number: int) -> bool:
        """Provably, whatever the atoms are."""
        return gcd(*self.terms.values()) % number == 0

    def divided_by(self, divisor: Polynomial) -> Polynomial | None:
        """The exact quotient, where the divisor is one term that divides every term."""
        if len(divisor.terms) != 1:
            return Polynomial.of(1) if self == divisor and self.terms else None
        ((shared, by),) = divisor.terms.items()
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            if factor % by:
                return None
            quotient = _product(monomial, shared, sign=-1) if shared else monomial
            if any(power < 0 for _, power in quotient):
                return None
            terms[quotient] = factor // by
        return Polynomial(terms)

    def slope(self, variable: Value) -> Polynomial | None:
        """The growth for each step of a loop's `iteration`, or None if this is not linear in it."""
        atom = Atom(variable)
        terms: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            rest = monomial - {(atom, 1)}
            if any(other.value.traits & variable.traits for other, _ in rest):
                return None
            if rest != monomial:
                terms[rest] = factor
        return Polynomial(terms)


@lru_cache(maxsize=1024)
def _number(number: int) -> Polynomial:
    return Polynomial({_UNIT: number})


def _product(left: Monomial, right: Monomial, sign: int = 1) -> Monomial:
    powers = dict(left)
    for atom, power in right:
        powers[atom] = powers.get(atom, 0) + sign * power
    return frozenset([item for item in powers.items() if item[1]])


def _polynomial(term: Polynomial | int) -> Polynomial:
    return Polynomial.of(term) if isinstance(term, int) else term


def normalise(value: Value) -> Polynomial:
    if isinstance(value.const, int):
        return Polynomial.of(value.const)
    op = value.op
    if isinstance(value, Carried) and (step := value.step) is not None:
        return value.args[0].polynomial + step.polynomial * value.iteration.polynomial
    if op in _UNIQUE or op == "const":
        return Polynomial.of(Atom(value))
    if op in ("var", "cast") and is_float(value) == is_float(value.args[0]):
        return value.args[0].polynomial
    operands = tuple([arg.polynomial for arg in value.args])
    result = None if is_float(value) else _simplified(value, operands)
    if result is not None and len(result.terms) <= _MAX_TERMS:
        return result
    return Polynomial.of(Atom(value, op, operands))


def _simplified(value: Value, operands: tuple[Polynomial, ...]) -> Polynomial | None:
    op = value.op
    if op == "neg":
        return operands[0] * -1
    if op == "select":
        return operands[1] if operands[1] == operands[2] else _as_extreme(value, operands)
    if len(operands) != 2:
        return None
    left, right = operands
    if op in ("<<", ">>") and right.constant is not None and 0 <= right.constant < 64:
        op, right = "*" if op == "<<" else "/", Polynomial.of(1 << right.constant)
    if op in ("+", "-", "*"):
        return left + right if op == "+" else left - right if op == "-" else left * right
    if op in ("min", "max"):
        return left if left == right else _extreme(value, op, left, right)
    if op == "&" and (mask := right.constant) is not None:
        # `x & ~31` rounds down to a multiple of 32.
        unit = mask & -mask
        if unit > 1 and mask + unit in (0, 1 << 32, 1 << 64):
            return _quotient(value, "/", left, Polynomial.of(unit)) * unit
    if op == "%" and left.divided_by(right) is not None:
        return Polynomial.of(0)
    return _quotient(value, op, left, right) if op in ("/", "ceildiv") else None


def _quotient(value: Value, op: str, left: Polynomial, right: Polynomial) -> Polynomial:
    rounded = left - right + 1
    if op == "/" and right != 1 and right != 0 and rounded.constant_term == 0 and len(rounded.terms) < len(left.terms):
        op, left = "ceildiv", rounded
    return left.divided_by(right) or Polynomial.of(Atom(value, op, (left, right)))


def _extreme(value: Value, op: str, left: Polynomial, right: Polynomial) -> Polynomial:
    return Polynomial.of(Atom(value, op, tuple(sorted((left, right), key=hash))))


def _as_extreme(value: Value, operands: tuple[Polynomial, ...]) -> Polynomial | None:
    """`a < b ? a : b` is `min(a, b)`, and so is `a + c < b + c ? a : b`."""
    test = value.args[0].bare
    if test.op not in ("<", "<=", ">", ">="):
        return None
    smaller, larger = test.args if test.op[0] == "<" else test.args[::-1]
    gap, then, otherwise = larger.polynomial - smaller.polynomial, operands[1], operands[2]
    op = "min" if gap == otherwise - then else "max" if gap == then - otherwise else None
    return _extreme(value, op, then, otherwise) if op else None
