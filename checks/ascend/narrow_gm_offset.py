"""An offset into global memory is multiplied out, or kept, in 32 bits.

## Why it matters
C++ multiplies in the type of the factors, not of the variable that takes the result. Past 2^32 elements (2^31 if
signed) the product wraps, and the kernel silently reads and writes the wrong part of the tensor. Tests with small
shapes never show it. A 64-bit offset that passes through a 32-bit variable or parameter wraps in the same way,
and one that passes through 16 bits does so much sooner.

## Example
```cpp
__global__ __aicore__ void scale(GM_ADDR x, uint32_t rowsPerCore, uint32_t cols)
{
    uint32_t core = GetBlockIdx();
    uint64_t first = core * rowsPerCore * cols;
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + first);
}
```
Use instead:
```cpp
__global__ __aicore__ void scale(GM_ADDR x, uint32_t rowsPerCore, uint32_t cols)
{
    uint32_t core = GetBlockIdx();
    uint64_t first = static_cast<uint64_t>(core) * rowsPerCore * cols;
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + first);
}
```

## Not reported
Offsets into the same tensor, or that grow with the same core index, loop or loaded index, have one cause. They give one
finding, which lists the others. It stays silent on:

- UB offsets, products with a leading 64-bit factor (`GetBlockIdx()` is one), and types that a template chooses or that
  neither the kernel nor the operator's `TILING_DATA_FIELD_DEF` lines give.
- Products that the kernel itself bounds: a core's index times what fits UB, `total / tile` passes of `tile`
  elements, or one run-time value times a constant.
- Offsets that the operator's host keeps small, by its checks, its arithmetic or a fixed shape, and those into a tensor
  whose count of elements the host itself keeps in 32 bits.
- A row's index where another address multiplies it by the row's length.
- Offsets along an inner axis, such as a column where a loop over the rows spans the tensor's bound length.
- Offsets into scratch memory: `GetUserWorkspace`, an argument that is divided into several tensors, or one that the
  kernel writes and then reads back.
- In a class that is seen without its entry point, tensors that it does not bind, and products of just two factors. A
  core's index times its share is reported there if the host shares out a 64-bit count of elements.

Three kinds are pedantic: a place within one core's share; a tile's number that its length multiplies in 64 bits; and a
product that stays small if the numbers that are named like counts of cores, ranks or experts are at most 512.

## Fix
Casts the first factor to 64 bits, and widens the local variables and parameters that carry the offset, in all the
places of one finding. It is verified only by a launch with a tensor large enough to wrap; the simulator backs such a
buffer lazily. It is refused where the offset passes through a member, an assignment or a cast, and where it may rely on
wrapping to subtract.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.analyses.offset_sizes import OffsetSizes
from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset
from kernlint.analyzer.ascend.ir.conditions import is_compile_time
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import upper_bound
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule

_MOST_OF_A_SMALL_COUNT = 512


class _Place(NamedTuple):
    span: Span
    offset: NarrowOffset
    causes: set[object]
    is_unlikely: bool
    needs_host: bool
    """Whether it counts only if the host is seen to allow a size that wraps."""


@rule("narrow-gm-offset", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[list[NarrowOffset]]]:
    for group in _by_cause(_allowed_places(unit)):
        first, *others = sorted(group, key=lambda place: (place.is_unlikely, place.span.start))
        offset, value = first.offset, first.offset.value
        related = [(offset.use.span, "it becomes a GM address here")]
        related += ((place.span, "this offset wraps with it") for place in others)
        if offset.is_product:
            message = f"`{' '.join(first.span.text.split())}` is multiplied in 32 bits, and wraps {_size(offset)}"
            remedy = "cast the first factor to 64 bits, and keep the offset in 64-bit variables"
        else:
            holder = f"`{value.name}`" if value.name else "this cast"
            width = value.args[0].bits or 64
            message = f"{holder} cuts a {width}-bit GM offset to `{value.type}`, which wraps {_size(offset)}"
            remedy = "keep the offset in 64 bits"
        yield Finding(
            first.span,
            message + (f"; so {'do' if others[1:] else 'does'} {len(others)} more" if others else ""),
            related,
            remedy,
            subject=[place.offset for place in (first, *others)],
            variant="product" if offset.is_product else "narrowed",
            is_pedantic=first.is_unlikely,
        )


def _limit(value: Value) -> int | None:
    return assume(upper_bound(value))


def _limit_by_name(value: Value) -> int | None:
    return _limit(value) or (_MOST_OF_A_SMALL_COUNT if assume(heuristics.is_small_count(value)) else None)


def _allowed_places(unit: TracedUnit) -> list[_Place]:
    has_host = host_folder(unit.source.path) is not None
    places = list(_places(unit, has_host))
    if not has_host or all(place.is_unlikely for place in places):
        return [place for place in places if not place.needs_host]
    from kernlint.analyzer.ascend.host.large_tensors import Allowed, allowed_by_host

    def needed(place: _Place) -> Allowed:
        return Allowed.WRAP if place.needs_host else Allowed.UNKNOWN

    allowed = allowed_by_host(unit, _limit, {place.span: needed(place) for place in sorted(places, key=needed)})
    return [place for place in places if allowed.get(place.span, Allowed.UNKNOWN) >= needed(place)]


def _places(unit: TracedUnit, has_host: bool) -> Iterator[_Place]:
    for kernel in unit.kernels:
        sizes, by_name, alone = OffsetSizes(kernel, _limit, asks_host=has_host), None, None
        for offset in sizes.narrow_offsets():
            span = offset.value.span
            if span is None or span.path != unit.source.path:
                continue
            by_name = by_name or sizes.with_limits(_limit_by_name, asks_host=has_host)
            alone = alone or sizes.with_limits(_limit)
            needs_host = not alone.can_overflow(offset.value, offset.address)
            is_unlikely = sizes.is_within_a_share(offset) or not by_name.can_overflow(offset.value, offset.address)
            is_unlikely |= _numbers_tiles(offset)
            positions = sizes.positions_in(offset.value)
            causes = {kernel if each.op is Opcode.CORE else each.node for each in positions}
            yield _Place(span, offset, {span, offset.address.memory, *causes}, is_unlikely, needs_host)


def _numbers_tiles(offset: NarrowOffset) -> bool:
    """Whether it is multiplied by a run-time length in 64 bits, so that it takes 2^31 tiles or rows to wrap."""
    value, whole = offset.value, offset.address.offset
    step = _bytes_for_each(value, whole, set())
    # One run-time number of bytes may be the size of an element.
    if value.bits != 32 or step is None or step.atom is not None or all(map(is_compile_time, step.atoms())):
        return False
    products = (part for part in whole.walk() if part.op is Opcode.MUL and part is not value)
    return all(part.bits == 64 for part in products if value in part.walk())


def _by_cause(places: list[_Place]) -> Iterator[list[_Place]]:
    groups: list[tuple[set[object], list[_Place]]] = []
    for place in places:
        joined = [group for group in groups if group[0] & place.causes]
        groups = [group for group in groups if not group[0] & place.causes]
        causes = place.causes.union(*(each for each, _ in joined))
        groups.append((causes, [*(each for _, members in joined for each in members), place]))
    for _, members in groups:
        by_span: dict[Span, _Place] = {}
        for place in sorted(members, key=lambda each: each.is_unlikely):
            by_span.setdefault(place.span, place)
        yield list(by_span.values())


def _size(offset: NarrowOffset) -> str:
    """Where it wraps, as a size of the tensor if the address shows what the value counts."""
    value, address = offset.value, offset.address
    assert value.type is not None
    limit, step = int(value.type.high) + 1, _bytes_for_each(value, address.offset, set())
    power = f"2^{limit.bit_length() - 1}"
    if step is None or step not in (polynomial_of(size_of(address.element)), 1):
        return f"at {power}"
    gibibytes = limit * (step.constant or 0) >> 30
    volume = f" ({gibibytes} GiB)" if gibibytes else ""
    return f"once `{address.memory.name}` passes {power} {'bytes' if step == 1 else 'elements'}{volume}"


def _bytes_for_each(part: Value, whole: Value, seen: set[Value]) -> Polynomial[Atom] | None:
    """What a part of an offset is multiplied by on its way there."""
    if whole is part or whole in seen or whole.const is not None:
        return Polynomial.number(1) if whole is part else None
    seen.add(whole)
    for arg, other in zip(whole.args, reversed(whole.args), strict=True):
        if (step := _bytes_for_each(part, arg, seen)) is not None:
            return step * polynomial_of(other) if whole.op is Opcode.MUL else step
    return None
