"""What a launcher's expressions say about tensors: their dimensions, strides and allocation."""

from __future__ import annotations

import ast

from kernlint.analyzer.triton.api import ALLOCATIONS, ELEMENT_COUNTS, KEEPS_DTYPE
from kernlint.analyzer.triton.ir.values import CallSite, DependsOn, TritonOp, TritonValue, inputs


def is_stride_call(value: TritonValue) -> bool:
    """`x.stride(i)` or `x.stride()[i]`."""
    return (value.args[0] if value.op is TritonOp.ITEM else value).callee == "stride"


def is_allocation(value: TritonValue) -> bool:
    return value.callee.removeprefix("new_").removesuffix("_like") in ALLOCATIONS


def dimension(value: TritonValue) -> tuple[TritonValue, int | None] | None:
    """The tensor and the index in `x.shape[i]` or `x.size(i)`."""
    if value.op is not TritonOp.ITEM or value.args[0].op is not TritonOp.ATTRIBUTE or value.args[0].data != "shape":
        return None
    index = value.args[1].number
    return value.args[0].args[0], index if isinstance(index, int) else None


def rank_at(site: CallSite, tensor: TritonValue) -> int | None:
    """From a shape that is written out in its allocation, or that was unpacked on the way to a launch."""
    if is_allocation(tensor) and not tensor.callee.endswith(("_like", "arange", "pad")):
        shape = tensor.argument(int(tensor.callee.startswith("new_")), "size")
        if shape is not None and shape.op is TritonOp.TUPLE:
            return len(shape.args)
    for conditions, unpacked, length in site.checks:
        is_its_shape = length and unpacked and unpacked.data == "shape" and unpacked.args[0] is tensor
        if is_its_shape and set(conditions) <= set(site.conditions):
            return length
    return None


def is_flat(tensor: TritonValue) -> bool:
    """Whether the launcher treats the tensor as having at most two dimensions."""
    made = tensor.args[0] if tensor.callee == "contiguous" and tensor.args else tensor
    if made.callee in ("reshape", "view") and len(made.args) > 3:
        return False
    shapes = [user for user in tensor.users if user.op is TritonOp.ATTRIBUTE and user.data == "shape"]
    return not any(
        (user.args[-1].number or 0) >= 2 for shape in shapes for user in shape.users if user.op is TritonOp.ITEM
    )


def merges_dimensions(value: TritonValue) -> bool:
    """`prod(x.shape[i:])` or `x.numel() // n`: the extent of any number of axes, taken as one."""
    if value.op is TritonOp.FLOOR_DIV:
        return value.args[0].callee in ELEMENT_COUNTS or merges_dimensions(value.args[0])
    shape = value.args[0] if value.callee == "prod" and value.args else value
    return shape is not value and any(part.op is TritonOp.ATTRIBUTE and part.data == "shape" for part in inputs(shape))


def stride_of(value: TritonValue) -> tuple[TritonValue, int | None] | None:
    """The tensor and the axis in `x.stride(i)` or `x.stride()[i]`."""
    call = value.args[0] if value.op is TritonOp.ITEM else value
    if call.callee != "stride" or not call.args:
        return None
    axis = value.args[-1].number
    return call.args[0], axis if isinstance(axis, int) else None


def is_piece(tensor: TritonValue) -> bool:
    """Whether a loop cuts it from a larger tensor, as in `x[first:first + step]` or `for piece in x.split(step)`."""
    while tensor.callee in KEEPS_DTYPE and tensor.args:
        tensor = tensor.args[0]
    if not tensor.origin & DependsOn.LOOP:
        return False
    if tensor.op is TritonOp.ITEM:
        index = tensor.args[1]
        first = index.args[0] if index.op is TritonOp.TUPLE and index.args else index
        if isinstance(first.node, ast.Slice):
            return first.node.upper is not None and bool(first.origin & DependsOn.LOOP)
    return any(part.callee in ("narrow", "split") for part in inputs(tensor))
