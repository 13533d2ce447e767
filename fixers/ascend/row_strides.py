"""Checks that a base plus a multiple of the row comes to what each row computed."""

from __future__ import annotations

from collections.abc import Iterable

from kernlint.analyzer.ascend.analyses.fragments import FragmentedCall
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.objects import Held, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.call_graph import definitions, reached_from
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import Type, size_of
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.scalars import UINT32
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.conversions import lossy_conversion_refusal, lossy_conversions, may_be_negative
from kernlint.fixers.ascend.row_loop import RowLoop
from kernlint.fixers.registry import Refusal


def check_nothing_is_hidden(found: FragmentedCall, rows: RowLoop, unit: TracedUnit) -> None:
    """Strides are read from the loop's text, so no helper, macro or lambda may use what the loop moves."""
    moved = {*rows.steps, rows.counter, *rows.locals}
    written = Tokens(rows.node.text).distinct
    for name in sorted(written):
        if any(
            moved & Tokens(each.body).distinct - {*(each.parameters or ())}
            for each in unit.symbols.macros.get(name, ())
        ):
            raise Refusal(f"the macro `{name}` hides part of the loop")
    calls = (each for each in found.loop.events if isinstance(each, Call) and each is not found.function)
    if rows.steps and any(each.function is None for each in calls):
        raise Refusal("the loop calls a macro or lambda, which may read its cursors")
    helpers = (each for name in sorted(written) for each in definitions(unit.symbols, name))
    for helper in reached_from(unit.symbols, helpers):
        own = {each.name for each in (*helper.parameters, *helper.body.locals)}
        if read := sorted(rows.steps.keys() - own & Tokens(helper.extent.text).distinct):
            raise Refusal(f"`{helper.name}` reads the cursor `{read[0]}`, which the loop moves")


def check_trace_agrees(found: FragmentedCall, name: str, value: Value, stride: str) -> None:
    """A subscript looks like a stride, but may pick from a table."""
    if not stride and found.loop.changes(value):
        raise Refusal(f"`{name}` is read anew for each row, and its argument shows no stride")
    moving = list(filter(found.loop.changes, value.walk()))
    if stride and (not moving or any(each.is_loaded or each.is_opaque for each in moving)):
        raise Refusal(f"`{name}` is looked up for each row, and may not grow evenly")


def check_conversions_survive(found: FragmentedCall, values: Iterable[Value], unit: TracedUnit) -> None:
    """What changes from row to row is split into a base and a stride, without the types of the loop's variables."""
    for conversion in lossy_conversions(values, unit.options.bounds):
        is_in_loop = conversion.span is not None and found.loop.node.body.span.contains(conversion.span)
        if is_in_loop and found.loop.changes(conversion):
            raise lossy_conversion_refusal(conversion)


def stride_type(found: FragmentedCall, held: Held | Type | None) -> str:
    """One in which `base + row * stride` comes to what the original computed."""
    if isinstance(held, Value | Ref):
        _check_wide_arithmetic(found, held)
    if isinstance(held, Value):
        kinds = {each.type for each in held.walk() if found.loop.changes(each) and each.op is not Opcode.ITERATION}
        if held.type is None or not held.type.wraps or any(not kind or not kind.wraps for kind in kinds):
            raise Refusal(f"`{held.name}` changes with the row, and is not computed in integers alone")
        if any(kind and kind.bits < held.type.bits and kind.is_unsigned for kind in kinds) and may_be_negative(held):
            raise Refusal(f"`{held.name}` changes with the row, and may wrap in a narrower type")
        return held.type.name if held.type.bits == 64 else "int32_t" if may_be_negative(held) else "uint32_t"
    return "int32_t" if not isinstance(held, Ref) or may_be_negative(held.offset) else "uint32_t"


def _check_wide_arithmetic(found: FragmentedCall, held: Value | Ref) -> None:
    """Without the row, which makes a sum or product 64 bits wide, its base and stride are worked out in 32."""
    for value in filter(found.loop.changes, (held.offset if isinstance(held, Ref) else held).walk()):
        if value.op not in (Opcode.MUL, Opcode.ADD) or value.bits != 64 or not value.node:
            continue
        fixed, moving = sorted(value.args, key=found.loop.changes)
        parts = [atom.value for atom in polynomial_of(moving).atoms() if atom.op is not Opcode.ITERATION]
        narrow = [each for each in (fixed, *parts) if each.bits != 64]
        mixes_signs = any(each.type is UINT32 for each in narrow) and any(map(may_be_negative, narrow))
        # An offset in UB is too small to overflow.
        overflows = isinstance(held, Value) and value.op is Opcode.MUL and len(narrow) > 1
        if fixed.bits != 64 and (mixes_signs or overflows):
            raise Refusal(f"`{' '.join(value.node.span.text.split())}` may wrap once it is split into rows")


def check_units(found: FragmentedCall, pointer: Ref) -> None:
    """A stride is copied as text, so it must count the same elements as the pointer that it is added to."""
    size = size_of(pointer.element)
    scaled = [each for each in pointer.offset.walk() if each.op is Opcode.MUL and each.node is None]
    moving = [each for each in scaled if found.loop.changes(each.args[0])]
    # What is added to an address while it is an integer is not scaled at all.
    in_elements = set(walk_all(moving))
    in_bytes = (each for each in pointer.offset.walk() if each.op is Opcode.MUL and each not in in_elements)
    if not all(equal(each.args[1], size) for each in moving) or (
        not size.is_exactly(1) and any(map(found.loop.changes, in_bytes))
    ):
        raise Refusal("a row's address is computed in another element type than it is used in")
