"""The value graph: each expression of a function, linked to the definitions that reach it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, wraps
from typing import Any, Final, NamedTuple, TypeVar

from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.api import LIBRARIES
from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.modules import Located, Module

_T = TypeVar("_T")
MAX_DEPTH = 80
"""Longer chains of definitions are cut, which bounds the recursion of every analysis."""


class TritonOp(StrEnum):
    """What makes a value. An operator prints as Python spells it."""

    CONST = "const"  # data: the Python value
    PARAM = "param"  # data: its name
    GLOBAL = "global"  # data: the dotted name
    PROGRAM = "program_id"  # data: the grid axis
    LANES = "arange"  # args: start, end
    TRIP = "trip"  # 0, 1, 2... through a range; args: start, end, step
    COUNTER = "counter"  # a loop's variable; args: its trip
    CARRIED = "carried"  # a variable at the top of a loop; args: its first value, the trip
    RESULT = "result"  # the same after the loop; args: the carried value, its value at the bottom
    CHOICE = "choice"  # args: condition, value if true, value if false
    CAST = "cast"  # args: value, type; data: the type's name, if known
    VIEW = "view"  # data: (the new place of each axis, the new rank), axes counted from the last
    LOAD = "load"  # args as for a call
    CALL = "call"  # of Triton, torch, a builtin or a method; data: the bare name
    EXTERN = "extern"  # a call of anything else; data: the bare name
    TUPLE = "tuple"
    ITEM = "item"  # args: container, index
    ATTRIBUTE = "attribute"  # data: its name
    FUNCTION = "function"  # a lambda or local function; args: its result
    OPAQUE = "opaque"  # args: whatever it may depend on

    ADD = "+"
    SUB = "-"
    MUL = "*"
    DIV = "/"
    FLOOR_DIV = "//"
    MOD = "%"
    POW = "**"
    SHL = "<<"
    SHR = ">>"
    AND = "&"  # also `and`
    OR = "|"  # also `or`
    XOR = "^"
    MATMUL = "@"
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    EQ = "=="
    NE = "!="
    IS = "is"
    IS_NOT = "is not"
    IN = "in"
    NOT_IN = "not in"
    NEG = "neg"
    POS = "pos"
    NOT = "not"
    INVERT = "~"


class DependsOn:
    """Bits that say what a value depends on."""

    PROGRAM: Final = 1
    LANES: Final = 2
    MEMORY: Final = 4
    LOOP: Final = 8
    ARGUMENT: Final = 16
    UNKNOWN: Final = 32
    INDEX: Final = PROGRAM | LANES | MEMORY | LOOP


COMPARISONS = frozenset({TritonOp.LT, TritonOp.LE, TritonOp.GT, TritonOp.GE, TritonOp.EQ, TritonOp.NE})
_ON_NUMBERS = frozenset({
    TritonOp.LT, TritonOp.LE, TritonOp.GT, TritonOp.GE, TritonOp.MUL, TritonOp.FLOOR_DIV, TritonOp.MOD, TritonOp.DIV,
    TritonOp.TRIP,
})  # fmt: skip
CALLS = frozenset({TritonOp.CALL, TritonOp.EXTERN, TritonOp.LOAD})


class TritonValue:
    """One evaluation of one expression. Values with the same `key` are equal whenever both are computed."""

    __slots__ = ("args", "data", "depth", "key", "keywords", "module", "name", "node", "op", "origin", "trace")

    op: TritonOp
    args: tuple[TritonValue, ...]
    data: Any
    keywords: tuple[str, ...]
    """The names of a call's last arguments."""
    key: int
    depth: int
    origin: int
    name: str
    """The first variable that it was assigned to, if any."""
    node: Located
    module: Module
    trace: Trace

    def __repr__(self) -> str:
        return f"<{self.op} {self.label}>"

    @property
    def span(self) -> Span:
        return self.module.span(self.node)

    @property
    def text(self) -> str:
        """Its source on one line, shortened for a message."""
        text = " ".join(ast.unparse(self.node).split())
        return text if len(text) <= 48 else f"{text[:45]}..."

    @property
    def label(self) -> str:
        """How a message refers to it."""
        return self.name or self.text

    @property
    def callee(self) -> str:
        return self.data if self.op in CALLS else ""

    @property
    def operation(self) -> TritonOp | str:
        """The name of the function for a call, and otherwise `op`. So `maximum` and `+` can be looked up together."""
        return self.callee or self.op

    @property
    def number(self) -> int | float | None:
        return self.data if self.op is TritonOp.CONST and isinstance(self.data, int | float) else None

    @property
    def is_none(self) -> bool:
        return self.op is TritonOp.CONST and self.data is None

    @property
    def positional(self) -> tuple[TritonValue, ...]:
        return self.args[: len(self.args) - len(self.keywords)]

    def argument(self, position: int | None, *names: str) -> TritonValue | None:
        """A call's argument, however it is passed. An explicit None counts as absent."""
        count = len(self.args) - len(self.keywords)
        if position is None or position >= count:
            position = next((count + at for at, name in enumerate(self.keywords) if name in names), None)
        return None if position is None or self.args[position].is_none else self.args[position]

    def discard(self) -> None:
        """For a call that another value replaces: it no longer counts as a use of its arguments."""
        self.op, self.args, self.keywords = TritonOp.OPAQUE, (), ()

    @property
    def users(self) -> list[TritonValue]:
        return self.trace.users.get(self, [])


Condition = tuple[TritonValue, bool]


class Check(NamedTuple):
    """Something that a host function has made sure of, if the conditions held."""

    conditions: tuple[Condition, ...]
    asserted: TritonValue | None
    """None for a `raise` or a `return`, after which the conditions cannot all have held."""
    length: int | None = None
    """If given, `asserted` is a sequence that was unpacked into this many names."""


@dataclass(frozen=True, eq=False, slots=True)
class CallSite:
    """A call whose place in the function matters: a memory access, a reduction, a launch."""

    call: TritonValue
    conditions: tuple[Condition, ...]
    scope: dict[str, TritonValue]
    in_loop: bool
    checks: tuple[Check, ...]
    """Those that every path to it has passed."""


@dataclass(eq=False)
class Trace:
    """Everything that one function computes, with the jit functions that it calls inlined."""

    resolver: Resolver
    values: list[TritonValue] = field(default_factory=list)
    by_key: list[TritonValue] = field(default_factory=list)
    """The first value with each key."""
    parameters: dict[str, TritonValue] = field(default_factory=dict)
    sites: list[CallSite] = field(default_factory=list)
    calls: list[TritonValue] = field(default_factory=list)
    assertions: list[TritonValue] = field(default_factory=list)
    tests: list[TritonValue] = field(default_factory=list)
    """The conditions of `if` statements and expressions."""
    loop_tests: list[TritonValue] = field(default_factory=list)
    constants: list[TritonValue] = field(default_factory=list)
    """Values that an annotation requires to be known at compile time."""
    returned: list[TritonValue] = field(default_factory=list)
    """What the function itself returns, to callers that are not seen."""
    updates: dict[TritonValue, TritonValue] = field(default_factory=dict)
    """For each carried value, what it is at the bottom of its loop."""
    loop_bodies: list[slice] = field(default_factory=list)
    """The parts of `values` that a loop computes on every trip."""
    helpers: dict[ast.FunctionDef, Module] = field(default_factory=dict)
    memos: dict[object, dict[int, Any]] = field(default_factory=dict)
    keys: dict[Hashable, int] = field(default_factory=dict)

    def release(self) -> None:
        """Breaks the cycles between a trace and its values. Neither may be used afterwards."""
        vars(self).clear()

    @cached_property
    def lane_keys(self) -> list[int]:
        return [value.key for value in self.by_key if value.op is TritonOp.LANES]

    @cached_property
    def used_as_numbers(self) -> set[TritonValue]:
        """Operands of products, quotients, ranges and orderings: none of them is a pointer."""
        return {operand for value in self.by_key if value.op in _ON_NUMBERS for operand in value.args}

    @cached_property
    def users(self) -> dict[TritonValue, list[TritonValue]]:
        users: dict[TritonValue, list[TritonValue]] = {}
        for value in self.values:
            for argument in value.args:
                users.setdefault(argument, []).append(value)
        for carried, update in self.updates.items():
            users.setdefault(update, []).append(carried)
        return users


def memoized(compute: Callable[[TritonValue], _T]) -> Callable[[TritonValue], _T]:
    """Computes an answer once for all equal values."""

    @wraps(compute)
    def cached(value: TritonValue) -> _T:
        known = value.trace.memos.get(compute)
        if known is None:
            known = value.trace.memos[compute] = {}
        if value.key in known:
            return known[value.key]  # type: ignore[no-any-return]
        answer = known[value.key] = compute(value)
        return answer

    return cached


def reachable(
    roots: Iterable[TritonValue], step: Callable[[TritonValue], Iterable[TritonValue]]
) -> Iterator[TritonValue]:
    pending = list(dict.fromkeys(roots))
    seen = set(pending)
    while pending:
        value = pending.pop()
        yield value
        for following in step(value):
            if following not in seen:
                seen.add(following)
                pending.append(following)


def operands(value: TritonValue) -> tuple[TritonValue, ...]:
    """A value's arguments. For a variable that a loop changes, its first value and its value after a trip."""
    if value.op is TritonOp.CARRIED and value in value.trace.updates:
        return (value.args[0], value.trace.updates[value])
    return value.args


def inputs(*roots: TritonValue) -> Iterator[TritonValue]:
    """The values themselves and all that they are computed from."""
    return reachable(roots, operands)


def arithmetic_inputs(*roots: TritonValue) -> Iterator[TritonValue]:
    """Like `inputs`, but a load ends the search: its address and mask are left out."""
    return reachable(roots, lambda value: () if value.op is TritonOp.LOAD else operands(value))


def parameters_in(*roots: TritonValue) -> set[str]:
    return {value.data for value in arithmetic_inputs(*roots) if value.op is TritonOp.PARAM}


def bare(value: TritonValue) -> TritonValue:
    """The value without the casts and changes of shape around it."""
    while value.op in (TritonOp.CAST, TritonOp.VIEW):
        value = value.args[0]
    return value


def alternatives(value: TritonValue) -> list[TritonValue]:
    """The values that it can be, one for each way through the branches."""
    if value.op is not TritonOp.CHOICE:
        return [value]
    arms = reachable([value], lambda arm: arm.args[1:] if arm.op is TritonOp.CHOICE else ())
    return [arm for arm in arms if arm.op is not TritonOp.CHOICE]


def dtype_name(value: TritonValue) -> str | None:
    """`int64` for `tl.int64` or `torch.int64`."""
    known = value.op is TritonOp.GLOBAL and value.data.startswith(LIBRARIES)
    return value.data.rpartition(".")[2] if known else None
