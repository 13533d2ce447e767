"""Triton's interpreter over virtual memory, watching bounds and 32-bit overflow."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import triton
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from kernlint.simulator.triton.child.memory import VirtualMemory, VirtualTensor
from kernlint.simulator.triton.protocol import Interpret, Place, Result

_MAX_OPERATIONS = 30_000
_ENOUGH_ACCESSES = 150
"""Both versions make the same accesses, so stopping after so many leaves their results comparable."""
_WRAPPING = (np.add, np.subtract, np.multiply)
_ATOMICS: dict[str, Callable[[Any, Any], Any]] = {
    "ADD": np.add, "FADD": np.add, "MAX": np.maximum, "MIN": np.minimum, "UMAX": np.maximum, "UMIN": np.minimum,
    "AND": np.bitwise_and, "OR": np.bitwise_or, "XOR": np.bitwise_xor, "XCHG": lambda old, new: new,
}  # fmt: skip


class _BudgetSpent(BaseException):
    """Not an `Exception`, which the interpreter would wrap."""


class _SeenEnough(BaseException):
    """Ends a launch that may stop early."""


class InterpreterRun:
    """One launch. Its methods stand in for those of the interpreter's builder."""

    def __init__(self, kernel: Any, step: Interpret, memory: VirtualMemory, bounds: VirtualMemory | None) -> None:
        self._kernel = kernel
        self._step = step
        self._memory = memory
        self._bounds = bounds
        self._outside: Counter[Place] = Counter()
        self._wrapped: Counter[str] = Counter()
        self._lines: set[int] = set()
        self._budget = _MAX_OPERATIONS
        self._accesses = 0
        self._builder = interpreter.interpreter_builder
        self._binary_op = self._builder.binary_op

    def execute(self, arguments: dict[str, Any]) -> Result:
        try:
            with self._patches(), np.errstate(all="ignore"):
                self._launchable().run(grid=self._step.launch.grid, warmup=False, **arguments)
        except _BudgetSpent:
            return Result(error="the launch was too long to interpret")
        except _SeenEnough:
            pass
        tensors = self._memory.tensors
        return Result(
            written={
                name: {str(at): value for at, value in tensor.written.items()} for name, tensor in tensors.items()
            },
            outside=list(self._outside.items()),
            wrapped=dict(self._wrapped),
            lines=sorted(self._lines),
            farthest=max((max(tensor.touched, default=0) for tensor in tensors.values()), default=0),
        )

    def _launchable(self) -> Any:
        function = interpreter.InterpretedFunction(self._kernel.fn)
        if self._step.tuner_options is None:
            return function

        def time_once(call: Callable[[], None], **_: Any) -> list[float]:
            call()
            return [1.0, 1.0, 1.0]

        # An odd number of trial runs, since two negations would cancel.
        configs = [triton.Config({}, num_warps=warps) for warps in (2, 4, 8)]
        return triton.autotune(configs, key=[], do_bench=time_once, **self._step.tuner_options)(function)

    def _patches(self) -> ExitStack:
        stack, builder = ExitStack(), self._builder
        first = self._step.launch.first_program

        def program_id(axis: int) -> Any:
            return interpreter.TensorHandle(np.array([builder.grid_idx[axis] + first], np.int32), triton.language.int32)

        for owner, name, replacement in (
            (builder, "create_masked_load", self._load),
            (builder, "create_masked_store", self._store),
            (builder, "create_atomic_rmw", self._atomic),
            (builder, "create_atomic_cas", _unsupported_cas),
            (builder, "create_get_program_id", program_id),
            (builder, "binary_op", self._arithmetic),
            (interpreter.GridExecutor, "_init_args_hst", lambda _, args, kwargs: (args, kwargs)),
            (interpreter.GridExecutor, "_restore_args_dev", lambda *_: None),
            (JITFunction, "__call__", _call_interpreted),
        ):
            stack.enter_context(patch.object(owner, name, replacement))
        # `x.sum()` is a jit function that the compiler binds by itself.
        stack.enter_context(patch.object(JITFunction, "__get__", _bind, create=True))
        return stack

    def _line(self) -> int:
        """The line of the extracted kernel that is running. Each call spends one operation of the budget."""
        self._budget -= 1
        if self._budget < 0:
            raise _BudgetSpent
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename != self._kernel.fn.__code__.co_filename:
            frame = frame.f_back
        line = frame.f_lineno if frame else 0
        self._lines.add(line)
        return line

    def _arithmetic(self, left: Any, right: Any, operation: Any) -> Any:
        result, line = self._binary_op(left, right, operation), self._line()
        if operation in _WRAPPING and result.data.dtype == np.int32:
            exact = operation(left.data.astype(np.int64), right.data.astype(np.int64))
            self._wrapped[str(line)] += bool((exact != result.data).any())
        return result

    def _begin_access(self, pointers: Any, mask: Any) -> Any:
        """Which lanes are live."""
        self._accesses += 1
        if self._step.launch.may_stop_early and self._accesses > _ENOUGH_ACCESSES:
            has_written = any(tensor.written for tensor in self._memory.tensors.values())
            if has_written or self._accesses > 4 * _ENOUGH_ACCESSES:
                raise _SeenEnough
        return np.broadcast_to(mask.data, pointers.data.shape).astype(bool)

    def _touch(self, pointers: Any, live: Any, kind: str) -> tuple[VirtualTensor, Any]:
        size = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        tensor, elements = self._memory.locate(pointers.data[live], size)
        name, line, touched = tensor.spec.name, self._line(), elements.tolist()
        tensor.touched.update(touched)
        if self._bounds and (outside := set(touched) - self._bounds.tensors[name].touched):
            self._outside[line, name, kind] += len(outside)
        return tensor, elements

    def _load(self, pointers: Any, mask: Any, other: Any, *_: Any) -> Any:
        dtype, live = pointers.get_element_ty(), self._begin_access(pointers, mask)
        values = np.zeros(live.shape, interpreter._get_np_dtype(dtype))
        if other is not None:
            values[...] = other.data
        if live.any():
            tensor, elements = self._touch(pointers, live, "load")
            values[live] = tensor.read(elements).view(values.dtype)
        return interpreter.TensorHandle(values, dtype)

    def _store(self, pointers: Any, values: Any, mask: Any, *_: Any) -> None:
        if (live := self._begin_access(pointers, mask)).any():
            tensor, elements = self._touch(pointers, live, "store")
            tensor.write(elements, np.broadcast_to(values.data, live.shape)[live].view(tensor.dtype))

    def _atomic(self, operation: Any, pointers: Any, values: Any, mask: Any, *_: Any) -> Any:
        live = self._begin_access(pointers, mask)
        previous = np.zeros(live.shape, values.data.dtype)
        if live.any():
            tensor, elements = self._touch(pointers, live, "store")
            old = []
            # Lane by lane, since lanes may share an element.
            for element, value in zip(elements[:, None], np.broadcast_to(values.data, live.shape)[live], strict=True):
                old.append(tensor.read(element).view(previous.dtype))
                new = _ATOMICS[operation.name](old[-1], np.array([value]))
                tensor.write(element, new.view(tensor.dtype))
            previous[live] = np.concatenate(old)
        return interpreter.TensorHandle(previous, values.dtype.scalar)


def _unsupported_cas(*_: Any) -> None:
    raise NotImplementedError("`atomic_cas` cannot be checked one program at a time")


def _bind(function: Any, instance: Any, owner: Any = None) -> Any:
    return function if instance is None else partial(function, instance)


def _call_interpreted(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Triton picks its mode when it is imported. This lets one process compile first and interpret afterwards."""
    return interpreter.InterpretedFunction(function.fn)(*args, **kwargs)
