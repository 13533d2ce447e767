"""Scalar values as expression graphs. Constants are folded as the compiler would; the rest stays symbolic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from kernlint.analyzer.cpp.types import ARITHMETIC, FLOAT_BYTES, INTEGER_BITS, Type, common_type, convert, promoted

if TYPE_CHECKING:
    from kernlint.analyzer.cpp.polynomials import Polynomial
    from kernlint.analyzer.cpp.syntax import Node
    from kernlint.analyzer.source import Span

# What a value depends on. The bits from FIRST_LOOP up stand for the enclosing loops, outermost first.
LOADED, CORE, OPAQUE, FIRST_LOOP = 1, 2, 4, 8
_MAX_DEPTH = 120

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def _quotient(left: Any, right: Any) -> Any:
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    **COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - _quotient(left, right) * right,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left << right if right < 64 else None,
    ">>": operator.rshift,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
    "min": min,
    "max": max,
    "ceildiv": lambda left, right: -(-left // right),
}


class Value:
    """One scalar. `op` says how it was made from `args`:

    - `const`; `input` (a parameter, tiling field or unset member); `unknown`; `load` (read from memory); `core`;
    - `symbol` (an enumerator, `sizeof(T)`, a trait), `field` and `call`, which are equal when name and arguments are;
    - `var` (stored in the variable `name`) and `cast`, which convert to `type`;
    - a C++ operator, `neg`, `min`, `max`, `ceildiv`, or `select` (condition, then, otherwise);
    - `carried` (see `Carried`), and `after` (what a loop left in a variable: its value before, and in the last pass).
    """

    __slots__ = ("_polynomial", "args", "const", "depth", "name", "node", "op", "traits", "type")

    def __init__(
        self,
        op: str,
        args: tuple[Value, ...] = (),
        kind: str | None = None,
        node: Node | None = None,
        name: str = "",
        const: int | float | None = None,
        traits: int = 0,
    ) -> None:
        depth = 0
        for arg in args:
            traits |= arg.traits
            if arg.depth > depth:
                depth = arg.depth
        if const is not None:
            traits = 0
        if depth > _MAX_DEPTH:
            op, args, depth = "unknown" if const is None else "const", (), 0
        self.op = op
        self.args = args
        self.type = kind
        self.node = node
        self.name = name
        self.const = const
        self.traits: int = traits
        self.depth: int = depth + 1
        self._polynomial: Polynomial | None = None

    def __repr__(self) -> str:
        if self.const is not None:
            return str(self.const)
        return self.name or f"{self.op}({', '.join(map(repr, self.args)) if self.depth < 8 else '...'})"

    @property
    def span(self) -> Span | None:
        return self.node.span if self.node else None

    @property
    def integer(self) -> int | None:
        return self.const if isinstance(self.const, int) else None

    def is_exactly(self, number: int) -> bool:
        return self.const == number

    def exceeds(self, limit: int) -> bool:
        """Provably: an unknown value exceeds nothing."""
        return self.const is not None and self.const > limit

    @property
    def bits(self) -> int | None:
        return INTEGER_BITS.get(self.type or "")

    @property
    def is_loaded(self) -> bool:
        """Whether it depends on data read from a tensor or through a pointer."""
        return bool(self.traits & LOADED)

    @property
    def is_per_core(self) -> bool:
        return bool(self.traits & CORE)

    @property
    def is_opaque(self) -> bool:
        """Whether it depends on code that the model could not follow."""
        return bool(self.traits & OPAQUE)

    @property
    def bare(self) -> Value:
        """The value behind any variables and casts."""
        value = self
        while value.op in ("var", "cast"):
            value = value.args[0]
        return value

    @property
    def polynomial(self) -> Polynomial:
        """The normal form, in which overflow is ignored. Ask only once tracing is over."""
        if self._polynomial is None:
            self._polynomial = _normaliser()(self)
        return self._polynomial

    def equals(self, other: Value) -> bool:
        """Provably."""
        return self is other or self.polynomial == other.polynomial

    def walk(self) -> Iterator[Value]:
        """This value and all that it was computed from, each once."""
        return walk_all([self])


@cache
def _normaliser() -> Callable[[Value], Polynomial]:
    from kernlint.analyzer.cpp.polynomials import normalise  # It imports this module.

    return normalise


def walk_all(roots: list[Value]) -> Iterator[Value]:
    """Some values and all that they were computed from, each once."""
    pending = list(dict.fromkeys(roots))
    seen = set(pending)
    while pending:
        value = pending.pop()
        yield value
        fresh = [arg for arg in value.args if arg not in seen]
        seen.update(fresh)
        pending += fresh


class Carried(Value):
    """A variable at the top of a loop's pass. `args[0]` is its value before the loop, `following` at the next pass."""

    __slots__ = ("following", "iteration")

    def __init__(self, initial: Value, iteration: Value, name: str) -> None:
        if initial.depth > _MAX_DEPTH:
            initial = unknown(initial.node, initial.type, initial.traits)
        super().__init__("carried", (initial,), initial.type, initial.node, name, traits=iteration.traits)
        self.iteration = iteration
        self.following: Value | None = None

    @property
    def step(self) -> Value | None:
        """What each pass adds, if that is the same every time."""
        step, value = ZERO, self.following
        while value is not None and value is not self:
            if value.op in ("var", "cast"):
                value = value.args[0]
            elif value.op in ("+", "-") and not value.args[1].traits & self.iteration.traits:
                step, value = binary(value.op, step, _signed(value.args[1])), value.args[0]
            elif value.op == "+" and not value.args[0].traits & self.iteration.traits:
                step, value = binary("+", step, _signed(value.args[0])), value.args[1]
            else:
                return None
        return step if value is self else None


def constant(number: int | float, kind: str | None = "int32_t", node: Node | None = None) -> Value:
    return Value("const", (), kind, node, "", number)


ZERO, ONE = constant(0), constant(1)


def unknown(node: Node | None = None, kind: str | None = None, traits: int = 0) -> Value:
    return Value("unknown", (), kind, node, traits=traits | OPAQUE)


_SIZES = {
    name: Value("symbol", (), "uint64_t", None, f"sizeof({name})", kind.size) for name, kind in ARITHMETIC.items()
}


def size_of(kind: Type) -> Value:
    if not kind.pointer and kind.name in _SIZES:
        return _SIZES[kind.name]
    return Value("symbol", (), "uint64_t", None, f"sizeof({kind})", kind.size)


def converted(op: str, value: Value, kind: str | None, node: Node | None, name: str = "") -> Value:
    """A `var` or a `cast`."""
    number = value.const
    return Value(op, (value,), kind, node, name, None if number is None else convert(number, kind))


def _signed(value: Value) -> Value:
    """Keeps a step that counts down negative, where unsigned arithmetic would wrap it."""
    return value if is_float(value) else converted("cast", value, "int64_t", value.node)


def unary(op: str, operand: Value, node: Node | None = None) -> Value:
    kind = "bool" if op == "!" else promoted(operand.type)
    number = operand.const
    if op == "+":
        return converted("cast", operand, kind, node)
    if number is not None:
        folded = (not number) if op == "!" else -number if op == "-" else ~int(number)
        number = convert(folded, kind)
    return Value("neg" if op == "-" else op, (operand,), kind, node, "", number)


def binary(op: str, left: Value, right: Value, node: Node | None = None) -> Value:
    operand_kind = promoted(left.type) if op in ("<<", ">>") else common_type(left.type, right.type)
    logical = op in ("&&", "||")
    kind = "bool" if logical or op in COMPARISONS else operand_kind
    a, b = left.const, right.const
    number: int | float | None = None
    if a is not None and b is not None:
        if not logical and op not in ("<<", ">>"):
            a, b = convert(a, operand_kind), convert(b, operand_kind)
        try:
            number = convert(_FOLDS[op](a, b), kind)
        except (ArithmeticError, KeyError, TypeError, ValueError):
            number = None
    elif logical and any(side is not None and bool(side) == (op == "||") for side in (a, b)):
        number = int(op == "||")
    return Value(op, (left, right), kind, node, "", number)


def select(condition: Value, then: Value, otherwise: Value, node: Node | None = None) -> Value:
    kind = common_type(then.type, otherwise.type) if then.type != otherwise.type else then.type
    if condition.const is not None:
        return converted("cast", then if condition.const else otherwise, kind, node)
    if then is otherwise or (then.const is not None and then.const == otherwise.const):
        return then
    return Value("select", (condition, then, otherwise), kind, node)


def is_float(value: Value) -> bool:
    return value.type in FLOAT_BYTES
