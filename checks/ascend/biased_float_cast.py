"""A `Cast` to a narrower floating-point type rounds every result the same way.

## Why it matters
Between two float types, `CAST_CEIL`, `CAST_FLOOR` and `CAST_TRUNC` do not round to a whole number. They pick the
neighbour in the last bit, always on one side. That doubles the error against a reference that rounds to nearest, and
sums of such results drift.

## Example
```cpp
__aicore__ inline void Narrow(LocalTensor<half> out, LocalTensor<float> in)
{
    Cast(out, in, RoundMode::CAST_CEIL, 256);
}
```
Use instead:
```cpp
__aicore__ inline void Narrow(LocalTensor<half> out, LocalTensor<float> in)
{
    Cast(out, in, RoundMode::CAST_RINT, 256);
}
```

## Not reported
Casts to an integer or to the same type; types that a template chooses; register casts; numbers that have just been made
whole, or widened from the same type; a result that is converted again; and a truncated one that is computed with.

## Fix
Rounds to nearest with `CAST_RINT`. The results change, so it is verified only by a program or reference that checks
them and fails before the fix.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.compute_calls import enumerator
from kernlint.analyzer.ascend.api import ONE_WAY_MODES, TO_NEAREST, TOWARD_ZERO, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.checks.registry import Group, rule


@rule("biased-float-cast", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding[Op]]:
    for kernel in unit.kernels:
        for op in kernel.ops(OpKind.COMPUTE):
            if not op.has(Trait.CONVERTS) or op.node.file is not unit.file or not op.reads:
                continue
            mode, to, source = enumerator(op, 2), op.writes[0], op.reads[0]
            if mode in ONE_WAY_MODES and _narrows(to, source) and not _is_harmless(kernel, op):
                yield Finding(
                    op.span,
                    f"`{mode}` rounds every inexact `{to.element}` {ONE_WAY_MODES[mode]} in its last bit",
                    help=f"round to nearest with `{TO_NEAREST}`",
                    subject=op,
                )


def _narrows(to: Ref, source: Ref) -> bool:
    narrow, wide = to.element.scalar, source.element.scalar
    return bool(narrow and wide and narrow.is_float and wide.is_float and narrow.bits < wide.bits)


def _is_harmless(kernel: Kernel, cast: Op) -> bool:
    """Whether the source holds whole or narrow numbers already, or the result is no final float."""
    ops, to, source = kernel.ops(OpKind.COMPUTE), cast.writes[0], cast.reads[0]
    maker = next((op for op in reversed(ops) if op.order < cast.order and op.writes[0].memory is source.memory), None)
    if maker is not None and (maker.has(Trait.CONVERTS) or maker.has(Trait.ROUNDS)):
        return True
    user = next((op for op in ops if op.order > cast.order and any(ref.memory is to.memory for ref in op.reads)), None)
    # Truncating on the way is how a kernel matches a reference bit for bit.
    return user is not None and (user.has(Trait.CONVERTS) or enumerator(cast, 2) == TOWARD_ZERO)
