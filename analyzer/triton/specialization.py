"""Which arguments make Triton compile a kernel again, and whether the kernel needs them as constants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.triton import affine
from kernlint.analyzer.triton.accesses import tensors_of
from kernlint.analyzer.triton.kernels import Entry, Kernel
from kernlint.analyzer.triton.lanes import rank
from kernlint.analyzer.triton.sizes import Count, Kind, is_stride, kind_named, names_a_model_constant, words
from kernlint.analyzer.triton.values import (
    COMPARISONS,
    From,
    Op,
    Value,
    alternatives,
    bare,
    inputs,
    parameters_in,
    reachable,
)

_SHAPE_CALLS = frozenset(
    {"zeros", "full", "reshape", "view", "broadcast_to", "static_range", "static_assert", "dsa.alloc", "multiple_of"}
    | {"max_contiguous", "max_constancy", "next_power_of_2"}
)
_RUN_TIME_OPS = COMPARISONS | {"+", "-", "*", "/", "//", "%", "&", "|", "<<", ">>", "neg", Op.TRIP, Op.COUNTER}
_RUN_TIME_OPS |= {"cdiv", "minimum", "maximum", "where", "range", "load", "store", "assume", Op.CARRIED}
_FLOAT_WORDS = frozenset({"eps", "epsilon", "scale", "alpha", "beta", "value", "val", "p", "fill"})


@dataclass(frozen=True)
class Unlisted:
    """Arguments that `do_not_specialize` should name."""

    kernel: Kernel
    names: list[str]

    @property
    def label(self) -> str:
        shown = ", ".join(f"`{name}`" for name in self.names[:4])
        return shown if len(self.names) <= 4 else f"{shown} or {len(self.names) - 4} more"


@dataclass(frozen=True)
class VaryingConstant:
    kernel: Kernel
    parameter: Value
    count: Count


def _compile_time_values(parameter: Value) -> Iterator[Value]:
    """The parameter and what is computed from it and from other constants."""
    allowed = parameter.origin
    return reachable([parameter], lambda value: (user for user in value.users if not user.origin & ~allowed))


def use_as_constant(parameter: Value) -> Value | None:
    """Where a run-time argument compiles only because Triton turns a 1 into a constant."""
    constants = set(parameter.trace.constants)
    for value in _compile_time_values(parameter):
        if value in constants:
            return value
        for user in value.users:
            shapes = user.op == Op.LANES or (user.callee in _SHAPE_CALLS and not _is_data_for(user, value))
            if shapes or (user.callee == "make_block_ptr" and user.argument(4, "block_shape") is value):
                return user
    return None


def _is_data_for(call: Value, value: Value) -> bool:
    if call.callee == "full":
        return call.argument(1, "value") is value
    return call.callee.startswith(("m", "reshape", "view", "broadcast")) and call.args[0] is value


def works_at_run_time(parameter: Value) -> bool:
    """Whether every use of a constexpr is one that a run-time integer serves as well: no shape, no branch."""
    trace = parameter.trace
    needed = {*trace.constants, *trace.tests}
    for value in _compile_time_values(parameter):
        if value in needed:
            return False
        for user in value.users:
            if value.op == Op.TUPLE:
                extents = (user.argument(1, "shape"), user.argument(3, "offsets"))
                if user.callee != "make_block_ptr" or value not in extents:
                    return False
            elif not _takes_run_time_values(user):
                return False
    return True


def _takes_run_time_values(user: Value) -> bool:
    if user.op == Op.CHOICE:
        return bool(user.args[0].origin)
    return (user.callee or user.op) in _RUN_TIME_OPS or user.op == Op.TUPLE or user.callee.startswith("atomic_")


def constant_product(parameter: Value) -> Value | None:
    """A product with another constant, which Python computes exactly and a kernel in 32 bits."""
    values = _compile_time_values(parameter)
    return next((value for value in values if value.op in ("*", "<<") and not _is_rounding(value)), None)


def _is_rounding(product: Value) -> bool:
    """`n // tile * tile` is no larger than `n`, give or take a tile."""
    pairs = (product.args, product.args[::-1])
    return any((a.op == "//" or a.callee == "cdiv") and a.args[-1].key == b.key for a, b in pairs)


def varying_constants(kernel: Kernel) -> Iterator[VaryingConstant]:
    for name, parameter in kernel.parameters.items():
        if kernel.is_constexpr(name) and not names_a_model_constant(name) and name not in ("C", "D", "H", "K"):
            # Of the two tests, the cheaper goes first: looking for launches in other files is not.
            if not kernel.file.host.is_launched_here(kernel.name) and not works_at_run_time(parameter):
                continue
            count = _count_passed(kernel, name)
            if count and works_at_run_time(parameter) and not _is_capped(kernel, count):
                yield VaryingConstant(kernel, parameter, count)


def _is_capped(kernel: Kernel, count: Count) -> bool:
    """Whether each launch is a special path for a few values: `if n <= 8`."""

    def narrows(test: Value, holds: bool) -> bool:
        if test.op == ("&" if holds else "|"):
            return any(narrows(part, holds) for part in test.args)
        small = ("<", "<=", "==", "in") if holds else (">", ">=", "!=", "not in")
        return test.op in small and test.args[0].key == count.value.key and (test.args[1].number or 0) <= 64

    return all(any(narrows(*condition) for condition in launch.site.conditions) for launch in kernel.launches)


def varying_tuning_keys(kernel: Kernel) -> Iterator[tuple[Entry, Count]]:
    """Keys that make the tuner time every configuration again for each new token or element count."""
    tuner = kernel.tuner
    if tuner is None or not kernel.is_benchmarked or tuner.option("strategy"):
        return
    for entry in tuner.entries("key", 1) or ():
        count = _count_passed(kernel, entry.name or "")
        # `key=["M", "N", "K"]` is how a matrix product is meant to be tuned.
        is_elements = count and count.kind == Kind.ELEMENTS and count.value in kernel.arguments(entry.name or "")
        if count and (is_elements or count.kind == Kind.TOKENS or kind_named(entry.name or "")):
            yield entry, count


def _count_passed(kernel: Kernel, name: str) -> Count | None:
    return next(filter(None, map(kernel.file.sizes.count_in, kernel.arguments(name))), None)


def _specialized(kernel: Kernel) -> list[str]:
    """Run-time arguments that Triton sorts into classes, and that the kernel can do without."""
    listed = kernel.jit.names("do_not_specialize")
    if listed is None:
        return []
    return [name for name in kernel.parameter_names if name not in listed and not kernel.is_constexpr(name)]


def unlisted_counts(kernel: Kernel) -> Unlisted | None:
    """Integers that follow the batch, token or sequence count."""
    names = []
    tensors = {tensor for access in kernel.accesses for tensor in access.tensors}
    for name in _specialized(kernel):
        parameter = kernel.parameters[name]
        if name in tensors or "ptr" in words(name):
            continue
        if is_stride(parameter) or names_a_model_constant(name) or not (count := _count_passed(kernel, name)):
            continue
        if (count.kind != Kind.ELEMENTS or kind_named(name)) and not use_as_constant(parameter):
            names.append(name)
    return Unlisted(kernel, names) if names else None


def unlisted_scalar_counts(kernel: Kernel) -> Unlisted | None:
    """Those counts that reach no vector address or mask, where knowing their alignment widens no load."""
    counts = unlisted_counts(kernel)
    if counts is None:
        return None
    parts = [part for access in kernel.accesses for part in (access.pointer, access.mask) if part and rank(part) != 0]
    vectorized = parameters_in(*parts)
    names = [name for name in counts.names if name not in vectorized]
    return Unlisted(kernel, names) if names else None


def unlisted_in_data_mover(kernel: Kernel) -> Unlisted | None:
    """The pointers and integers of a launched kernel that only moves data or uses `tle.dsa`."""
    copies = [call for call in kernel.trace.calls if call.callee == "dsa.copy"]
    if not (copies or _only_moves_data(kernel)) or not kernel.launches:
        return None
    addresses = [access.pointer for access in kernel.accesses]
    addresses += [side for copy in copies for side in copy.args[:2] if tensors_of(side)]
    masks = [access.mask for access in kernel.accesses if access.mask]
    extents = [extent for copy in copies for extent in copy.args[2:]]
    indexing = {
        value.data for value in inputs(*addresses, *masks, *extents, *kernel.trace.tests) if value.op == Op.PARAM
    }
    inner_strides = {name for address in addresses for name in _innermost_strides(address)}
    names = [
        name
        for name in _specialized(kernel)
        if name not in inner_strides
        and (name in indexing or not (kernel.parameters[name].users or words(name) & _FLOAT_WORDS))
        and {value.op for value in kernel.arguments(name)} != {Op.CONST}
        and (kernel.arguments(name) or not kernel.default(name))
        and not use_as_constant(kernel.parameters[name])
    ]
    return Unlisted(kernel, names) if names else None


def _only_moves_data(kernel: Kernel) -> bool:
    stored = [access.stored for access in kernel.accesses if access.stored]
    atomic = any(access.kind.startswith("atomic") for access in kernel.accesses)
    return bool(stored) and not atomic and all(map(_is_moved, stored))


def _is_moved(value: Value) -> bool:
    for option in alternatives(bare(value)):
        option = bare(option)
        if option.callee in ("trans", "reshape", "permute", "where"):
            if not any(map(_is_moved, option.args[option.callee == "where" :])):
                return False
        elif option.op != Op.LOAD:
            return False
    return True


def _innermost_strides(address: Value) -> set[str]:
    total = affine.polynomial(address)
    strides = [affine.coefficient(total, atom) for atom in affine.lane_atoms(total) if atom[1] == 0]
    values = [value for stride in strides for value in affine.atoms_of(address.trace, stride)]
    return parameters_in(*(value for value in values if value.origin == From.ARGUMENT))
