"""Several cores store scalars into one 64-byte line of GM.

## Why it matters
`SetValue` on a `GlobalTensor`, like a store through a `__gm__` pointer, goes into the core's own data cache, which
writes back whole lines. The core that does so last overwrites its neighbours' values with the old ones that it had
read. `DataCacheCleanAndInvalid` does not prevent that.

## Example
```cpp
__aicore__ inline void Report(GlobalTensor<float> sums, float sum)
{
    sums.SetValue(GetBlockIdx(), sum);
}
```
Use instead:
```cpp
__aicore__ inline void Report(GlobalTensor<float> sums, float sum)
{
    sums.SetValue(GetBlockIdx() * 16, sum);
}
```

## Not reported
Distances between cores that come from the host; stores under a test that picks one core, or in a loop that lets the
cores take turns; SIMT functions; memory whose address goes to unseen code, which may read it back from the same cache;
operators whose host launches one core.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.scalar_stores import scalar_stores
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import LIMITS
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.checks.registry import Group, rule

_LARGEST_ELEMENT = 8
_LINE_BYTES = LIMITS.cache_line_bytes


@rule("shared-cache-line", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel, op in [(each, op) for each in unit.kernels for op in scalar_stores(each)]:
        distance = _distance_between_cores(op) if op.writes[0].offset.is_per_core else None
        if distance is None or not _shares_a_line(op, distance) or _is_one_core_at_a_time(op):
            continue
        if (span := op.span_in(unit.source.path)) and not _is_handed_on(kernel, op) and not _has_one_core(unit):
            apart = f"{distance.constant} bytes" if distance.constant else f"at most {_most_bytes(distance)} bytes"
            yield Finding(
                span,
                f"neighbouring cores store {apart} apart, so they share a cache line and lose each other's values",
                help=f"give each core whole lines of {_LINE_BYTES} bytes, or store from UB with `DataCopyPad`",
                origin=op.span,
            )


def _distance_between_cores(op: Op) -> Polynomial[Atom] | None:
    offset = polynomial_of(op.writes[0].offset)
    cores = {atom for atom in offset.atoms() if atom.value.is_per_core}
    if len(cores) != 1 or (core := cores.pop()).op is not Opcode.CORE:
        return None
    return offset.coefficient(core)


def _most_bytes(size: Polynomial[Atom]) -> int | None:
    largest: Polynomial[Atom] = Polynomial.number(_LARGEST_ELEMENT)
    return size.substituted(lambda atom: largest if is_element_size(atom.value) else Polynomial.of(atom)).constant


def _shares_a_line(op: Op, distance: Polynomial[Atom]) -> bool:
    """Either the cores are less than a line apart, or a loop fills each one's share and that ends inside a line."""
    most = _most_bytes(distance)
    if most is None or most % _LINE_BYTES == 0:
        return False
    if abs(most) < _LINE_BYTES:
        return True
    for loop in op.loops:
        stride = loop.stride(op.writes[0].offset)
        size = op.writes[0].element.size
        if size and stride == size and loop.trips is not None and polynomial_of(loop.trips) * size == distance:
            return True
    return False


def _is_one_core_at_a_time(op: Op) -> bool:
    for constraint in Guards().of(op):
        is_about_cores = any(atom.op is Opcode.CORE or atom.op is Opcode.MOD for atom in constraint.difference.atoms())
        if constraint.op is Opcode.EQ and constraint.holds and is_about_cores:
            return True
    return bool(op.call and any(each.order < op.order and each.args for each in op.call.ops(OpKind.SYNC_CORES)))


def _is_handed_on(kernel: Kernel, store: Op) -> bool:
    given = (arg for op in kernel.ops(*OPAQUE_KINDS) if op.order > store.order for arg in op.args)
    return any(isinstance(arg, Ref) and arg.is_pointer and arg.memory is store.writes[0].memory for arg in given)


def _has_one_core(unit: TracedUnit) -> bool:
    if host_folder(unit.source.path) is None:
        return False
    from kernlint.analyzer.ascend.host.launched import launches_of

    tilings = [launched.tilings for launched in launches_of(unit)]
    return bool(tilings) and all(tilings) and all(tiling.cores.const == 1 for each in tilings for tiling in each)
