"""A loop subtracts from the counter that `UpdateMask` already counts down.

## Why it matters
`UpdateMask(n)` takes its counter by reference and subtracts a register's worth of lanes from it. With a second
subtraction the counter runs out half way, so the rest of the row gets an empty mask and is never stored. For the same
reason, `left -= valid` after `UpdateMask(valid)` subtracts 0, and the last mask is a full one.

## Example
```cpp
__simd_vf__ inline void Clear(__ubuf__ float* to, uint32_t left, uint16_t chunks)
{
    Reg::RegTensor<float> zero;
    Reg::Duplicate(zero, 0.0f);
    for (uint16_t c = 0; c < chunks; c++) {
        Reg::MaskReg live = Reg::UpdateMask<float>(left);
        Reg::StoreAlign(to + c * 64, zero, live);
        left -= 64;
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Clear(__ubuf__ float* to, uint32_t left, uint16_t chunks)
{
    Reg::RegTensor<float> zero;
    Reg::Duplicate(zero, 0.0f);
    for (uint16_t c = 0; c < chunks; c++) {
        Reg::MaskReg live = Reg::UpdateMask<float>(left);
        Reg::StoreAlign(to + c * 64, zero, live);
    }
}
```

## Not reported
A counter that is set afresh in each pass, a copy that is given to `UpdateMask`, and a loop whose passes each step over
more than one register.

## Fix
Removes a subtraction that is a statement of its own. The results change, so it is verified only by a program that
checks them and fails before the fix.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.checks.registry import Group, rule


@rule("mask-counter-stepped-twice", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[tuple[Op, syntax.Node] | None]]:
    for op in (op for kernel in unit.kernels for op in kernel.ops(OpKind.REGISTER) if op.has(Trait.COUNTS_DOWN)):
        cell = op.cells[0] if op.cells else None
        if cell is None or not op.loops or not (loop := op.loops[0]).may_repeat:
            continue
        if (top := loop.carried.get(cell)) is None:
            yield from _steps_by_a_used_count(op, cell.name, loop)
            continue
        steps = _steps(loop.following[top], top, None, set())
        own = [step for step, _ in steps or () if step.node is None]
        written = [node for step, node in steps or () if step.node is not None and node is not None]
        if own and written and not _takes_wider_steps(loop, own):
            yield Finding(
                written[0].span,
                f"`{op.spelling}` already counts `{cell.name}` down, so with this it runs out before the row does",
                related=[(op.span, "this takes a register's worth of lanes off it")],
                help="remove this subtraction",
                subject=(op, written[0]),
            )


def _steps_by_a_used_count(maker: Op, name: str, loop: Loop) -> Iterator[Finding[None]]:
    for top, last in loop.following.items():
        for step, node in _steps(last, top, None, set()) or ():
            if node is not None and step.args[1].node is maker.node:
                yield Finding(
                    node.span,
                    f"`{maker.spelling}` has already counted `{name}` down, so this subtracts only what it left",
                    related=[(maker.span, "this takes a register's worth of lanes off it")],
                    help=f"subtract before the call, or give it `{top.name}` itself",
                )


def _steps(
    value: Value, top: Carried, holder: syntax.Node | None, seen: set[Value]
) -> list[tuple[Value, syntax.Node | None]] | None:
    """The subtractions between the top of a pass and a value, each with its assignment. None if there is no way."""
    if value is top or value in seen:
        return [] if value is top else None
    seen.add(value)
    if value.op in CONVERSIONS:
        return _steps(value.args[0], top, value.node if isinstance(value.node, syntax.Assign) else holder, seen)
    if value.op is Opcode.SUB:
        earlier = _steps(value.args[0], top, None, seen)
        return None if earlier is None else [*earlier, (value, holder)]
    arms = value.args[-2:] if value.op in (Opcode.SELECT, Opcode.MAX) else ()
    ways = [way for arm in arms if (way := _steps(arm, top, holder, set(seen))) is not None]
    return max(ways, key=len, default=None)


def _takes_wider_steps(loop: Loop, own: list[Value]) -> bool:
    """Whether a pass covers more elements than its masks count, going by its trip count or its pointers."""
    lanes = sum(polynomial_of(step.args[1]).constant or 0 for step in own)
    quotients = polynomial_of(loop.trips).atoms() if loop.trips is not None else ()
    widths = [atom.operands[1].constant for atom in quotients if atom.op in (Opcode.DIV, Opcode.CEIL_DIV)]
    refs = (ref for op in loop.ops(OpKind.REGISTER) for ref in op.reads + op.writes)
    strides = [(loop.stride(ref.offset), ref.element.size) for ref in refs]
    widths = widths or [stride.constant // size for stride, size in strides if stride and stride.constant and size]
    return bool(lanes and widths) and all((width or 0) >= 2 * lanes for width in widths)
