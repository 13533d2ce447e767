"""A launcher's values as terms for the solver.

Every Python object is a number. An integer is itself; a shape or an element type is a label, so that `==` works on all.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from math import prod

from kernlint.analyzer.symbolic.opcodes import FOLDS
from kernlint.analyzer.symbolic.solver import Problem, Term, all_of, any_of, choice, negation
from kernlint.analyzer.triton.analyses.divisions import ceiling_division
from kernlint.analyzer.triton.analyses.shapes import dimension, is_stride_call
from kernlint.analyzer.triton.api import DTYPE_METHODS, ELEMENT_COUNTS
from kernlint.analyzer.triton.ir.constants import OPCODES
from kernlint.analyzer.triton.ir.values import COMPARISONS, Check, TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.launches import meta_key
from kernlint.fixers.triton.proving.element_types import ELEMENT_TYPES, element_type_named, may_be_a_float
from kernlint.fixers.triton.proving.identities import Identities
from kernlint.fixers.triton.proving.tensors import (
    CONVERTS,
    COPIES,
    FILLED,
    HIGHEST_RANK,
    REORDERS,
    RESHAPES,
    VIEWS,
    is_fresh,
    is_tensor,
    may_reshape_in_place,
)

_REPEATABLE = VIEWS | COPIES | CONVERTS | {*ELEMENT_COUNTS, "stride", "dim", "cdiv", "next_power_of_2"}
_REPEATABLE |= {"minimum", "maximum", "prod", "element_size", "is_contiguous"}
_SAME = {TritonOp.IS: TritonOp.EQ, TritonOp.IS_NOT: TritonOp.NE}
_EXACT = (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL)
_LARGEST_POWER = 21


class HostTerms:
    """`sizes` are values that must be integers, and `on_device` gives a term for a grid function's `meta[...]`."""

    def __init__(
        self, problem: Problem, sizes: Iterable[TritonValue], on_device: Callable[[TritonValue], Term | None]
    ) -> None:
        self._problem = problem
        self._sizes_given = {part.key for part in reachable(sizes, _integer_parts)}
        self._on_device = on_device
        self._numbers: dict[tuple[str, int], Term] = {}
        self._identities = Identities(_REPEATABLE)

    def check(self, check: Check) -> Term:
        asserted = check.asserted
        holds = [] if asserted is None else [self.truth(asserted)]
        if asserted and check.length is not None:
            holds = [self.rank(self.number(asserted)) == check.length]
        skipped = (self.truth(test, not arm) for test, arm in check.conditions)
        return any_of(self._problem.zero != 0, *skipped, *holds)

    def truth(self, value: TritonValue, holds: bool = True) -> Term:
        truth = self._once("truth", value, self._truth)
        return truth if holds else negation(truth)

    def number(self, value: TritonValue) -> Term:
        return self._once("number", value, self._number)

    def shape(self, tensor: TritonValue) -> Term:
        if may_reshape_in_place(tensor):
            return self._problem.unknown()
        return self._once("shape", tensor, self._shape)

    def dtype(self, tensor: TritonValue) -> Term:
        """A position in `ELEMENT_TYPES`, or any other number for another type."""
        return self._once("dtype", tensor, self._dtype)

    def rank(self, shape: Term) -> Term:
        return self._problem.function("rank", shape)

    def count(self, shape: Term) -> Term:
        return self._problem.function("count", shape)

    def extent(self, shape: Term, axis: int) -> Term:
        """A negative axis counts from the end."""
        return self._problem.function(
            "extent", shape, self._problem.constant(axis) if axis >= 0 else self.rank(shape) + axis
        )

    def measure(self, tensor: TritonValue) -> Term:
        """The shape of a tensor that is known to exist, with all that follows from that."""
        shape = self.shape(tensor)
        for rank in range(1, HIGHEST_RANK + 1):
            extents = [self.extent(shape, axis) for axis in range(rank)]
            whole = all_of(self.count(shape) == prod(extents), *(extent >= 0 for extent in extents))
            self._problem.assume(any_of(self.rank(shape) != rank, whole))
        return shape

    def _once(self, kind: str, value: TritonValue, compute: Callable[[TritonValue], Term | None]) -> Term:
        key = (kind, self._identities.of(value))
        if key not in self._numbers:
            found = compute(value)
            self._numbers[key] = self._problem.unknown() if found is None else found
        return self._numbers[key]

    def _truth(self, value: TritonValue) -> Term:
        op, args = _SAME.get(value.op, value.op), value.args
        if op is TritonOp.NOT:
            return self.truth(args[0], holds=False)
        if op in (TritonOp.AND, TritonOp.OR) and isinstance(value.node, ast.BoolOp | ast.Compare):
            return (all_of if op is TritonOp.AND else any_of)(*map(self.truth, args))
        # A float that is taken for an integer, as in `0 < p < 1`, would prove anything.
        is_equality = op in (TritonOp.EQ, TritonOp.NE) and not any(map(may_be_a_float, args))
        if is_equality or (op in COMPARISONS and all(map(self.is_integer, args))):
            # `is not` may hold between equal things.
            loose = [self._problem.unknown() != 0] if value.op is TritonOp.IS_NOT else []
            return any_of(FOLDS[OPCODES[op]](*map(self.number, args)), *loose)
        if op in (TritonOp.IN, TritonOp.NOT_IN) and args[1].op is TritonOp.TUPLE and args[1].args:
            found = any_of(*(self.number(args[0]) == self.number(item) for item in args[1].args))
            return found if op is TritonOp.IN else negation(found)
        if value.callee == "is_floating_point" and args:
            return self._is_float(self.dtype(args[0]))
        if op is TritonOp.ATTRIBUTE and value.data == "is_floating_point":
            return self._is_float(self.number(args[0]))
        return (self.number(value) if self.is_integer(value) else self._problem.unknown()) != 0

    def _is_float(self, dtype: Term) -> Term:
        return any_of(*(dtype == at for at, kind in enumerate(ELEMENT_TYPES.values()) if kind.is_float))

    def _number(self, value: TritonValue) -> Term | None:
        op, args, problem = value.op, value.args, self._problem
        if op is TritonOp.CONST:
            return problem.constant(int(value.data)) if isinstance(value.data, int) else None
        if name := element_type_named(value):
            return problem.constant(list(ELEMENT_TYPES).index(name))
        if op is TritonOp.CHOICE:
            return choice(self.truth(args[0]), self.number(args[1]), self.number(args[2]))
        if op is TritonOp.TUPLE:
            return self._sizes([self.number(item) for item in args])
        if op in COMPARISONS:
            return choice(self.truth(value), problem.one, problem.zero)
        if op is TritonOp.ATTRIBUTE and value.data in ("shape", "dtype"):
            return (self.shape if value.data == "shape" else self.dtype)(args[0])
        if is_stride_call(value) and (value.op is TritonOp.ITEM or len(value.args) == 2):
            problem.assume((stride := problem.unknown()) >= 0)
            return stride
        if (measured := self._measured(value)) is not None:
            problem.assume(measured >= 0)
            return measured
        tuned = self._on_device(value)
        return self._computed(value) if tuned is None else tuned

    def _measured(self, value: TritonValue) -> Term | None:
        first = value.args[0] if value.args else None
        if (place := dimension(value)) and not isinstance(value.args[1].node, ast.Slice):
            return self._problem.unknown() if place[1] is None else self.extent(self.shape(place[0]), place[1])
        if first is None or value.op is TritonOp.EXTERN:
            return None
        is_shape = first.op is TritonOp.ATTRIBUTE and first.data == "shape"
        if value.callee in (*ELEMENT_COUNTS, "prod") and (is_shape or value.callee != "prod"):
            return self.count(self.number(first) if is_shape else self.shape(first))
        if value.callee == "prod" and dimension(first):
            return self._problem.unknown()
        if value.callee == "len" and is_shape:
            return self.rank(self.number(first))
        if value.callee == "len":
            return self.extent(self.shape(first), 0) if is_tensor(first) else self._problem.unknown()
        if value.callee in ("dim", "ndimension") or (value.op is TritonOp.ATTRIBUTE and value.data == "ndim"):
            return self.rank(self.shape(first))
        return None

    def _computed(self, value: TritonValue) -> Term | None:
        if division := ceiling_division(value):
            if not all(map(self.is_integer, division)):
                return None
            size, tile = map(self.number, division)
            return choice(tile > 0, (size + tile - 1) / tile, self._problem.unknown())
        if value.op is TritonOp.EXTERN or any(map(may_be_a_float, (value, *value.args))):
            return None
        if value.callee == "next_power_of_2" and len(value.args) == 1:
            return self._rounded_up(self.number(value.args[0]))
        if value.callee == "int" and len(value.args) == 1 and self.is_integer(value.args[0]):
            return self.number(value.args[0])
        # `+` and `*` also join shapes.
        return arithmetic(value, self.number, self._problem) if all(map(self.is_integer, value.args)) else None

    def _rounded_up(self, size: Term) -> Term:
        power = self._problem.unknown()
        exact = any_of(*(power == 1 << bits for bits in range(_LARGEST_POWER)), power >= 1 << _LARGEST_POWER)
        self._problem.assume(choice(size > 0, all_of(exact, size <= power, power < 2 * size), power == 0))
        return power

    def is_integer(self, value: TritonValue) -> bool:
        if may_be_a_float(value) or value.op is TritonOp.TUPLE:
            return False
        if value.op is TritonOp.CONST:
            return isinstance(value.data, int)
        if value.key in self._sizes_given or meta_key(value):
            return True
        if parts := _integer_parts(value) or (value.args[1:] if value.op is TritonOp.CHOICE else ()):
            return all(map(self.is_integer, parts))
        if value.operation in ("minimum", "maximum", "abs", TritonOp.SHL, TritonOp.SHR):
            return all(map(self.is_integer, value.args))
        is_measured = self._measured(value) is not None
        return is_measured or is_stride_call(value) or value.callee in ("cdiv", "next_power_of_2", "int", "ceil")

    def _sizes(self, extents: list[Term]) -> Term:
        shape = self._problem.function(f"{len(extents)} sizes", *extents)
        self._problem.assume(self.rank(shape) == len(extents), self.count(shape) == prod(extents))
        self._problem.assume(*(self.extent(shape, axis) == extent for axis, extent in enumerate(extents)))
        return shape

    def _shape(self, tensor: TritonValue) -> Term | None:
        callee, given = tensor.callee, tensor.positional
        if tensor.op is TritonOp.CHOICE:
            return choice(self.truth(tensor.args[0]), self.shape(tensor.args[1]), self.shape(tensor.args[2]))
        if tensor.op is not TritonOp.CALL:
            return None
        if callee.removeprefix("new_") in FILLED and is_fresh(tensor):
            sizes = given[callee.startswith("new_") :] or tuple(filter(None, [tensor.argument(None, "size")]))
            return self._written_shape(sizes[:1] if callee.endswith("full") else sizes)
        if not given:
            return None
        if is_fresh(tensor) or callee in COPIES | CONVERTS:
            return self.shape(given[0])
        if callee in ("view_as", "reshape_as", "expand_as") and len(given) == 2:
            return self.shape(given[1])
        return self._reshaped(tensor) if callee in RESHAPES | REORDERS else None

    def _written_shape(self, sizes: tuple[TritonValue, ...]) -> Term | None:
        starred = [size.node.value for size in sizes if isinstance(size.node, ast.Starred)]
        if starred:
            is_shape = len(sizes) == 1 and ast.unparse(starred[0]).partition(".")[2] == "shape" and sizes[0].args
            return self.shape(sizes[0].args[0]) if is_shape else None
        if len(sizes) == 1 and not self.is_integer(sizes[0]):
            return self.number(sizes[0])
        return self._sizes([self.number(size) for size in sizes])

    def _reshaped(self, tensor: TritonValue) -> Term | None:
        source, *sizes = tensor.positional
        count, shape = self.count(self.shape(source)), self._problem.unknown()
        if tensor.callee in ("view", "reshape"):
            sizes = list(sizes[0].args) if len(sizes) == 1 and sizes[0].op is TritonOp.TUPLE else sizes
            if not sizes or any(isinstance(size.node, ast.Starred) for size in sizes):
                return None
            if len(sizes) == 1 and not self.is_integer(sizes[0]):
                # A whole shape, or another element type.
                return self.number(sizes[0]) if sizes[0].data == "shape" else None
            self._problem.assume(self.rank(shape) == len(sizes))
            for axis, size in enumerate(sizes):
                self._problem.assume(any_of(self.number(size) < 0, self.extent(shape, axis) == self.number(size)))
        elif tensor.callee in RESHAPES and len(tensor.args) == 1:
            return self._sizes([count])
        self._problem.assume(self.count(shape) == count)
        return shape

    def _dtype(self, tensor: TritonValue) -> Term | None:
        callee, given = tensor.callee, tensor.positional
        if tensor.op is TritonOp.CHOICE:
            return choice(self.truth(tensor.args[0]), self.dtype(tensor.args[1]), self.dtype(tensor.args[2]))
        if tensor.op is not TritonOp.CALL or "**" in tensor.keywords or may_reshape_in_place(tensor):
            return None
        if callee in DTYPE_METHODS:
            return self._problem.constant(list(ELEMENT_TYPES).index(DTYPE_METHODS[callee]))
        if (is_fresh(tensor) or callee in CONVERTS) and (dtype := tensor.argument(None, "dtype")):
            return self.number(dtype)
        if callee in ("to", "type", "view") and len(given) > 1:
            named = [each for each in given[1:] if element_type_named(each) or each.data == "dtype"]
            if named:
                return self.number(named[0])
            is_reshape = len(given) > 2 or given[1].op is TritonOp.TUPLE or self.is_integer(given[1])
            return self.dtype(given[0]) if callee == "view" and is_reshape else None
        keeps = callee in COPIES | RESHAPES | REORDERS or callee.startswith("new_") or callee.endswith("_like")
        return self.dtype(given[0]) if keeps and given else None


def _integer_parts(value: TritonValue) -> tuple[TritonValue, ...]:
    """The operands of arithmetic that gives an integer if they are integers, and only then."""
    is_exact = value.op in (*_EXACT, TritonOp.FLOOR_DIV, TritonOp.MOD, TritonOp.NEG) or value.callee == "cdiv"
    return value.args if is_exact else ()


def arithmetic(value: TritonValue, number: Callable[[TritonValue], Term], problem: Problem) -> Term | None:
    """Only where Python and Triton agree, so a quotient of negative numbers is unknown."""
    op = value.operation
    if op is TritonOp.NEG:
        return -number(value.args[0])
    if len(value.args) != 2 or value.keywords:
        return None
    if op in _EXACT:
        return FOLDS[OPCODES[value.op]](*map(number, value.args))
    if op in ("minimum", "maximum"):
        left, right = map(number, value.args)
        return choice((left < right) if op == "minimum" else (left > right), left, right)
    if op in (TritonOp.FLOOR_DIV, TritonOp.MOD, "cdiv"):
        left, right = map(number, value.args)
        left = left + right - 1 if op == "cdiv" else left
        result = left % right if op is TritonOp.MOD else left / right
        return choice(all_of(left >= 0, right > 0), result, problem.unknown())
    return None
