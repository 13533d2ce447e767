"""The element types that a kernel's values can have, by Triton's rules of promotion."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import reduce

from kernlint.analyzer.symbolic.arithmetic import TRITON
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import (
    BFLOAT16,
    BOOL,
    DOUBLE,
    FLOAT,
    HALF,
    INT32,
    INTEGERS,
    PYTHON_INT,
    UINT32,
    ScalarType,
)
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.constants import OPCODES
from kernlint.analyzer.triton.ir.values import COMPARISONS, TritonOp, TritonValue, dtype_name, memoized
from kernlint.analyzer.triton.model import JitFunction

Types = frozenset[ScalarType]

ELEMENT_TYPES = {kind.name.removesuffix("_t"): kind for kind in (BOOL, *INTEGERS)}
ELEMENT_TYPES |= {"float16": HALF, "bfloat16": BFLOAT16, "float32": FLOAT, "float64": DOUBLE}
ANY_TYPE: Types = frozenset(ELEMENT_TYPES.values())
PYTHON_FLOAT = ScalarType("Python's float", 64, is_float=True)

_ALIASES = {"half": "float16", "float": "float32", "double": "float64", "int1": "bool"}
_ALIASES |= {"short": "int16", "int": "int32", "long": "int64"}
_WIDE_FLOATS: Types = frozenset({FLOAT, DOUBLE})
_NEED_FLOATS = frozenset({"exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos", "erf", "sigmoid", "softmax"})
_AS_FIRST = frozenset(
    {TritonOp.VIEW, TritonOp.NEG, TritonOp.INVERT, TritonOp.CARRIED, TritonOp.RESULT}
    | {"abs", "zeros_like", "reshape", "trans", "permute", "broadcast_to", "expand_dims", "floor", "ceil"}
)


def element_type_named(value: TritonValue) -> str | None:
    """`int64` for `tl.int64` or `torch.long`."""
    name = dtype_name(value) or ""
    name = _ALIASES.get(name, name)
    return name if name in ELEMENT_TYPES else None


@memoized
def may_be_a_float(value: TritonValue) -> bool:
    """Whether Python's arithmetic is seen to give a float."""
    if value.op in (*OPCODES, TritonOp.NEG, TritonOp.POW) or value.callee in ("minimum", "maximum", "abs"):
        return value.op is TritonOp.DIV or (value.op not in COMPARISONS and any(map(may_be_a_float, value.args)))
    if value.op is TritonOp.CHOICE:
        return any(map(may_be_a_float, value.args[1:]))
    return isinstance(value.number, float) or value.callee in ("float", "sqrt", "log", "log2")


def promoted(op: TritonOp | str, left: ScalarType, right: ScalarType) -> ScalarType:
    """The type that an operator computes in."""
    if PYTHON_FLOAT in (left, right):
        other = right if left is PYTHON_FLOAT else left
        if other in (PYTHON_FLOAT, PYTHON_INT):
            return PYTHON_FLOAT
        left = right = other if other.is_float else FLOAT
    divides = op in (TritonOp.DIV, TritonOp.FLOOR_DIV, TritonOp.MOD)
    kind = TRITON.common_type(Opcode.DIV if divides else Opcode.ADD, left, right) or FLOAT
    if op is TritonOp.DIV and not kind.is_float:
        return PYTHON_FLOAT if kind is PYTHON_INT else FLOAT
    return kind


class ElementTypes:
    """`of_tensor` gives the types that the launchers can pass for a parameter."""

    def __init__(self, kernel: JitFunction, of_tensor: Callable[[str], Types]) -> None:
        self._kernel = kernel
        self._of_tensor = of_tensor
        self._known: dict[int, Types] = {}

    def of(self, value: TritonValue) -> Types:
        if value.key not in self._known:
            self._known[value.key] = self._types(value) or ANY_TYPE
        return self._known[value.key]

    def has_infinity(self, value: TritonValue) -> bool:
        """Whether it is a float on every launch that compiles."""
        if all(kind.is_float for kind in self.of(value)):
            return True
        # `x - max(x)` has the type of `x`.
        peaks = [user for user in value.users if user.callee == "max"]
        shifted = [user for user in value.users if user.op is TritonOp.SUB and user.args[1] in peaks]
        uses = (user for each in (value, *shifted) for user in each.users)
        return any(use.op is TritonOp.CALL and use.callee in _NEED_FLOATS and self._always_runs(use) for use in uses)

    def _always_runs(self, value: TritonValue) -> bool:
        line = value.node.lineno
        branches = (node for node in ast.walk(self._kernel.node) if isinstance(node, ast.If | ast.IfExp))
        return self._kernel.contains(value) and not any(
            node.lineno <= line <= (node.end_lineno or 0) for node in branches
        )

    def _types(self, value: TritonValue) -> Types | None:
        op, args = value.operation, value.args
        if value.op is TritonOp.EXTERN:
            return None
        if op is TritonOp.CONST:
            return frozenset({PYTHON_FLOAT if isinstance(value.data, float) else PYTHON_INT})
        if op is TritonOp.PARAM:
            return self._parameter(value)
        if op in (TritonOp.PROGRAM, TritonOp.LANES, "num_programs", "argmax", "argmin"):
            return frozenset({INT32})
        if op in COMPARISONS:
            return frozenset({BOOL})
        if value.op is TritonOp.LOAD:
            return self._loaded(value)
        if op in (TritonOp.CAST, "zeros", "full"):
            return self._named(value.argument(2 if op == "full" else 1, "dtype"))
        if op in _NEED_FLOATS:
            return _WIDE_FLOATS
        if op in _AS_FIRST and args:
            return self.of(args[0]) if op is TritonOp.NEG else _as_tensor(self.of(args[0]))
        if op is TritonOp.CHOICE:
            return self.of(args[1]) | self.of(args[2])
        if op in ("sum", "cumsum", "max", "min") and args and "dtype" not in value.keywords:
            return frozenset(each for kind in self.of(args[0]) for each in _reduced(op, kind))
        if op == "dot" and "out_dtype" not in value.keywords:
            return frozenset({INT32, *_WIDE_FLOATS})
        if op in (TritonOp.COUNTER, TritonOp.TRIP, "where"):
            return _as_tensor(self._common(op, args[1:] if op == "where" else args))
        return self._common(op, value.positional) if op in (*OPCODES, "minimum", "maximum", "cdiv") else None

    def _common(self, op: TritonOp | str, operands: tuple[TritonValue, ...]) -> Types:
        def both(lefts: Types, rights: Types) -> Types:
            return frozenset(promoted(op, left, right) for left in lefts for right in rights)

        return reduce(both, map(self.of, operands)) if operands else ANY_TYPE

    def _parameter(self, value: TritonValue) -> Types | None:
        passed = self._kernel.arguments(value.data)
        is_float = any(map(may_be_a_float, passed))
        if self._kernel.is_constexpr(value.data):
            is_integer = passed and all(isinstance(each.number, int) for each in passed)
            return frozenset({PYTHON_INT} if is_integer else {PYTHON_INT, PYTHON_FLOAT})
        annotation = value.node.annotation if isinstance(value.node, ast.arg) else None
        if annotation and (name := ast.unparse(annotation).rpartition(".")[2]) in ELEMENT_TYPES:
            return frozenset({ELEMENT_TYPES[name]})
        return frozenset({FLOAT} if is_float else {INT32, FLOAT})

    def _loaded(self, load: TritonValue) -> Types | None:
        pointer = load.args[0] if load.args else load
        while pointer.op in (TritonOp.ADD, TritonOp.SUB, TritonOp.VIEW, TritonOp.CARRIED, TritonOp.RESULT):
            pointer = next((part for part in pointer.args if tensors_of(part)), pointer.args[0])
        # A pointer can be cast to another element type.
        tensors = () if pointer.op is TritonOp.CAST else tensors_of(pointer)
        return frozenset(kind for name in tensors for kind in self._of_tensor(name))

    def _named(self, dtype: TritonValue | None) -> Types | None:
        if dtype and (name := element_type_named(dtype)):
            return frozenset({ELEMENT_TYPES[name]})
        if dtype is None or dtype.op is not TritonOp.ATTRIBUTE:
            return None
        if dtype.data == "element_ty" and dtype.args[0].op is TritonOp.ATTRIBUTE:
            return frozenset(kind for name in tensors_of(dtype.args[0].args[0]) for kind in self._of_tensor(name))
        return self.of(dtype.args[0]) if dtype.data == "dtype" else None


def _as_tensor(kinds: Types) -> Types:
    return frozenset({PYTHON_INT: INT32, PYTHON_FLOAT: FLOAT}.get(kind, kind) for kind in kinds)


def _reduced(op: TritonOp | str, kind: ScalarType) -> list[ScalarType]:
    if kind.bits >= 32:
        return [kind]
    if kind.is_float:
        return [kind] if op in ("sum", "cumsum") else [FLOAT]
    return [kind, UINT32 if kind.is_unsigned else INT32]
