"""Independent streams of register instructions are written one after the other.

## Why it matters
Each stream waits on its own results while the second execute slot stays empty. Interleaved, each with its own
temporaries, they fill each other's waits. Much good code has this shape, so the rule is off unless a profile shows a
low execute IPC.

## Example
```cpp
__simd_vf__ inline void Totals(__ubuf__ float* x, __ubuf__ float* y, uint16_t n)
{
    Reg::RegTensor<float> a, b, v, w;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(a, 0.0f);
    Reg::Duplicate(b, 0.0f);
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Add(a, a, v, all);
    }
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(w, y + i * 64);
        Reg::Add(b, b, w, all);
    }
    Reg::StoreAlign(x, a, all);
    Reg::StoreAlign(y, b, all);
}
```
Use instead:
```cpp
__simd_vf__ inline void Totals(__ubuf__ float* x, __ubuf__ float* y, uint16_t n)
{
    Reg::RegTensor<float> a, b, v, w;
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::Duplicate(a, 0.0f);
    Reg::Duplicate(b, 0.0f);
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Add(a, a, v, all);
        Reg::LoadAlign(w, y + i * 64);
        Reg::Add(b, b, w, all);
    }
    Reg::StoreAlign(x, a, all);
    Reg::StoreAlign(y, b, all);
}
```

## Not reported
Streams that depend on each other, loops of different lengths or with no chain from pass to pass, and straight runs
under 24 instructions, which the vector unit overlaps by itself.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from kernlint.analyzer.ascend.analyses.registers import inherited
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.checks.registry import Group, rule

# The vector unit overlaps shorter streams by itself, within its window of waiting instructions.
_SHORTEST_SERIAL_STREAM = 24


@rule("serialized-streams", Group.PEDANTIC)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for streams in _serialized_streams(kernel):
            first, second = (each.header if isinstance(each, Loop) else each.span for each in streams)
            yield Finding(
                second,
                f"this stream does not depend on the one from line {first.line}, yet starts only after it",
                related=[(first, "the first stream")],
                help="interleave the two, each with its own registers",
            )


def _serialized_streams(kernel: Kernel) -> Iterator[tuple[Event, Event]]:
    """Two streams that could be interleaved: neighbouring loops that each wait on a chain, or long runs in one body."""
    for region in (event for event in kernel.events if isinstance(event, Region)):
        if not (region.is_vector or region.vector_region):
            continue
        for first, second in pairwise(event for event in region.events if isinstance(event, Loop)):
            between = region.events[region.events.index(first) : region.events.index(second) + 1]
            same_trips = (
                first.trips
                and second.trips
                and first.may_repeat
                and polynomial_of(first.trips) == polynomial_of(second.trips)
            )
            if (
                same_trips
                and _waits_on_itself(first)
                and _waits_on_itself(second)
                and _independent(between[:1], between[1:])
            ):
                yield first, second
        for one, other in pairwise(_runs_to_stores(region)):
            if min(len(one), len(other)) >= _SHORTEST_SERIAL_STREAM and _independent(one, other):
                yield one[0], other[0]


def _ops(events: Sequence[Event]) -> list[Op]:
    return [
        op for event in events for op in (event.ops() if isinstance(event, Region) else [event]) if isinstance(op, Op)
    ]


def _waits_on_itself(loop: Loop) -> bool:
    written = {register for op in loop.ops() for register in op.targets if register.kind == "register"}
    return len(written & inherited(loop.events)) == 1 and not any(isinstance(event, Loop) for event in loop.walk())


def _runs_to_stores(region: Region) -> Iterator[list[Event]]:
    run: list[Event] = []
    for event in region.events:
        run = [*run, event] if isinstance(event, Op) else []
        if isinstance(event, Op) and event.writes:
            yield run
            run = []


def _independent(first: Sequence[Event], second: Sequence[Event]) -> bool:
    earlier, later = _ops(first), _ops(second)
    if any(op.kind is not OpKind.REGISTER or op.has(Trait.MEMORY_BARRIER) for op in earlier + later):
        return False
    results = {register for op in earlier for register in op.targets if register.kind == "register"}
    # Storing or reducing the first result may stand between the two; the second stream itself must not need it.
    needs = inherited(second[-1:] if isinstance(second[-1], Loop) else second)
    refreshed = {register for op in _ops(second[:-1]) for register in op.targets if not results & set(op.sources)}
    derived = {register for op in _ops(second[:-1]) for register in op.targets if results & set(op.sources)}
    if isinstance(second[-1], Loop):
        return not needs & ((results | derived) - refreshed) and len(derived) <= 1
    return not needs & results
