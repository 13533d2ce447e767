"""Switches `triton.language` between compiling and interpreting, and gives rewritten functions what they call."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from functools import reduce as fold
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from kernlint.simulator.triton.interpreting import arithmetic, block_pointers, lanes, libdevice, memory, reductions
from kernlint.simulator.triton.interpreting.block_pointers import BlockPointer
from kernlint.simulator.triton.interpreting.lanes import Handle, as_tensor, numpy_type, plain, semantic
from kernlint.simulator.triton.interpreting.rewriting import rewritten
from kernlint.simulator.triton.interpreting.state import CutOff, KernelAssertion, state

_ABSENT = object()
_changes: dict[tuple[Any, str], tuple[Any, Any]] = {}
"""Each attribute's value for compiling and for interpreting."""
_callees: dict[Any, Any] = {}
interpreted_functions: dict[Any, tuple[Any, Callable[..., Any]]] = {}
"""By Python function, its jit function and its rewritten form."""


def install() -> None:
    for part in (lanes, arithmetic, memory):
        part.install()
    owners = [tl, tl.core, tl.math, tl.tensor, tl.dtype, tl.core.tensor_descriptor_base, JITFunction]
    owners += [tl.condition] if hasattr(tl, "condition") else []
    before = [dict(vars(owner)) for owner in owners]
    # Triton does this anew for each launch and each call of a helper, which takes most of a small run.
    interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    _replace_functions()
    for owner, old in zip(owners, before, strict=True):
        for name, new in vars(owner).items():
            if old.get(name, _ABSENT) is not new:
                _changes[owner, name] = old.get(name, _ABSENT), new
                if owner in (tl, tl.math) and name in old:
                    _callees[old[name]] = new  # For `from triton.language import load`.
    _callees.update({range: _loop, min: partial(_extreme, min), max: partial(_extreme, max), print: lambda *_: None})
    _switch(to_interpreter=False)


def _replace_functions() -> None:
    load, store, arange, check_shape = tl.load, tl.store, tl.arange, tl.core.validate_block_shape

    def any_arange(start: Any, end: Any, **_: Any) -> Any:
        if state.family == "cuda":
            return arange(start, end)
        data = np.arange(int(start), int(end), dtype=np.int32)
        return as_tensor(Handle(data, tl.int32), data.shape)

    replacements = {
        "load": lambda pointer, *rest, **named: _accessor(pointer, "load", load)(*rest, **named),
        "store": lambda pointer, *rest, **named: _accessor(pointer, "store", store)(*rest, **named),
        "make_block_ptr": block_pointers.make_block_ptr,
        "advance": block_pointers.advance,
        "arange": any_arange,
        "range": _loop,
        "static_range": lambda arg1, arg2=None, step=None: range(*map(int, _bounds(arg1, arg2, step))),
        "static_assert": _check,
        "device_assert": _check,
        "static_print": lambda *_, **__: None,
        "reduce": reductions.reduce,
        "associative_scan": reductions.associative_scan,
    }
    for module in (tl, tl.core):
        vars(module).update(replacements)
    # Only GPUs need powers of two, and there `arange` and the compiler see to it.
    tl.core.validate_block_shape = lambda shape: (
        math.prod(shape) if all(type(each) is int for each in shape) else check_shape(shape)
    )
    tl.tensor.reduce, tl.tensor.associative_scan = reductions.reduce, reductions.associative_scan
    tl.tensor.__index__ = lambda self: int(self.handle.data.item())
    tl.tensor.__bool__ = lambda _: True  # As when compiling: Triton writes `if mask` to ask whether there is one.
    tl.tensor.T = property(lambda self: tl.trans(self))
    JITFunction.__call__ = lambda self, *arguments, **named: interpreted(self)(*arguments, **named)
    # `x.sum()` is a jit function that the compiler binds by itself.
    JITFunction.__get__ = lambda self, instance, owner=None: self if instance is None else partial(self, instance)


def _switch(*, to_interpreter: bool) -> None:
    for (owner, name), values in _changes.items():
        if values[to_interpreter] is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, values[to_interpreter])


@contextmanager
def interpreting() -> Iterator[None]:
    _switch(to_interpreter=True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _switch(to_interpreter=False)


def interpreted(jit: Any) -> Callable[..., Any]:
    if jit.fn not in interpreted_functions:
        interpreted_functions[jit.fn] = jit, rewritten(jit, _Helpers)
    if jit.fn.__module__ == tl.random.__name__:
        state.outcome.is_random = True
    return interpreted_functions[jit.fn][1]


def _accessor(pointer: Any, name: str, function: Any) -> Any:
    return getattr(pointer, name) if isinstance(pointer, BlockPointer) else partial(function, pointer)


def _truth(value: Any) -> bool:
    value = getattr(value, "condition", value)
    if not isinstance(value, tl.tensor):
        return bool(value)
    if value.handle.data.size > 1:
        raise reductions.BranchOnLanes("a condition has many lanes")
    return bool(value.handle.data.item())


def _check(cond: Any, msg: Any = "", mask: Any = None, **_: Any) -> None:
    holds = cond.handle.data.astype(bool) if isinstance(cond, tl.tensor) else np.bool_(plain(cond))
    if not (holds | ~mask.handle.data if isinstance(mask, tl.tensor) else holds).all():
        raise KernelAssertion(plain(msg) or "an assertion in the kernel fails")


def _bounds(first: Any, second: Any, step: Any) -> tuple[Any, Any, Any]:
    start, end = (0, first) if plain(second) is None else (first, second)
    return start, end, 1 if plain(step) is None else step


def _loop(arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any) -> Iterator[Any]:
    bounds = [semantic.to_tensor(each) for each in _bounds(arg1, arg2, step)]
    dtype = fold(semantic.integer_promote_impl, (each.dtype for each in bounds))
    kind = numpy_type(dtype)
    return (tl.tensor(Handle(np.array([index], kind), dtype), dtype) for index in range(*bounds))


def _extreme(function: Any, *values: Any) -> Any:
    if any(isinstance(each, tl.tensor) for each in values):
        return fold(tl.minimum if function is builtins.min else tl.maximum, values)
    return function(*map(plain, values))


class _Helpers:
    plain = staticmethod(plain)
    check = staticmethod(_check)
    truth = staticmethod(_truth)

    @staticmethod
    def reach(line: tuple[str, int]) -> None:
        state.reached.add(line)
        state.statements_left -= 1
        if state.statements_left < 0:
            raise CutOff

    @staticmethod
    def enter(function: tuple[str, str]) -> None:
        state.outcome.functions.add(function)

    @staticmethod
    def variable(value: Any) -> Any:
        value = plain(value)
        return semantic.to_tensor(value) if isinstance(value, int | float) else value

    @staticmethod
    def variables(values: Any) -> tuple[Any, ...]:
        return tuple(map(_Helpers.variable, plain(values)))

    @staticmethod
    def value_of(owner: Any) -> Any:
        """The compiler wraps constants, and here they are bare."""
        return getattr(owner, "value", owner)

    @staticmethod
    def negation(value: Any) -> Any:
        return ~value.to(tl.int1) if isinstance(value, tl.tensor) else not plain(value)

    @staticmethod
    def logical(is_and: bool, *operands: Callable[[], Any]) -> Any:
        tensors = []
        for operand in operands:
            value = plain(operand())
            if isinstance(value, tl.tensor):
                tensors.append(value)
            elif bool(value) != is_and:
                return value
        if len(tensors) < 2:
            return tensors[0] if tensors else value
        return fold(semantic.and_ if is_and else semantic.or_, (each.to(tl.int1) for each in tensors))

    @staticmethod
    def callee(function: Any) -> Any:
        function = plain(function)
        if isinstance(function, JITFunction):
            return interpreted(function)
        if not isinstance(function, FunctionType | type) and function not in (min, max, print):
            return function
        if function not in _callees:
            _callees[function] = _meaning(function)
        return _callees[function]


def _meaning(function: Any) -> Any:
    if function.__module__.endswith("libdevice"):
        return libdevice.stand_in(function.__name__)
    return partial(function, _semantic=semantic) if tl.core.is_builtin(function) else function
