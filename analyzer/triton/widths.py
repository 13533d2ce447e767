"""How many bits Triton computes an integer in, and how large it is known to get."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable

from kernlint.analyzer.triton.accesses import tensors_of
from kernlint.analyzer.triton.expressions import dtype_name, fold
from kernlint.analyzer.triton.kernels import Kernel
from kernlint.analyzer.triton.launches import Launch, meta_key
from kernlint.analyzer.triton.sizes import ceiling_division, words
from kernlint.analyzer.triton.values import COMPARISONS, Op, Value, inputs

INT32_MAX = 2**31 - 1
LITERAL = 0
"""The width of a compile-time integer, which takes that of the other operand."""

_BITS = {f"{sign}int{bits}": max(bits, 32) for sign in ("", "u") for bits in (8, 16, 32, 64)} | {"long": 64, "int": 32}
_INTEGER_OPS = frozenset({"+", "-", "*", "//", "%", "<<", ">>", "&", "|", "neg", "minimum", "maximum", "cdiv"})
_KEEPS_DTYPE = frozenset({"contiguous", "view", "reshape", "flatten", "clone", "cuda", "npu", "squeeze", "unsqueeze"})
_PAGES = frozenset({"block", "page"})
_TABLES = frozenset({"table", "tables", "ids", "indices", "idx", "map"})


def tensor_dtype(kernel: Kernel, name: str) -> str | None:
    """The element type that every launch is seen to pass."""
    found = {_host_dtype(launch.arguments[name], launch) for launch in kernel.launches if name in launch.arguments}
    return found.pop() if len(found) == 1 else None


def _host_dtype(tensor: Value, launch: Launch) -> str | None:
    while True:
        for test in inputs(*tensor.trace.assertions):
            subject = test.args[0] if test.op in ("==", "is") else test
            if (
                subject.op == Op.ATTRIBUTE
                and subject.data == "dtype"
                and subject.args[0] is tensor
                and test in launch.checks
            ):
                return dtype_name(test.args[1])
        if tensor.callee not in _KEEPS_DTYPE or len(tensor.args) == 0 or any(map(dtype_name, tensor.args)):
            break
        tensor = tensor.args[0]
    if tensor.op != Op.CALL:
        return None
    by_method = {"int": "int32", "long": "int64", "float": "float32", "half": "float16"}.get(tensor.callee)
    return by_method or next(filter(None, map(dtype_name, tensor.args)), None)


class Widths:
    def __init__(self, kernel: Kernel, unknown_load: int | None = None) -> None:
        """`unknown_load` is the width to assume for a tensor whose type is not seen."""
        self._kernel = kernel
        self._unknown_load = unknown_load
        self._known: dict[int, int | None] = {}

    def of(self, value: Value) -> int | None:
        """32, 64, `LITERAL`, or None if unknown or not an integer."""
        if value.key not in self._known:
            self._known[value.key] = self._width(value)
        return self._known[value.key]

    def _width(self, value: Value) -> int | None:
        op, args = value.callee or value.op, value.args
        if op == Op.CONST:
            return None if not isinstance(value.data, int) else LITERAL if abs(value.data) <= INT32_MAX else 64
        if op == Op.PARAM:
            return self._parameter(value)
        if op in (Op.PROGRAM, Op.LANES, "num_programs") or op in COMPARISONS:
            return 32
        if op == Op.CAST:
            return _BITS.get(value.data)
        if op == Op.LOAD:
            return self._loaded(value)
        if op in (Op.VIEW, Op.CARRIED, Op.RESULT, Op.COUNTER, Op.TRIP):
            widest = self._widest(args if op == Op.TRIP else args[:1])
            return 32 if widest == LITERAL else widest
        if op in (Op.CHOICE, "where"):
            return self._widest(args[1:])
        return self._widest(args) if op in _INTEGER_OPS else None

    def _widest(self, values: tuple[Value, ...]) -> int | None:
        widths = [self.of(value) for value in values]
        return 64 if 64 in widths else None if None in widths else 32 if 32 in widths else LITERAL

    def _parameter(self, value: Value) -> int | None:
        if self._kernel.is_constexpr(value.data):
            return LITERAL
        annotation = value.node.annotation if isinstance(value.node, ast.arg) else None
        if annotation and "64" in ast.unparse(annotation):
            return 64
        # A helper's caller may pass anything; a launch passes 32 bits whenever the value fits.
        return 32 if self._kernel.is_entry_point else None

    def _loaded(self, load: Value) -> int | None:
        tensors = tensors_of(load.args[0]) if load.args else ()
        if len(tensors) != 1:
            return None
        [tensor] = tensors
        if dtype := tensor_dtype(self._kernel, tensor):
            return _BITS.get(dtype)
        # Serving frameworks keep their page tables in int32.
        parts = words(tensor)
        return 32 if parts & _PAGES and parts & _TABLES else self._unknown_load


class Ranges:
    """Upper bounds at one launch, from its constants and the configured `bounds`."""

    def __init__(self, kernel: Kernel, launch: Launch | None) -> None:
        self._kernel = kernel
        self._launch = launch
        self._bounds = kernel.file.options.bounds
        passed = launch.arguments if launch else {}
        self._by_argument = {
            (value.trace, value.key): self._bounds[name] for name, value in passed.items() if name in self._bounds
        }
        self._known: dict[Value, int | None] = {}

    @property
    def bounds_the_grid(self) -> bool:
        return any(self.largest(axis) for grid in (self._launch.grids if self._launch else ()) for axis in grid[:1])

    def largest(self, value: Value) -> int | None:
        if value not in self._known:
            self._known[value] = None
            self._known[value] = self._largest(value)
        return self._known[value]

    def _largest(self, value: Value) -> int | None:
        op, args = value.op, value.args
        if op == Op.CONST:
            return value.data if isinstance(value.data, int) else None
        if bound := self._by_argument.get((value.trace, value.key)) or self._bounds.get(value.name):
            return bound
        if op == Op.PARAM and value.trace is self._kernel.trace:
            passed = self._launch.arguments.get(value.data) if self._launch else None
            return self.largest(passed) if passed else self._tuned(value.data)
        if (name := meta_key(value)) in self._kernel.parameters:
            return self.largest(self._kernel.parameters[name])
        if op == Op.PROGRAM:
            grids = self._launch.grids if self._launch else []
            axis = next((grid[value.data] for grid in grids if value.data in range(len(grid))), None)
            return self._apply(lambda size: size - 1, axis) if axis else None
        if op in (Op.LANES, Op.TRIP):
            return self._apply(lambda end: end - 1, args[1])
        if op in (Op.CAST, Op.VIEW, Op.COUNTER):
            return self.largest(args[0])
        if division := ceiling_division(value):
            return self._apply(lambda size, tile: math.ceil(size / max(tile, 1)), *division)
        if op in ("+", "*") or (op in ("-", "//") and not args[1].origin):
            return self._apply(lambda left, right: int(fold(op, left, right) or 0), *args)
        return None

    def _tuned(self, name: str) -> int | None:
        sizes = [self.largest(config[name]) for config in self._kernel.configs or () if name in config]
        return sizes[0] if sizes else None

    def _apply(self, function: Callable[..., int], *values: Value) -> int | None:
        sizes = [self.largest(value) for value in values]
        return None if None in sizes else function(*sizes)
