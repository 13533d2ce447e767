"""The shape of a value: its rank, and which `arange` runs along which axis. Axes count from the last."""

from __future__ import annotations

from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, memoized

Lane = tuple[int, int]
"""The key of an `arange`, and its axis."""
ANY_AXIS = -1
WINDOW = "<window>"
"""The keyword that the tracer adds to an access through a block pointer or a descriptor, with the lanes of its tile."""

_NO_LANES: frozenset[Lane] = frozenset()
_FILLED = frozenset({"zeros", "full"})
_REDUCING = frozenset({"sum", "max", "min", "argmax", "argmin", "xor_sum", "prod", "reduce"})
_REARRANGING = frozenset(
    {"reshape", "view", "ravel", "permute", "trans", "join", "split", "cat", "interleave", "expand_dims", "gather"}
    | {"broadcast_to", "extract_slice", "insert_slice", "make_block_ptr", "advance", "dsa.to_tensor", "histogram"}
)


def reduced_axis(call: TritonValue) -> int | None:
    """The axis that a reduction removes: `ANY_AXIS` for all of them, None if unknown."""
    axis = call.argument(1, "axis", "dim")
    if axis is None:
        return ANY_AXIS
    if not isinstance(axis.number, int):
        return None
    if axis.number < 0:
        return -axis.number - 1
    axes = rank(call.args[0])
    return axes - 1 - axis.number if axes and axis.number < axes else None


def _keeps_dims(call: TritonValue) -> bool:
    keep = call.argument(None, "keep_dims")
    return keep is not None and bool(keep.number)


@memoized
def rank(value: TritonValue) -> int | None:
    op, callee = value.op, value.callee
    if op == TritonOp.LANES:
        return 1
    if op == TritonOp.VIEW:
        return int(value.data[1])
    if op in (TritonOp.ATTRIBUTE, TritonOp.TRIP, TritonOp.COUNTER):
        return 0
    if op in (TritonOp.CARRIED, TritonOp.CAST, TritonOp.LOAD) and value.args:
        return rank(value.argument(None, WINDOW) or value.args[0])
    if op in (TritonOp.OPAQUE, TritonOp.ITEM) or callee in _REARRANGING:
        return None
    if callee in _FILLED:
        shape = value.argument(0, "shape")
        return len(shape.args) if shape and shape.op is TritonOp.TUPLE else None
    if callee in _REDUCING and value.args:
        axes = rank(value.args[0])
        if axes is None or _keeps_dims(value):
            return axes
        return 0 if reduced_axis(value) == ANY_AXIS else max(axes - 1, 0)
    highest = 0
    for argument in value.args:
        axes = rank(argument)
        if axes is None:
            return None
        highest = max(highest, axes)
    return highest


def moved(axis: int, view: TritonValue) -> int:
    """Where a view puts an axis."""
    places = view.data[0]
    return int(places[axis]) if 0 <= axis < len(places) else ANY_AXIS


@memoized
def lanes(value: TritonValue) -> frozenset[Lane]:
    """The `arange`s that the value varies with."""
    if not value.origin & DependsOn.LANES or value.op in (TritonOp.ATTRIBUTE, TritonOp.TRIP):
        return frozenset()
    if value.op is TritonOp.LANES:
        return frozenset({(value.key, 0)})
    if value.op is TritonOp.OPAQUE:
        return frozenset((key, ANY_AXIS) for key in value.trace.lane_keys)
    if value.op is TritonOp.VIEW:
        return frozenset((key, moved(axis, value)) for key, axis in lanes(value.args[0]))
    found = _NO_LANES.union(*[lanes(part) for part in value.args if part.origin & DependsOn.LANES])
    if value.callee in _REDUCING:
        gone = reduced_axis(value)
        if gone == ANY_AXIS:
            return frozenset()
        if gone is not None:
            shift = 0 if _keeps_dims(value) else 1
            return frozenset((key, axis - shift if axis > gone else axis) for key, axis in found if axis != gone)
    elif value.callee not in _REARRANGING and value.callee != "dot":
        return found
    return frozenset((key, ANY_AXIS) for key, _ in found)


def varies_along(value: TritonValue, axis: int) -> bool:
    return any(axis == ANY_AXIS or other in (axis, ANY_AXIS) for _, other in lanes(value))
