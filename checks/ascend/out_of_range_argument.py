"""A length, count, stride, mask or ID is more than its field or its instruction can hold.

## Why it matters
Nothing checks these on the device. The high bits are dropped: 65,536 bytes are 0 in the `blockLen` of `DataCopyParams`,
and 256 repeats are 0, so the call silently does nothing.

| Argument | Limit |
|---|---|
| A field of the parameters of a copy or of repeats | That of its type |
| Rows of a copy, and the blocks between them in UB | 4,095 and 65,535 |
| `blockLen` of `DataCopyPad` | 2,097,151 bytes, and whole elements |
| Padding of `DataCopyPad` | 32 bytes on each side; `PaddingMode::Compact` only on the 950 |
| Repeats | 255 |
| A mask that counts lanes | 256 bytes of the widest operand |
| Cores of a `SyncAll` through memory | One for every 32 bytes of its buffer in UB |
| Event ID | 7 |
| ID of a flag between cores, in modes 0 to 2 | 15 |

## Example
```cpp
__aicore__ inline void Store(GlobalTensor<float> dst, LocalTensor<float> src)
{
    DataCopyParams params;
    params.blockLen = 16384 * sizeof(float);
    DataCopyPad(dst, src, params);
}
```
Use instead:
```cpp
__aicore__ inline void Store(GlobalTensor<float> dst, LocalTensor<float> src)
{
    DataCopyExtParams params;
    params.blockLen = 16384 * sizeof(float);
    DataCopyPad(dst, src, params);
}
```

## Not reported
Sizes that come from the host, unless the kernel cuts them to a constant that is itself too large, as `min(left, 256)`
does. Masks in a file that uses the counter mode. Calls under an undecided `if constexpr` or `#if`. A constant in braces
is left to `narrowing-in-braces`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.parameter_lists import field_types, misfit_items
from kernlint.analyzer.ascend.api import (
    BLOCK_BYTES,
    VECTOR_BYTES,
    MemoryExtent,
    OpKind,
    Role,
    Trait,
    spellings_with,
    structures,
)
from kernlint.analyzer.ascend.ir.buffers import whole_blocks
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Copy, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Held, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import LIMITS
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, ORDERINGS, Opcode, fold
from kernlint.analyzer.symbolic.scalars import UINT8, ScalarType
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import ASCEND950
from kernlint.checks.registry import Group, rule

_GROWING = frozenset({Opcode.ADD, Opcode.MUL, Opcode.DIV, Opcode.CEIL_DIV, Opcode.SHL, Opcode.SHR})
_COUNTER_MODE = tuple(name.encode() for name in spellings_with(Trait.COUNTER_MASK_ON))
_SPLIT = "split the work into several calls"
_PAIRED_MODE = 4
"""In this mode the cube core numbers the flags of its second vector core from 16."""


class _Breach(NamedTuple):
    message: str
    help: str
    clamp: Value | None = None


class _Reach(NamedTuple):
    """A number that a value takes before it is cut to its type."""

    number: int
    clamp: Value | None = None
    """The `min` whose constant side gives it. None if the value is always that number."""

    def __str__(self) -> str:
        return f"{'reaches' if self.clamp else 'is'} {self.number:,}"


@rule("out-of-range-argument", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for op, breach in _breaches(kernel):
            if (span := op.span_in(unit.source.path)) and _can_run(kernel, op, breach.clamp):
                yield Finding(span, breach.message, help=breach.help, origin=op.span)
    yield from _constant_strides(unit)


def _breaches(kernel: Kernel) -> Iterator[tuple[Op, _Breach]]:
    for op in kernel.ops(OpKind.LOAD, OpKind.STORE):
        if op.copy and op.copy.count is None:
            for breach in _in_copy(kernel, op, op.copy):
                yield op, breach
    for op in kernel.ops(OpKind.COMPUTE):
        if len(op.args) > 3 and (form := structures.long_form(op.api, len(op.args))):
            for breach in _in_long_form(kernel, op, form):
                yield op, breach
    for op in kernel.ops(OpKind.SET_FLAG, OpKind.WAIT_FLAG, OpKind.SYNC_CORES):
        if op.args and isinstance(identifier := op.args[-1], Value) and identifier.exceeds(LIMITS.event_ids - 1):
            for breach in _in_flag(op, identifier):
                yield op, breach
    for op in kernel.ops(OpKind.SYNC_CORES):
        if op.has(Trait.JOINS_CORES) and len(op.args) == 3:
            for breach in _in_workspace(kernel, *op.args[1:]):
                yield op, breach


def _reach(value: Value) -> _Reach | None:
    value = value.bare
    if value.const is not None:
        return None if value.integer is None else _Reach(value.integer)
    if value.op in (Opcode.SELECT, Opcode.MIN):
        limits = [side.integer for side in value.args[-2:] if side.integer is not None]
        atom = polynomial_of(value).atom if len(limits) == 1 else None
        return _Reach(limits[0], value) if atom is not None and atom.op is Opcode.MIN else None
    if value.op not in _GROWING or len(value.args) != 2:
        return None
    is_swapped = value.args[0].const is not None and value.op in (Opcode.ADD, Opcode.MUL)
    left, right = value.args[::-1] if is_swapped else value.args
    inner = _reach(left) if right.integer is not None and right.integer > 0 else None
    if inner is None or right.integer is None or _cut_by(left, inner):
        return None
    number = fold(value.op, value.operand_type, inner.number, right.integer)
    return _Reach(number, inner.clamp) if isinstance(number, int) else None


def _cut_by(value: Value, reach: _Reach) -> ScalarType | None:
    """The type of a variable or cast on the way that cannot hold the number."""
    while value.op in CONVERSIONS:
        if value.type and value.type.wraps and reach.number >> value.type.bits > 0:
            return value.type
        value = value.args[0]
    return None


def _beyond(
    what: str, value: Value, remedy: str, most: int | None = None, kind: ScalarType | None = None
) -> Iterator[_Breach]:
    """`kind` is the type of the parameter that takes the value."""
    if (reach := _reach(value)) is None:
        return
    if cut := _cut_by(value, reach) or (kind if kind and reach.number > kind.high else None):
        yield _Breach(_wrapped(what, reach, cut), remedy, reach.clamp)
    elif most is not None and reach.number > most:
        yield _Breach(f"{what} {reach}, and the limit is {most:,}", remedy, reach.clamp)


def _wrapped(what: str, reach: _Reach, kind: ScalarType) -> str:
    return f"{what} {reach}, which is {reach.number % (1 << kind.bits):,} in a `{kind}`"


def _in_copy(kernel: Kernel, op: Op, copy: Copy) -> Iterator[_Breach]:
    in_bytes = op.api.extent is MemoryExtent.BYTES
    length, gm_gap = (each if in_bytes else _blocks(each) for each in (copy.row_bytes, copy.gm_gap))
    wider = "use `DataCopyPad` with `DataCopyExtParams`, whose fields have 32 bits"
    yield from _beyond("`blockCount`", copy.rows, _SPLIT, LIMITS.copy_rows)
    yield from _beyond("`blockLen`", length, wider, LIMITS.copy_row_bytes)
    if not copy.rows.is_exactly(1):
        yield from _beyond("the stride in GM", gm_gap, wider)
        yield from _beyond(
            "the stride in UB", _blocks(copy.ub_gap), "give it in blocks of 32 bytes", LIMITS.copy_ub_gap
        )
    if not in_bytes:
        return
    size = copy.ub.element.size
    if size and length.integer and length.integer % size:
        message = f"`blockLen` is {length.integer:,} bytes, which is no whole number of `{copy.ub.element}`"
        yield _Breach(message, f"give the length in bytes, as the count times `sizeof({copy.ub.element})`")
    if structures.COMPACT_PADDING in op.modes:
        if (chips := kernel.unit.chips) and ASCEND950 not in chips:
            yield _Breach(f"{chips[0].name} has no compact padding", "let each row be padded to 32 bytes")
        return
    for side in ("leftPadding", "rightPadding") if copy.padding and size else ():
        most = LIMITS.copy_padding_bytes // (size or 1)
        if copy.padding[side].exceeds(most):
            yield from _beyond(f"`{side}`", copy.padding[side], "give the padding in elements", most)


def _blocks(size: Value) -> Value:
    """The field that the model has multiplied to get bytes. It cuts off values that are very deep."""
    return size.args[0] if size.op is Opcode.MUL else size


def _in_long_form(kernel: Kernel, op: Op, form: structures.LongForm) -> Iterator[_Breach]:
    if form.repeats is not None and isinstance(repeats := op.args[form.repeats], Value):
        yield from _beyond(f"the repeat count of `{op.spelling}`", repeats, _SPLIT, kind=UINT8)
    if form.mask is None or not isinstance(mask := op.args[form.mask], Value):
        return
    operands = (arg for arg, role in zip(op.args[:2], op.api.operands, strict=False) if role is not Role.MASK)
    lanes = VECTOR_BYTES // max([arg.element.size or 1 for arg in operands if isinstance(arg, Ref)] or [1])
    if mask.exceeds(lanes) and not _may_ignore_the_mask(kernel, op):
        message = f"the mask of `{op.spelling}` is {mask.integer:,}, and a repeat has at most {lanes} lanes here"
        yield _Breach(message, "use more repeats, or the form that takes a count")


def _may_ignore_the_mask(kernel: Kernel, op: Op) -> bool:
    """In the counter mode it counts elements, and under `isSetMask = false` it is not used."""
    if any(isinstance(arg, Value) and not arg.const for arg in op.template_args):
        return True
    is_named = any(name in kernel.unit.file.code for name in _COUNTER_MODE)
    return is_named or any(each.has(Trait.COUNTER_MASK_ON) for each in kernel.ops(OpKind.OTHER))


def _in_flag(op: Op, identifier: Value) -> Iterator[_Breach]:
    if op.kind is not OpKind.SYNC_CORES:
        if op.event and op.receiver is None:
            yield from _beyond("the event ID", identifier, "take the ID from `FetchEventID`", LIMITS.event_ids - 1)
    elif op.has(Trait.RAISES_CORE_FLAG) or op.has(Trait.AWAITS_CORE_FLAG):
        modes = [arg.integer if isinstance(arg, Value) else None for arg in op.template_args[:1]]
        if None not in modes and _PAIRED_MODE not in modes:
            yield from _beyond("the flag's ID", identifier, "use a lower ID", LIMITS.cross_core_flags - 1)


def _in_workspace(kernel: Kernel, workspace: Held, cores: Held) -> Iterator[_Breach]:
    owner = workspace.memory.owner if isinstance(workspace, Ref) else None
    sizes = [each.size.integer for each in kernel.allocations if each.buffer is owner]
    if len(sizes) == 1 and sizes[0] is not None and isinstance(cores, Value):
        most = whole_blocks(sizes[0]) // BLOCK_BYTES
        yield from _beyond("the number of cores", cores, f"give the buffer {BLOCK_BYTES} bytes for each core", most)


def _can_run(kernel: Kernel, op: Op, clamp: Value | None) -> bool:
    """False for dead code, and where a test of the size may keep its largest values away."""
    if any(loop.most_trips is not None and loop.most_trips <= 0 for loop in op.loops) or not Guards().is_live(op):
        return False
    if op.may_be_left_out:
        return False
    tests = (each for branch in kernel.branches for each in branch.condition.walk()) if clamp else ()
    limits = (each for each in tests if each.op in ORDERINGS and not any(side.is_exactly(0) for side in each.args))
    return not any(part is clamp for each in limits for part in each.walk())


def _constant_strides(unit: TracedUnit) -> Iterator[Finding]:
    """Those of repeats, whose structures the traces do not follow into the call."""
    given: list[tuple[Span, structures.StructureField, Value]] = []
    for item in unit.shared(misfit_items):
        if item.structure in structures.REPEAT_STRUCTURES and not item.is_braced:
            given.append((item.node.span, item.field, item.value))
    for node, structure, name, value in unit.sightings.fields:
        if structure.name in structures.REPEAT_STRUCTURES and node.file is unit.file:
            given += ((node.span, each, value) for each in structures.STRUCTURES[structure.name] if each.name == name)
    for span, field, value in given:
        kind, number = field_types(unit, field)[0], value.bare.integer
        if number is not None and number > kind.high:
            yield Finding(span, _wrapped(f"`{field.name}`", _Reach(number), kind), help=_SPLIT)
