"""Which host values change from call to call. Python has no types to say so: the evidence is shapes and names."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING

from kernlint.analyzer.triton import affine
from kernlint.analyzer.triton.values import COMPARISONS, Op, Value, alternatives, inputs, reachable

if TYPE_CHECKING:
    from kernlint.analyzer.triton.launches import Host

CEILING_DIVISIONS = frozenset({"cdiv", "ceil_div", "ceildiv", "div_up"})
ALLOCATIONS = frozenset({"empty", "zeros", "ones", "full", "arange", "pad"})

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TOKEN_WORDS = frozenset({"token", "tokens", "ntokens", "seqlen", "seqlens"})
_BATCH_WORDS = frozenset({"batch", "batches", "bs", "bsz", "req", "reqs", "requests", "seqs", "sequences"})
_FIXED_WORDS = frozenset(
    {"head", "heads", "dim", "dims", "ndim", "hidden", "vocab", "expert", "experts", "channel", "channels", "rank"}
    | {"feature", "features", "group", "groups", "weight", "weights", "bias", "gamma", "beta", "cache", "table"}
    | {"shape", "kernel", "filter", "classes", "topk", "max", "stride", "strides", "speculative", "spec", "pool"}
    | {"layers", "bins", "embeddings", "block", "tile", "chunk", "page", "normalized", "boundaries", "lut"}
)
_NOT_A_COUNT = frozenset({"id", "ids", "idx", "index", "indices", "cu", "offset", "per", "ptr", "is", "has", "use"})
_FIXED_LETTERS = frozenset("CDEHKVWcdehkvw")
_PER_SEQUENCE = frozenset({"cu", "lens", "seqlens"})
_WEIGHTS = frozenset({"w", "W", "b", "B", "mat2"})
_ACTIVATIONS = frozenset({"hidden", "feature", "features"})
"""As a size each of these is fixed, but a tensor of that name has a row for each token."""
_SEQUENCE_AXES = frozenset({"T", "s", "seq"})
_RESHAPES = frozenset({"flatten", "ravel", "view", "reshape", "contiguous"})
_MAX_CALLER_DEPTH = 2


class Kind(StrEnum):
    ELEMENTS = "an element count"
    ROWS = "a leading dimension"
    TOKENS = "a token count"
    BATCH = "a batch size"


@dataclass(frozen=True)
class Count:
    """Where a varying size comes from."""

    kind: Kind
    value: Value


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


def names_a_model_constant(name: str) -> bool:
    return bool(words(name) & _FIXED_WORDS)


def kind_named(name: str) -> Kind | None:
    """The kind of count that a name announces."""
    parts = words(name)
    if parts & _FIXED_WORDS or parts & _NOT_A_COUNT:
        return None
    if parts & _TOKEN_WORDS or (parts & {"seq", "sequence"} and parts & {"len", "length"}):
        return Kind.TOKENS
    return Kind.BATCH if parts & _BATCH_WORDS else None


def is_stride(value: Value) -> bool:
    if value.op == Op.ITEM:
        value = value.args[0]
    return value.callee == "stride" or bool(words(value.name) & {"stride", "strides", "pitch"})


def is_allocation(value: Value) -> bool:
    return value.callee.removeprefix("new_").removesuffix("_like") in ALLOCATIONS


def dimension(value: Value) -> tuple[Value, int | None] | None:
    """The tensor and the index in `x.shape[i]` or `x.size(i)`."""
    if value.op != Op.ITEM or value.args[0].op != Op.ATTRIBUTE or value.args[0].data != "shape":
        return None
    index = value.args[1].number
    return value.args[0].args[0], index if isinstance(index, int) else None


def ceiling_division(value: Value) -> tuple[Value, Value] | None:
    """`a` and `b` in `cdiv(a, b)`, `ceil(a / b)`, `(a + b - 1) // b`, `(a - 1) // b + 1` or `-(-a // b)`."""
    if value.callee.lstrip("_") in CEILING_DIVISIONS and len(value.args) == 2:
        return value.args[0], value.args[1]
    inner = value.args[0] if value.args else value
    if value.callee == "int" and value.args:
        return ceiling_division(inner)
    if value.callee == "ceil" and inner.op == "/":
        return inner.args[0], inner.args[1]
    if value.op == "neg" and inner.op == "//":
        size, tile = inner.args
        return (size.args[0], tile) if size.op == "neg" else (size, tile.args[0]) if tile.op == "neg" else None
    if value.op == "//":
        return _dividend(value, affine.add(affine.polynomial(value.args[1]), affine.ONE, -1))
    if value.op == "+" and (quotient := beside_one(value)) and quotient.op == "//":
        return _dividend(quotient, {(): -1})
    return None


def beside_one(value: Value) -> Value | None:
    """`a` in `a + 1` or `max(1, a)`."""
    others = [part for part in value.args if part.number != 1]
    return others[0] if len(value.args) == 2 and len(others) == 1 else None


def _dividend(quotient: Value, excess: affine.Polynomial) -> tuple[Value, Value] | None:
    """`a` and `b` in `(a + excess) // b`, however the sum is ordered."""
    total, divisor = quotient.args
    if total.op not in ("+", "-"):
        return None
    wanted = affine.add(affine.polynomial(total), excess, -1)
    terms = reachable([total], lambda term: term.args if term.op in ("+", "-") else ())
    return next(((term, divisor) for term in terms if affine.polynomial(term) == wanted), None)


def is_flat(tensor: Value) -> bool:
    """No third dimension is ever asked for. Then the first counts rows or tokens, and not sequences in a batch."""
    made = tensor.args[0] if tensor.callee == "contiguous" and tensor.args else tensor
    if made.callee in ("reshape", "view") and len(made.args) > 3:
        return False
    shapes = [user for user in tensor.users if user.op == Op.ATTRIBUTE and user.data == "shape"]
    return not any((user.args[-1].number or 0) >= 2 for shape in shapes for user in shape.users if user.op == Op.ITEM)


def _is_whole_or_leading_shape(value: Value) -> bool:
    """`x.shape` or `x.shape[:-1]`."""
    if value.op == Op.ITEM and value.args[1].text == ":-1":
        value = value.args[0]
    return value.op == Op.ATTRIBUTE and value.data == "shape"


def merges_dimensions(value: Value) -> bool:
    """`prod(x.shape[i:])` or `x.numel() // n`: the extent of any number of axes, taken as one."""
    if value.op == "//":
        return value.args[0].callee in ("numel", "nelement") or merges_dimensions(value.args[0])
    shape = value.args[0] if value.callee == "prod" and value.args else value
    return shape is not value and any(part.op == Op.ATTRIBUTE and part.data == "shape" for part in inputs(shape))


def own_count(value: Value) -> Count | None:
    """The count that a value is by itself, without arithmetic."""
    if value.op == Op.CONST or value.name in _FIXED_LETTERS or names_a_model_constant(value.name):
        return None
    named = kind_named(value.name)
    measured: Kind | None = None
    tensor = value.args[0] if value.args else value
    if place := dimension(value):
        tensor, axis = place
        if axis == 0:
            has_rows = is_flat(tensor) or "total" in words(value.name) or value.name == "T"
            measured = Kind.ROWS if has_rows else Kind.BATCH
        else:
            measured = Kind.TOKENS if value.name in _SEQUENCE_AXES else named
    elif value.callee in ("numel", "nelement"):
        measured = Kind.ELEMENTS
    elif value.callee == "prod" and value.args and _is_whole_or_leading_shape(tensor):
        measured = Kind.ELEMENTS if tensor.op == Op.ATTRIBUTE else Kind.ROWS
    elif value.op == "//" and tensor.callee == "numel" and (width := dimension(value.args[1])) and width[1] == -1:
        tensor, measured = width[0], Kind.ROWS
    elif value.callee == "len" and _is_tensor(tensor):
        measured = Kind.ROWS if is_flat(tensor) else Kind.BATCH
    elif value.callee == "len" or (value.op == Op.PARAM and not any(user.op == Op.ATTRIBUTE for user in value.users)):
        measured = named
    elif value.op == Op.ATTRIBUTE and "config" not in value.label and tensor.name != "self":
        measured = kind_named(value.data)
    if measured is None or (not named and _belongs_to_the_model(tensor, measured)):
        return None
    return Count(Kind.BATCH if words(tensor.name) & _PER_SEQUENCE else named or measured, value)


def _is_tensor(value: Value) -> bool:
    """As opposed to a list or a shape, which have a `len` too."""
    if value.callee in _RESHAPES and value.args:
        return not names_a_model_constant(value.args[0].name)
    uses = (user.callee or user.data for user in value.users)
    return value.op == Op.PARAM and any(use in ("()", "dtype", "device", "stride", "empty_like") for use in uses)


def _belongs_to_the_model(tensor: Value, measured: Kind) -> bool:
    is_matrix_operand = tensor.name in _WEIGHTS and (measured != Kind.ELEMENTS or tensor.name.lower() != "b")
    return is_matrix_operand or bool((words(tensor.name) - _ACTIVATIONS) & _FIXED_WORDS)


class Sizes:
    """Follows a launch's arguments back through arithmetic and through callers."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._counts: dict[tuple[Value, int], Count | None] = {}

    def count_in(self, value: Value, depth: int = 0) -> Count | None:
        """The varying size that a value grows with; None if it is fixed, capped, bucketed or unknown."""
        if (value, depth) not in self._counts:
            self._counts[value, depth] = self._count_in(value, depth)
        return self._counts[value, depth]

    def _count_in(self, value: Value, depth: int) -> Count | None:
        if value.op == Op.PARAM and depth < _MAX_CALLER_DEPTH and (passed := self._host.passed_for(value)):
            if all(argument.op == Op.CONST for argument in passed):
                return None
            if not names_a_model_constant(value.name) and (count := self._first(passed, depth + 1)):
                return count
        if count := own_count(value):
            return count
        division = ceiling_division(value) or (value.args if value.op in ("//", "/") else None)
        if division:
            return None if self.count_in(division[1], depth) else self.count_in(division[0], depth)
        if value.op == Op.CHOICE:
            return None if _is_cap(value) else self._first(alternatives(value), depth)
        if value.op in ("+", "-", "*") or value.callee in ("int", "maximum"):
            return self._first(list(value.args), depth)
        return None

    def _first(self, values: list[Value], depth: int) -> Count | None:
        counts = [count for value in values if (count := self.count_in(value, depth))]
        return min(counts, key=lambda count: count.kind == Kind.BATCH, default=None)


def _is_cap(choice: Value) -> bool:
    """`n if n < limit else limit`."""
    test, *arms = choice.args
    compared = {side.key for value in inputs(test) if value.op in COMPARISONS - {"==", "!="} for side in value.args}
    return any(arm.key in compared for arm in arms)
