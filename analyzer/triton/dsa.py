"""KL3's SDNN path: `tle.dsa` buffers and copies, and kernels launched with `is_sdnn=True`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.triton import affine
from kernlint.analyzer.triton.accesses import Access, tensors_of
from kernlint.analyzer.triton.expressions import dtype_name
from kernlint.analyzer.triton.guards import at_launch
from kernlint.analyzer.triton.kernels import Kernel
from kernlint.analyzer.triton.lanes import lanes, rank, varies_along
from kernlint.analyzer.triton.values import From, Op, Site, Value, alternatives, reachable
from kernlint.analyzer.triton.widths import tensor_dtype

_INTEGER_OPS = frozenset({"+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>", Op.VIEW})


@dataclass(frozen=True)
class Copy:
    site: Site
    source: Value
    destination: Value

    @property
    def call(self) -> Value:
        return self.site.call


@dataclass(frozen=True)
class MaskedFeed:
    """A masked load whose result goes into a buffer, or a copy that is given a mask."""

    kernel: Kernel
    mask: Value
    consumer: Value
    load: Access | None


def copies_in(kernel: Kernel) -> Iterator[Copy]:
    for site in kernel.trace.sites:
        if site.call.callee == "dsa.copy":
            source, destination = site.call.argument(0, "src"), site.call.argument(1, "dst")
            if source and destination:
                yield Copy(site, source, destination)


def masked_feeds(kernel: Kernel) -> Iterator[MaskedFeed]:
    feeds = [(copy.call, copy.source) for copy in copies_in(kernel) if not tensors_of(copy.destination)]
    feeds += [(call, call.args[0]) for call in kernel.trace.calls if call.callee == "dsa.to_buffer" and call.args]
    loads = {access.call: access for access in kernel.accesses if access.kind == "load"} if feeds else {}
    for consumer, source in feeds:
        for value in reachable([source], _moved_from):
            if value in loads and (mask := loads[value].mask):
                yield MaskedFeed(kernel, mask, consumer, loads[value])
    for copy in copies_in(kernel):
        if mask := copy.call.argument(None, "mask"):
            yield MaskedFeed(kernel, mask, copy.call, None)


def _moved_from(value: Value) -> tuple[Value, ...]:
    if value.op == Op.CHOICE:
        return value.args[1:]
    return value.args[:1] if value.op in (Op.CAST, Op.VIEW) or value.callee in ("reshape", "trans", "to") else ()


def _dtypes(kernel: Kernel, dtype: Value | None) -> set[str]:
    """The types that an expression is seen to name: itself, at a launch, or as a tensor's element type."""
    if dtype is None:
        return set()
    if dtype.op == Op.ATTRIBUTE and dtype.data == "element_ty" and dtype.args[0].op == Op.ATTRIBUTE:
        names = [tensor_dtype(kernel, tensor) for tensor in tensors_of(dtype.args[0].args[0])]
    else:
        passed = kernel.arguments(dtype.data) if dtype.op == Op.PARAM else [dtype]
        names = [dtype_name(option) for value in passed for option in alternatives(value)]
    return set(filter(None, names))


def buffer_dtypes(kernel: Kernel) -> Iterator[tuple[Value, str]]:
    """Each `alloc` with each element type that it is seen to get."""
    for call in kernel.trace.calls:
        if call.callee == "dsa.alloc":
            yield from ((call, name) for name in sorted(_dtypes(kernel, call.argument(1, "dtype"))))


def runs_on_sdnn(kernel: Kernel) -> bool:
    flags = kernel.arguments("is_sdnn")
    if flags:
        return any(flag.op != Op.CONST or flag.data for flag in flags)
    return any(call.callee == "dsa.alloc" for call in kernel.trace.calls)


def int_to_float_casts(kernel: Kernel) -> Iterator[Value]:
    """Casts of a tile of integers to a floating-point type."""
    for value in kernel.trace.values:
        if value.op == Op.CAST and rank(value) != 0:
            targets = _dtypes(kernel, value.args[1])
            if any("float" in name for name in targets) and _is_integer(kernel, value.args[0], {}):
                yield value


def _is_integer(kernel: Kernel, value: Value, known: dict[Value, bool]) -> bool:
    if value not in known:
        if value.op in _INTEGER_OPS:
            tiles = [part for part in value.args if part.origin & From.INDEX or part.op in (Op.CONST, Op.CALL, Op.CAST)]
            known[value] = bool(tiles) and all(_is_integer(kernel, part, known) for part in tiles)
        else:
            known[value] = value.op in (Op.LANES, Op.PROGRAM, Op.COUNTER) or _holds_integers(kernel, value)
    return known[value]


def _holds_integers(kernel: Kernel, value: Value) -> bool:
    names: set[str | None] = set()
    if value.op == Op.CAST:
        names.update(_dtypes(kernel, value.args[1]))
    elif value.op == Op.LOAD and value.args:
        names.update(tensor_dtype(kernel, tensor) for tensor in tensors_of(value.args[0]))
    elif value.callee == "dsa.to_tensor" and value.args and value.args[0].callee == "dsa.alloc":
        names.update(_dtypes(kernel, value.args[0].argument(1, "dtype")))
    return isinstance(value.number, int) or any(name and ("int" in name or name == "long") for name in names)


def innermost_stride(kernel: Kernel, pointer: Value) -> int | str | None:
    """The step between neighbours along the last axis: a number, the name of a run-time stride, or None if unknown."""
    total = affine.polynomial(pointer)
    atoms = affine.lane_atoms(total)
    is_affine = all(value.op == Op.LANES or not lanes(value) for value in affine.atoms_of(kernel.trace, total))
    if not tensors_of(pointer) or pointer.origin & From.UNKNOWN or not is_affine:
        return None
    inner = [atom for atom in atoms if atom[1] == 0]
    if len(inner) != 1:
        return 0 if not inner and (varies_along(pointer, 0) or _is_broadcast(pointer)) else None
    stride = affine.coefficient(total, inner[0])
    if list(stride) == [()]:
        return stride[()]
    passed = [at_launch(kernel, launch, stride) for launch in kernel.launches]
    numbers = [found.get((), 0) for found in passed if found is not None and not set(found) - {()}]
    if passed and len(numbers) == len(passed):
        return next((number for number in numbers if number != 1), 1)
    names = [value.label for value in affine.atoms_of(kernel.trace, stride)]
    return None if _may_be_unit(kernel, stride) else " * ".join(names)


def _is_broadcast(pointer: Value) -> bool:
    """The last axis is widened by `broadcast_to` or by adding zeros, rather than left at length 1."""
    parts = reachable([pointer], lambda value: value.args if value.op in ("+", "*", Op.VIEW) else ())
    return any(part.callee == "zeros" or (part.op == Op.VIEW and part.data[0][:1] == (0,)) for part in parts)


def _may_be_unit(kernel: Kernel, stride: affine.Polynomial) -> bool:
    """A stride is taken for 1 unless a launch passes an extent or an outer stride for it."""
    names = [value.data for value in affine.atoms_of(kernel.trace, stride) if value.op == Op.PARAM]
    for name in names:
        for passed in kernel.arguments(name):
            is_extent = passed.op == Op.ITEM and passed.args[0].data == "shape"
            if is_extent or (passed.callee == "stride" and passed.args[-1].number == 0 and _is_matrix(passed.args[0])):
                return False
    return True


def _is_matrix(tensor: Value) -> bool:
    shapes = [user for user in tensor.users if user.op == Op.ATTRIBUTE and user.data == "shape"]
    strides = [user for user in tensor.users if user.callee == "stride"]
    return any(user.args[-1].number == 1 for user in [*strides, *(item for shape in shapes for item in shape.users)])
