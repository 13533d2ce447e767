"""What a launcher's expressions say about tensors: their dimensions, strides and allocation."""

from __future__ import annotations

from kernlint.analyzer.triton.api import ALLOCATIONS, ELEMENT_COUNTS
from kernlint.analyzer.triton.ir.values import Op, Value, inputs


def is_stride_call(value: Value) -> bool:
    """`x.stride(i)` or `x.stride()[i]`."""
    return (value.args[0] if value.op == Op.ITEM else value).callee == "stride"


def is_allocation(value: Value) -> bool:
    return value.callee.removeprefix("new_").removesuffix("_like") in ALLOCATIONS


def dimension(value: Value) -> tuple[Value, int | None] | None:
    """The tensor and the index in `x.shape[i]` or `x.size(i)`."""
    if value.op != Op.ITEM or value.args[0].op != Op.ATTRIBUTE or value.args[0].data != "shape":
        return None
    index = value.args[1].number
    return value.args[0].args[0], index if isinstance(index, int) else None


def is_flat(tensor: Value) -> bool:
    """Whether the launcher treats the tensor as having at most two dimensions."""
    made = tensor.args[0] if tensor.callee == "contiguous" and tensor.args else tensor
    if made.callee in ("reshape", "view") and len(made.args) > 3:
        return False
    shapes = [user for user in tensor.users if user.op == Op.ATTRIBUTE and user.data == "shape"]
    return not any((user.args[-1].number or 0) >= 2 for shape in shapes for user in shape.users if user.op == Op.ITEM)


def merges_dimensions(value: Value) -> bool:
    """`prod(x.shape[i:])` or `x.numel() // n`: the extent of any number of axes, taken as one."""
    if value.op == "//":
        return value.args[0].callee in ELEMENT_COUNTS or merges_dimensions(value.args[0])
    shape = value.args[0] if value.callee == "prod" and value.args else value
    return shape is not value and any(part.op == Op.ATTRIBUTE and part.data == "shape" for part in inputs(shape))
