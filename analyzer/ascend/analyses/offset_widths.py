"""Finds the places where a GM offset is multiplied in 32 bits, or is cut to 32 bits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.values import Carried, Value

_ARITHMETIC = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD)


class NarrowOffset(NamedTuple):
    value: Value
    """A 32-bit product, or the 32-bit variable or cast that takes a 64-bit one."""
    use: Op
    holders: tuple[Value, ...]
    """The 32-bit variables and casts that it passes through on its way to the address."""
    address: Ref

    @property
    def is_product(self) -> bool:
        return self.value.op is Opcode.MUL


def narrow_offsets(
    kernel: Kernel, addresses: Iterable[tuple[Op, Ref]], can_overflow: Callable[[Value, Ref], bool]
) -> Iterator[NarrowOffset]:
    """For each GM address, the outermost values of 32 bits or fewer for which `can_overflow` holds."""
    following = {carried: value for loop in kernel.loops for carried, value in loop.following.items()}
    seen: set[Value] = set()
    for op, address in addresses:
        pending: list[tuple[Value, tuple[Value, ...]]] = [(address.offset, ())]
        while pending:
            value, holders = pending.pop()
            if value.const is not None or value in seen:
                continue
            seen.add(value)
            if value.node is not None and _is_narrow(value) and can_overflow(value, address):
                yield NarrowOffset(value, op, holders, address)
                continue
            holders = (*holders, value) if _is_narrow_holder(value) else holders
            pending += ((part, holders) for part in _summands(value, following))


def _summands(value: Value, following: Mapping[Carried, Value]) -> tuple[Value, ...]:
    """The values whose size carries over into this one's."""
    if isinstance(value, Carried) and value in following:
        return value.args[0], following[value]
    if value.op is Opcode.SELECT:
        return value.args[1:]
    return (
        value.args
        if value.op in (Opcode.VAR, Opcode.CAST, Opcode.ADD, Opcode.MUL, Opcode.AFTER)
        else value.args[: value.op is Opcode.SUB]
    )


def _is_narrow(value: Value) -> bool:
    if not _is_narrow_holder(value):
        return value.op is Opcode.MUL and value.bits == 32
    return _is_wide(value.args[0]) or (value.bits, value.args[0].bits) == (16, 32)


def _is_narrow_holder(value: Value) -> bool:
    return value.op in CONVERSIONS and value.bits not in (None, 64)


def _is_wide(value: Value, depth: int = 8) -> bool:
    """Whether a value has 64 bits. One 64-bit operand is enough, even if the other's type is unknown."""
    if value.type is not None or value.op not in _ARITHMETIC or not depth:
        return value.bits == 64
    return any(_is_wide(operand, depth - 1) for operand in value.args)
