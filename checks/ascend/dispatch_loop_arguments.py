"""A dispatch loop takes more than eight arguments and is not force-inlined.

## Why it matters
On an Ascend 950DT with CANN 9.2.0, an on-core scheduler whose dispatch loop took ten arguments faulted and then timed
out. With eight arguments, or force-inlined, it ran correctly, provided that it also had no over-aligned local (see
`over-aligned-local`).

## What the evidence does not prove
It comes from one program, on one chip and one compiler (hw-native-sys/simpler,
`docs/troubleshooting/a5-hbg-ssbuf-local-state.md`). It shows no hardware limit of eight arguments and identifies no
faulty compiler pass. Nine arguments and plain `inline` were not tested. No host run shows the fault.

## Example
```cpp
__aicore__ void Serve(__gm__ volatile int* ticket, int a, int b, int c, int d, int e, int f, int g, int stop)
{
    while (true) {
        if (ticket[a * b + c * d + e * f + g] == stop) return;
    }
}
```
Use instead:
```cpp
struct Slot { int a, b, c, d, e, f, g; };

__aicore__ void Serve(__gm__ volatile int* ticket, const Slot* slot, int stop)
{
    while (true) {
        if (ticket[slot->a * slot->b + slot->c * slot->d + slot->e * slot->f + slot->g] == stop) return;
    }
}
```

## Not reported
Force-inlined functions, `__global__` entry points, vector functions, the loop's callees, and functions with neither
an unbounded loop nor a name like `dispatch…loop`. A finding that rests on the name alone says so, and has no fix.
A loop that ends by its own arithmetic, and not on what it reads, counts as bounded.

## Fix
Forces inlining. The fix is unsafe and stays `unverified`, since only a device can show the fault. It is refused while
the file has an over-aligned local, because inlining did not help then.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend import heuristics
from kernlint.analyzer.ascend.api import FORCE_INLINE_SPECIFIERS
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.syntax import Name
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.opcodes import COMPARISONS
from kernlint.analyzer.symbolic.values import walk_all
from kernlint.checks.registry import Group, rule

_MOST_ARGUMENTS_SEEN_TO_WORK = 8
_EXEMPT = FORCE_INLINE_SPECIFIERS | {"__global__", "__simd_vf__", "__simt_vf__", "__simd_callee__", "__simt_callee__"}


@rule("dispatch-loop-arguments", Group.HAZARD)
def check(unit: TracedUnit) -> Iterator[Finding[Function | None]]:
    for function in unit.functions:
        count = len(function.parameters)
        if count <= _MOST_ARGUMENTS_SEEN_TO_WORK or _EXEMPT & unit.symbols.specifiers(function):
            continue
        loops = [loop for loop in _unbounded_loops(function) if not _counts_to_an_end(unit, loop)]
        finding = Finding(
            function.span,
            f"dispatch loop `{function.name}` takes {count} arguments and is not force-inlined",
            related=[(loop.header, "this loop has no bound") for loop in loops[:1]],
            help="pass at most eight arguments, the rest in a struct by pointer, or force inlining",
            subject=function,
        )
        if loops:
            yield finding
        elif assume(guess := heuristics.is_dispatch_loop(function.name)):
            yield finding.assuming(guess)


def _counts_to_an_end(unit: TracedUnit, node: syntax.LoopStmt) -> bool:
    """Whether a loop ends by its own arithmetic, as one over tiles does. A scheduler ends on what it reads."""
    loop = next((each for kernel in unit.kernels for each in kernel.loops if each.node is node), None)
    if loop is None:
        return False
    exits = (jump for jump in loop.jumps if jump.node.kind != "continue")
    tests = [arm.condition for jump in exits for arm in jump.guards if arm.is_inside(loop)]
    parts = set(walk_all([*tests, *filter(None, [loop.condition])]))
    while more := [last for top, last in loop.following.items() if top in parts and last not in parts]:
        parts.update(walk_all(more))
    is_own = not any(part.is_loaded or part.is_opaque for part in parts)
    return is_own and any(part.op in COMPARISONS and loop.changes(part) for part in parts)


def _unbounded_loops(function: Function) -> list[syntax.LoopStmt]:
    """`for (;;)`, `while (true)`, `while (flag)`, `while (!flag)` and their `do` forms."""
    flags = {each.name for each in (*function.parameters, *function.body.locals) if each.type.name == "bool"}

    def is_unbounded(loop: syntax.LoopStmt) -> bool:
        test = loop.condition
        if isinstance(test, Name):
            return loop.update is None and test.name in flags
        if isinstance(test, syntax.Unary) and test.op == "!":
            return loop.update is None and not isinstance(test.operand, syntax.Binary | syntax.CallExpr)
        return loop.kind != "range" and (test is None or (isinstance(test, syntax.Number) and bool(test.value)))

    return [loop for loop in function.body.loops if is_unbounded(loop)]
