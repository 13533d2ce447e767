"""Recognises helpers that only wrap a copy. Other code may call them too, so the call is rewritten instead."""

from __future__ import annotations

from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.values import Value


class Wrapped(NamedTuple):
    """A helper's call, and its arguments that say what is copied."""

    call: Call
    gm: syntax.Expr
    offset: syntax.Expr | None
    """In elements, where it is passed apart from the tensor."""
    ub: syntax.Expr
    length: syntax.Expr
    counts_bytes: bool


def wrapper_of(found: RowCopy) -> Wrapped | None:
    call, copy = found.op.parent, found.copy
    if not (isinstance(call, Call) and call.function and call.certain and isinstance(call.node, syntax.CallExpr)):
        return None
    branches = any(isinstance(node, syntax.If) for node in call.function.body.block.walk())
    if call.events != [found.op] or branches or not call.is_inside(found.loop):
        return None
    given = [
        (node, call.bindings.get(p.name)) for node, p in zip(call.node.args, call.function.parameters, strict=False)
    ]
    tensors = [(node, held) for node, held in given if isinstance(held, Ref) and not held.is_pointer]
    scalars = [(node, polynomial_of(held)) for node, held in given if isinstance(held, Value)]
    size, length = polynomial_of(size_of(copy.gm.element)), polynomial_of(copy.row_bytes)
    ub = next(
        (node for node, held in tensors if held.memory is copy.ub.memory and equal(held.offset, copy.ub.offset)), None
    )
    gm = next(((node, held) for node, held in tensors if held.memory is copy.gm.memory), None)
    count = next(((node, value != length) for node, value in scalars if length in (value * size, value)), None)
    if ub is None or gm is None or count is None or str(gm[1].element) != str(copy.gm.element):
        return None
    distance = polynomial_of(copy.gm.offset) - polynomial_of(gm[1].offset)
    offset = next((node for node, value in scalars if value * size == distance), None) if distance != 0 else None
    return Wrapped(call, gm[0], offset, ub, count[0], not count[1]) if distance == 0 or offset else None
