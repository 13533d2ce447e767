"""The type that Triton computes an integer in, and how large the integer gets."""

from __future__ import annotations

import ast
from functools import partial, reduce

from kernlint.analyzer.symbolic import values as scalar
from kernlint.analyzer.symbolic.arithmetic import TRITON
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.scalars import BOOL, INT16, INT32, INT64, INTEGERS, PYTHON_INT, UINT64, ScalarType
from kernlint.analyzer.triton.analyses.divisions import ceiling_division
from kernlint.analyzer.triton.analyses.dtypes import tensor_dtype
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.constants import OPCODES
from kernlint.analyzer.triton.ir.values import COMPARISONS, TritonOp, TritonValue
from kernlint.analyzer.triton.launches import KernelLaunch, meta_key
from kernlint.analyzer.triton.model import JitFunction

_TYPES = {kind.name.removesuffix("_t"): kind for kind in INTEGERS} | {"long": INT64, "int": INT32, "short": INT16}
_BINARY: dict[str, Opcode] = {
    op: opcode for op, opcode in OPCODES.items() if op not in COMPARISONS and op is not TritonOp.DIV
}
_BINARY |= {"minimum": Opcode.MIN, "maximum": Opcode.MAX, "cdiv": Opcode.CEIL_DIV}


class IntegerTypes:
    """`unknown_load` is the type to take for the elements of a tensor whose type no launcher shows."""

    def __init__(self, kernel: JitFunction, unknown_load: ScalarType | None = None) -> None:
        self._kernel = kernel
        self._unknown_load = unknown_load
        self._known: dict[int, ScalarType | None] = {}

    def of(self, value: TritonValue) -> ScalarType | None:
        """None if the type is unknown, or is not an integer type. Compile-time numbers have `PYTHON_INT`."""
        if value.key not in self._known:
            self._known[value.key] = self._type(value)
        return self._known[value.key]

    def is_narrow(self, value: TritonValue) -> bool:
        """Whether it wraps round at 32 bits or fewer."""
        kind = self.of(value)
        return kind is not None and kind.bits <= 32

    def is_wide(self, value: TritonValue) -> bool:
        return self.of(value) in (INT64, UINT64)

    def _type(self, value: TritonValue) -> ScalarType | None:
        op, args = value.operation, value.args
        if op in _BINARY:
            return self._common(_BINARY[op], args)
        if op == TritonOp.CONST:
            return None if not isinstance(value.data, int) else PYTHON_INT if abs(value.data) <= INT32.high else INT64
        if op == TritonOp.PARAM:
            return self._parameter(value)
        if op in (TritonOp.PROGRAM, TritonOp.LANES, "num_programs"):
            return INT32
        if op in COMPARISONS:
            return BOOL
        if op == TritonOp.CAST:
            return _TYPES.get(value.data)
        if op == TritonOp.LOAD:
            return self._loaded(value)
        if op in (TritonOp.VIEW, TritonOp.CARRIED, TritonOp.RESULT, TritonOp.COUNTER, TritonOp.TRIP):
            # Only a tensor has a shape or goes round a loop, so a Python number becomes one.
            kind = self._common(Opcode.ADD, args if op == TritonOp.TRIP else args[:1])
            return INT32 if kind is PYTHON_INT else kind
        if op in (TritonOp.CHOICE, "where"):
            return self._common(Opcode.SELECT, args[1:])
        return TRITON.promoted(self.of(args[0])) if op == TritonOp.NEG else None

    def _common(self, op: Opcode, operands: tuple[TritonValue, ...]) -> ScalarType | None:
        kinds = [self.of(operand) for operand in operands]
        common = reduce(partial(TRITON.common_type, op), kinds) if kinds else None
        # Beside a 64-bit operand, no integer of unknown type can make the result narrower.
        return common or next((kind for kind in kinds if kind in (INT64, UINT64)), None)

    def _parameter(self, value: TritonValue) -> ScalarType | None:
        if self._kernel.is_constexpr(value.data):
            return PYTHON_INT
        annotation = value.node.annotation if isinstance(value.node, ast.arg) else None
        if annotation and "64" in ast.unparse(annotation):
            return INT64
        # A helper's caller may pass anything; a launch passes 32 bits whenever the value fits.
        return INT32 if self._kernel.is_entry_point else None

    def _loaded(self, load: TritonValue) -> ScalarType | None:
        tensors = tensors_of(load.args[0]) if load.args else ()
        if len(tensors) != 1:
            return None
        dtype = tensor_dtype(self._kernel, *tensors)
        return _TYPES.get(dtype) if dtype else self._unknown_load


class LargestValues:
    """How large integers get at one launch if nothing wraps round, given its constants and the configured `bounds`.

    Only operators that reach their bound are followed. `x % n` stays unknown, since `x` may never come near `n`.
    """

    def __init__(self, kernel: JitFunction, launch: KernelLaunch | None) -> None:
        self._kernel = kernel
        self._launch = launch
        self._bounds = kernel.file.options.bounds
        self._ranges = Ranges(self._bounds)
        passed = launch.arguments if launch else {}
        self._bounded_arguments = {
            (value.trace, value.key): name for name, value in passed.items() if name in self._bounds
        }
        self._scalars: dict[TritonValue, scalar.Value] = {}

    @property
    def bounds_the_grid(self) -> bool:
        return any(self.of(axis) for grid in (self._launch.grids if self._launch else ()) for axis in grid[:1])

    def of(self, value: TritonValue) -> int | None:
        high = self._ranges.of(self._scalar(value)).high
        return high if isinstance(high, int) else None

    def _scalar(self, value: TritonValue | None) -> scalar.Value:
        if value is None:
            return scalar.unknown(kind=PYTHON_INT)
        if value not in self._scalars:
            # `BLOCK=meta["BLOCK"]` leads back to itself.
            self._scalars[value] = self._scalar(None)
            self._scalars[value] = self._lowered(value) or self._scalars[value]
        return self._scalars[value]

    def _lowered(self, value: TritonValue) -> scalar.Value | None:
        op, args, launch = value.op, value.args, self._launch
        if op == TritonOp.CONST:
            return scalar.constant(int(value.data), PYTHON_INT) if isinstance(value.data, int) else None
        if (name := self._bounded_arguments.get((value.trace, value.key), value.name)) in self._bounds:
            return scalar.Value(Opcode.INPUT, kind=PYTHON_INT, name=name)
        if op == TritonOp.PARAM and value.trace is self._kernel.trace:
            tuned = (config[value.data] for config in self._kernel.configs or () if value.data in config)
            return self._scalar((launch.arguments.get(value.data) if launch else None) or next(tuned, None))
        if key := meta_key(value):
            return self._scalar(self._kernel.parameters.get(key))
        if op == TritonOp.PROGRAM:
            grids = launch.grids if launch else []
            return self._index_below(next((grid[value.data] for grid in grids if value.data in range(len(grid))), None))
        if op in (TritonOp.LANES, TritonOp.TRIP):
            return self._index_below(args[1])
        if op in (TritonOp.CAST, TritonOp.VIEW, TritonOp.COUNTER):
            return self._scalar(args[0])
        if division := ceiling_division(value):
            return self._applied(Opcode.CEIL_DIV, *division)
        return (
            self._applied(OPCODES[op], *args)
            if op in (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.FLOOR_DIV)
            else None
        )

    def _applied(self, op: Opcode, left: TritonValue, right: TritonValue) -> scalar.Value | None:
        first, second = self._scalar(left), self._scalar(right)
        # Taking away a variable, or dividing by one, reaches its bound only if the two are unrelated.
        return TRITON.binary(op, first, second) if op in (Opcode.ADD, Opcode.MUL) or second.const is not None else None

    def _index_below(self, end: TritonValue | None) -> scalar.Value:
        last = TRITON.binary(Opcode.SUB, self._scalar(end), scalar.constant(1, PYTHON_INT))
        return TRITON.binary(Opcode.MIN, scalar.Value(Opcode.ITERATION, kind=PYTHON_INT), last)
