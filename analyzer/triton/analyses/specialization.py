"""Which arguments make Triton compile a kernel again, and whether the kernel needs them as constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kernlint.analyzer.triton.ir.values import COMPARISONS, TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.model import JitFunction

_RUN_TIME_OPS: frozenset[str] = COMPARISONS | {
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.DIV, TritonOp.FLOOR_DIV, TritonOp.MOD, TritonOp.AND, TritonOp.OR,
    TritonOp.SHL, TritonOp.SHR, TritonOp.NEG, TritonOp.TRIP, TritonOp.COUNTER,
}  # fmt: skip
_RUN_TIME_OPS |= {"cdiv", "minimum", "maximum", "where", "range", "load", "store", "assume", TritonOp.CARRIED}
_RUN_TIME_TUPLES = {"make_block_ptr": [(1, "shape"), (3, "offsets")], "make_tensor_descriptor": [(1, "shape")]}
_SHAPE_CALLS = frozenset(
    {"zeros", "full", "reshape", "view", "broadcast_to", "static_range", "static_assert", "dsa.alloc", "multiple_of"}
    | {"max_contiguous", "max_constancy", "next_power_of_2"}
)


@dataclass(frozen=True)
class SpecializedArguments:
    """Arguments that `do_not_specialize` could name, and does not."""

    kernel: JitFunction
    names: list[str]

    @property
    def label(self) -> str:
        shown = ", ".join(f"`{name}`" for name in self.names[:4])
        return shown if len(self.names) <= 4 else f"{shown} or {len(self.names) - 4} more"


def compile_time_values(parameter: TritonValue) -> Iterator[TritonValue]:
    """The parameter and what is computed from it and from other constants."""
    allowed = parameter.origin
    return reachable([parameter], lambda value: (user for user in value.users if not user.origin & ~allowed))


def _needs_a_constant(parameter: TritonValue) -> bool:
    """Whether a run-time argument compiles only because Triton turns a 1 into a constant."""
    constants = set(parameter.trace.constants)
    for value in compile_time_values(parameter):
        if value in constants:
            return True
        for user in value.users:
            shapes = user.op is TritonOp.LANES or (user.callee in _SHAPE_CALLS and not _is_data_for(user, value))
            if shapes or (user.callee in _RUN_TIME_TUPLES and _block_shape(user) is value):
                return True
    return False


def _block_shape(window: TritonValue) -> TritonValue | None:
    return window.argument(4 if window.callee == "make_block_ptr" else 3, "block_shape")


def _is_data_for(call: TritonValue, value: TritonValue) -> bool:
    if call.callee == "full":
        return call.argument(1, "value") is value
    return call.callee.startswith(("m", "reshape", "view", "broadcast")) and call.args[0] is value


def works_at_run_time(parameter: TritonValue) -> bool:
    """Whether a constexpr could be a run-time integer: it decides no shape and no branch."""
    trace = parameter.trace
    needed = {*trace.constants, *trace.tests}
    for value in compile_time_values(parameter):
        if value in needed:
            return False
        for user in value.users:
            if value.op is TritonOp.TUPLE:
                if not is_size_of_a_window(user, value):
                    return False
            elif not takes_run_time_values(user):
                return False
    return True


def is_size_of_a_window(call: TritonValue, extents: TritonValue) -> bool:
    return extents in [call.argument(*place) for place in _RUN_TIME_TUPLES.get(call.callee, ())]


def takes_run_time_values(user: TritonValue) -> bool:
    if user.op is TritonOp.CHOICE:
        return bool(user.args[0].origin)
    return user.operation in _RUN_TIME_OPS or user.op is TritonOp.TUPLE or user.callee.startswith("atomic_")


def specialized_arguments(kernel: JitFunction, is_wanted: Callable[[str], object]) -> SpecializedArguments | None:
    """The wanted run-time arguments that Triton specialises on, and that the kernel never needs as constants."""
    listed = kernel.jit.names("do_not_specialize")
    if listed is None:
        return None
    run_time = (name for name in kernel.parameter_names if name not in listed and not kernel.is_constexpr(name))
    names = [name for name in run_time if is_wanted(name) and not _needs_a_constant(kernel.parameters[name])]
    return SpecializedArguments(kernel, names) if names else None


@dataclass(frozen=True)
class NeedlessConstant:
    """A constexpr parameter for which `works_at_run_time` holds."""

    kernel: JitFunction
    parameter: TritonValue
