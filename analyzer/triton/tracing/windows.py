"""Gives an access through a block pointer or a tensor descriptor the mask and the `other` that it implies.

Its pointer stays the window, moved by `advance`, so no rule takes its addressing for the kernel's own arithmetic.
"""

from __future__ import annotations

import ast
from functools import reduce
from typing import Any, Protocol

from kernlint.analyzer.triton.ir.lanes import WINDOW
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue
from kernlint.analyzer.triton.modules import Located

Arguments = tuple[list[TritonValue], tuple[str, ...]]
"""A call's values, and the names of the last ones."""


class _Maker(Protocol):
    def make(
        self, op: TritonOp, node: Located, args: tuple[TritonValue, ...] = (), data: Any = None, origin: int = 0
    ) -> TritonValue: ...

    def constant(self, node: Located, data: Any) -> TritonValue: ...

    def binary(self, op: TritonOp, node: Located, left: TritonValue, right: TritonValue) -> TritonValue: ...


def with_window(maker: _Maker, node: ast.Call, args: list[TritonValue], keywords: tuple[str, ...]) -> Arguments:
    """The arguments of a load, store or atomic as they would be through plain pointers."""
    count = len(args) - len(keywords)
    named = dict(zip(keywords, args[count:], strict=True))
    offsets = args[1] if count > 1 and args[1].op is TritonOp.TUPLE else named.get("offsets")
    if not count or not (offsets or args[0].origin & DependsOn.LOOP or args[0].op is TritonOp.CALL):
        return args, keywords
    pointer = args[0]
    if offsets:
        pointer = maker.make(TritonOp.CALL, node, (pointer, offsets), "advance")
        pointer.name = args[0].name
        named.pop("offsets", None)
        args, keywords = [pointer, *args[2:count], *named.values()], tuple(named)
    implied = _implied(maker, node, pointer, named)
    return [*args, *implied.values()], (*keywords, *implied)


def _implied(
    maker: _Maker, node: ast.Call, pointer: TritonValue, named: dict[str, TritonValue]
) -> dict[str, TritonValue]:
    moves: list[TritonValue | None] = []
    while pointer.callee == "advance" or pointer.op in (TritonOp.CARRIED, TritonOp.RESULT):
        moves.append(pointer.argument(1, "offsets") if pointer.callee else None)
        pointer = pointer.argument(0, "base") or pointer.args[-1]
    if pointer.callee == "make_block_ptr":
        block, padding = pointer.argument(4, "block_shape"), named.get("padding_option")
        moves.append(pointer.argument(3, "offsets"))
        checked = _dimensions(named.get("boundary_check"))
        is_zero = padding is not None and padding.data == "zero"
    elif pointer.callee == "make_tensor_descriptor":
        block, padding = pointer.argument(3, "block_shape"), pointer.argument(4, "padding_option")
        checked = None
        is_zero = padding is None or padding.data == "zero"
    else:
        return {}
    shape = pointer.argument(1, "shape")
    if not (shape and block and shape.op is TritonOp.TUPLE is block.op and 0 < len(shape.args) == len(block.args)):
        return {}
    axes, zero = len(block.args), maker.constant(node, 0)
    indices, conditions = [], []
    for dimension, (size, tile) in enumerate(zip(shape.args, block.args, strict=True)):
        index = maker.make(TritonOp.LANES, node, (zero, tile), None, DependsOn.LANES)
        for move in moves:
            is_known = move is not None and move.op is TritonOp.TUPLE and len(move.args) == axes
            step = (
                move.args[dimension]
                if move and is_known
                else maker.make(TritonOp.OPAQUE, node, (), None, DependsOn.LOOP)
            )
            index = maker.binary(TritonOp.ADD, node, step, index)
        indices.append(maker.make(TritonOp.VIEW, node, (index,), ((axes - 1 - dimension,), axes)))
        if tile.number != 1 and (checked is None or dimension in checked):
            conditions.append(maker.binary(TritonOp.LT, node, indices[-1], size))
    implied = {WINDOW: reduce(lambda left, right: maker.binary(TritonOp.ADD, node, left, right), indices)}
    if conditions:
        implied["mask"] = reduce(lambda left, right: maker.binary(TritonOp.AND, node, left, right), conditions)
        if is_zero or (padding and padding.data != ""):
            # A NaN, or an option that is chosen elsewhere, is not followed.
            implied["other"] = zero if is_zero else maker.make(TritonOp.OPAQUE, node)
    return implied


def _dimensions(listed: TritonValue | None) -> list[object]:
    return [item.data for item in (listed.args if listed.op is TritonOp.TUPLE else [listed])] if listed else []
