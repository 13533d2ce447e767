"""Which factors of an offset are strides, and how far they reach."""

from __future__ import annotations

import builtins
import re
from collections.abc import Sequence

from kernlint.analyzer.symbolic.facts import Fact, Guessed, Proved
from kernlint.analyzer.triton.analyses.shapes import is_stride_call
from kernlint.analyzer.triton.heuristics.names import STRIDES, words
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, bare
from kernlint.analyzer.triton.model import JitFunction

_HEAD_COUNTS = frozenset({"h", "hg", "hv", "heads", "groups"})
_SHORT_AXES = _HEAD_COUNTS | {"head", "nheads", "group", "c", "ic", "oc", "channel", "channels", "weight", "hdim"}
_HEAD_STRIDE = re.compile(r"stride_[a-z]{1,3}h")
_PAGES = frozenset({"block", "page"})
_TABLES = frozenset({"table", "tables", "ids", "indices", "idx", "map"})
_ONE_FOR_EACH_ROW = frozenset({"idx", "ids", "indices", "lens", "lse", "mean", "rstd", "scale", "scales"})
_LONG_STEP = 4096


def holds_int32(tensor: str, product_is_widened: bool) -> Guessed[bool]:
    """Serving code keeps page tables in int32. Whoever casts a product to 64 bits takes its factors for narrower."""
    is_page_table = bool(words(tensor) & _PAGES and words(tensor) & _TABLES)
    return Guessed(is_page_table or product_is_widened, f"`{tensor}` holds 32-bit integers")


def allows_large_tensors(call: TritonValue) -> Fact[bool]:
    """For a call that was not followed, in a condition."""
    if hasattr(builtins, call.callee):
        return Proved(True)
    return Guessed("int32" not in call.callee, "no function in an earlier condition rules out large tensors")


def is_stride(value: TritonValue, passed: Sequence[TritonValue] = ()) -> Fact[bool]:
    """`passed` is what the launches give for it, if it is a kernel's parameter."""
    if is_stride_call(value) or (passed and all(map(is_stride_call, passed))):
        return Proved(True)
    return Guessed(_is_named_as_stride(value), f"`{value.label}` is a stride")


def _is_named_as_stride(value: TritonValue) -> bool:
    return bool(words((value.args[0] if value.op is TritonOp.ITEM else value).name) & STRIDES)


def is_long_step(kernel: JitFunction, scale: TritonValue) -> Fact[bool]:
    """Whether multiplying an index by `scale` skips many elements with each step."""
    passed = kernel.options_for(scale)
    if scale.op is not TritonOp.PARAM or (passed and all(value.number is not None for value in passed)):
        return Proved(any((value.number or 0) >= _LONG_STEP for value in passed))
    passed = [value for value in passed if value.number is None]
    outer = [value for value in passed if not _is_along_inner_axis(value)]
    if any(map(is_stride_call, outer)):
        return Proved(True)
    strides = [value for value in passed if is_stride_call(value) or _is_named_as_stride(value)]
    parts = words(scale.data)
    is_row_length = not kernel.is_constexpr(scale.data) and not parts & _HEAD_COUNTS
    is_long = bool(strides or is_row_length or parts & {*STRIDES, "hidden", "vocab"})
    is_inner_stride = bool(passed) and strides == passed and not outer
    return Guessed(is_long and not is_inner_stride, f"`{scale.data}` is the length of a long row")


def _is_along_inner_axis(stride: TritonValue) -> bool:
    """As in `x.stride(1)` or `x.stride(-1)`: an index along that axis stays within one slice of the tensor."""
    axis = stride.args[-1].number if stride.args else None
    return axis is not None and (axis == -1 or axis > 0)


def reaches_far(kernel: JitFunction, scales: Sequence[TritonValue]) -> Fact[bool]:
    """In a kernel that is given strides, a product with one plain size tends to index small per-row statistics."""
    if len(scales) != 1 or scales[0].origin != DependsOn.ARGUMENT:
        return Proved(True)
    [scale] = scales
    if scale.op is TritonOp.PARAM and any(map(is_stride_call, kernel.arguments(scale.data))):
        return Proved(True)
    is_plain_size = not _is_named_as_stride(scale) and any(map(_is_named_as_stride, kernel.parameters.values()))
    return Guessed(not is_plain_size, f"`{scale.label}` is the length of a long row")


def runs_along_a_long_axis(factors: Sequence[TritonValue], tensor: str) -> Guessed[bool]:
    """For the factors of an offset. Heads, groups and channels are few, and lie within one token or one weight.

    A tensor of indices or statistics has one element for each token.
    """
    # In an index, such as `pid_c`, the letter more often stands for a chunk.
    names = [words(bare(each).name) - ({"c"} if each.origin & DependsOn.INDEX else set()) for each in factors]
    is_short = any(each & _SHORT_AXES for each in names) or any(_HEAD_STRIDE.fullmatch(each.name) for each in factors)
    return Guessed(not is_short and not words(tensor) & _ONE_FOR_EACH_ROW, "the chunks are of tokens or rows")


def is_rarely_large(tensor: str) -> Guessed[bool]:
    """For a product of several scales, whose names do not show a stride along tokens or rows."""
    return Guessed(True, f"`{tensor}` is seldom that large")
