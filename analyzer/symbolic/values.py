"""Scalar values as expression graphs.

A value refers only to older values, so the graph has no cycles and is freed without the collector. Values hash by
identity; `overflow.equal` says whether two of them are the same number.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, UNIQUE, Opcode
from kernlint.analyzer.symbolic.scalars import INT32, Number, ScalarType, convert

# What a value depends on. The bits from FIRST_LOOP up stand for the enclosing loops, outermost first.
LOADED, CORE, OPAQUE, FIRST_LOOP = 1, 2, 4, 8
_MAX_DEPTH = 120
"""Deeper values are cut off and become unknown, which bounds the recursion of every analysis."""
_VAR, _CAST = Opcode.VAR, Opcode.CAST  # Looking a member up takes Python 3.11 as long as two calls.


class Located(Protocol):
    """A piece of source: a syntax node of either language."""

    @property
    def span(self) -> Span: ...


class Value:
    """One scalar, made by `op` from `args`. Build operators with `arithmetic`, which types and folds them."""

    __slots__ = ("args", "const", "depth", "name", "node", "normal_form", "op", "traits", "type")

    def __init__(
        self,
        op: Opcode,
        args: tuple[Value, ...] = (),
        kind: ScalarType | None = None,
        node: Located | None = None,
        name: str = "",
        const: Number | None = None,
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
            op, args, depth = Opcode.UNKNOWN if const is None else Opcode.CONST, (), 0
        self.op = op
        self.args = args
        self.type = kind
        """None if it is not known, as for a template's `T`."""
        self.node = node
        self.name = name
        self.const = const
        """The number, if constants decide it. `op` and `args` still say how it was computed."""
        self.traits: int = traits
        self.depth: int = depth + 1
        self.normal_form: object = None
        """A cache that belongs to `normal_form.polynomial_of`."""

    def __repr__(self) -> str:
        if self.const is not None:
            return str(self.const)
        return self.name or f"{self.op.value}({', '.join(map(repr, self.args)) if self.depth < 8 else '...'})"

    @property
    def span(self) -> Span | None:
        return self.node.span if self.node else None

    @property
    def operand_type(self) -> ScalarType | None:
        """The type that an operator converts its operands to."""
        return self.type

    @property
    def integer(self) -> int | None:
        return self.const if isinstance(self.const, int) else None

    def is_exactly(self, number: int) -> bool:
        return self.const == number

    def exceeds(self, limit: int) -> bool:
        """Whether it is a constant above `limit`."""
        return self.const is not None and self.const > limit

    @property
    def bits(self) -> int | None:
        """The width of its type, if that is an integer type of fixed width."""
        return self.type.bits if self.type and self.type.wraps else None

    @property
    def is_float(self) -> bool:
        return self.type is not None and self.type.is_float

    @property
    def is_unsigned(self) -> bool:
        return self.type is not None and self.type.is_unsigned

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
        """The expression behind any variables and casts. It shows the form only: a cast may change the number."""
        value = self
        while value.op in CONVERSIONS:
            value = value.args[0]
        return value

    def walk(self) -> Iterator[Value]:
        """This value and all that it was computed from, each once."""
        return walk_all([self])


class ComparisonValue(Value):
    """The one kind of operator whose result has another type than the one that it computes in."""

    __slots__ = ("compared_as",)
    compared_as: ScalarType | None

    @property
    def operand_type(self) -> ScalarType | None:
        return self.compared_as


class Carried(Value):
    """A variable at the top of a loop's pass. `args[0]` is its value before the loop."""

    __slots__ = ("iteration", "step")

    def __init__(self, initial: Value, iteration: Value, name: str) -> None:
        if initial.depth > _MAX_DEPTH:
            initial = unknown(initial.node, initial.type, initial.traits)
        super().__init__(Opcode.CARRIED, (initial,), initial.type, initial.node, name, traits=iteration.traits)
        self.iteration = iteration
        self.step: Value | None = None
        """What each pass adds, if that is the same every time. The tracer sets it at the end of the loop."""


def walk_all(roots: Iterable[Value]) -> Iterator[Value]:
    """Some values and all that they were computed from, each once."""
    pending = list(dict.fromkeys(roots))
    seen = set(pending)
    while pending:
        value = pending.pop()
        yield value
        fresh = [arg for arg in dict.fromkeys(value.args) if arg not in seen]
        seen.update(fresh)
        pending += fresh


def constant(number: Number, kind: ScalarType | None = INT32, node: Located | None = None) -> Value:
    return Value(Opcode.CONST, (), kind, node, "", number)


ZERO, ONE = constant(0), constant(1)


def unknown(node: Located | None = None, kind: ScalarType | None = None, traits: int = 0) -> Value:
    return Value(Opcode.UNKNOWN, (), kind, node, traits=traits | OPAQUE)


def cast(value: Value, kind: ScalarType | None, node: Located | None = None, spelling: str = "") -> Value:
    """A conversion. Give the `spelling` of a type that is not known, so that casts to two such types differ."""
    number = value.const
    return Value(_CAST, (value,), kind, node, spelling, None if number is None else convert(number, kind))


def stored(value: Value, kind: ScalarType | None, node: Located | None, name: str) -> Value:
    """A value as the variable `name` holds it. Without a type it is unchanged."""
    number = value.const
    if kind is None:
        return Value(_VAR, (value,), value.type, node, name, number)
    return Value(_VAR, (value,), kind, node, name, None if number is None else convert(number, kind))


def without_copies(value: Value) -> Value:
    """The value behind any variables and casts that keep its type."""
    while value.op in CONVERSIONS and value.type is value.args[0].type and (value.type or value.op is Opcode.VAR):
        value = value.args[0]
    return value


def same_expression(first: Value, second: Value, depth: int = 6) -> bool:
    """Whether two values are computed in the same way from the same things. Past `depth` they must be one object."""
    first, second = without_copies(first), without_copies(second)
    if first is second or first.const is not None or second.const is not None:
        return first is second or first.const == second.const
    if not depth or first.op in UNIQUE or (first.op, first.type) != (second.op, second.type):
        return False
    if first.operand_type is not second.operand_type or (first.op is not Opcode.VAR and first.name != second.name):
        return False
    pairs = zip(first.args, second.args, strict=False)
    return len(first.args) == len(second.args) and all(
        a.type is b.type and same_expression(a, b, depth - 1) for a, b in pairs
    )
