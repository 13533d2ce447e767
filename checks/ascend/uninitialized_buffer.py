"""A queue or `TBuf` is used, but no `InitBuffer` gives it any memory.

## Why it matters
`Get` then returns a tensor at an arbitrary address, which overwrites other buffers or faults, and `AllocTensor` finds
no buffer at all. It compiles, and often comes from a member of a shared base class that only a sibling initialises.

## Example
```cpp
__global__ __aicore__ void clear()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> scratch;
    Duplicate(scratch.Get<float>(), 0.0f, 256);
}
```
Use instead:
```cpp
__global__ __aicore__ void clear()
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBuffer(scratch, 256 * sizeof(float));
    Duplicate(scratch.Get<float>(), 0.0f, 256);
}
```

## Not reported
Buffers that a helper, a pool or a derived class may initialise; buffers that are initialised on some path; and buffers
whose tensors are never used.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.includes import include_closure, includers
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.source import SourceError
from kernlint.checks.registry import Group, rule


@rule("uninitialized-buffer", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for kernel in unit.kernels:
        for buffer, use in _uninitialised_buffers(kernel):
            owner = buffer.parent.type.name if buffer.parent else kernel.name
            if span := use.span_in(unit.source.path):
                yield Finding(
                    span,
                    f"`{buffer.name}` has no memory: no `InitBuffer` in `{owner}` names it",
                    related=[(buffer.node.span, "declared here")] if buffer.node else [],
                    help=f"call `InitBuffer` for `{buffer.name}` before its first use",
                )


def _uninitialised_buffers(kernel: Kernel) -> Iterator[tuple[Object, Op]]:
    """Each queue or `TBuf` whose tensors are used though no `InitBuffer` names it, with a call that gets one."""
    if not kernel.complete:
        return
    given = {allocation.buffer for allocation in kernel.allocations}
    first_gets: dict[Object, list[Op]] = {}
    for op in kernel.ops(OpKind.GET, OpKind.ALLOC):
        if isinstance(op.receiver, Object) and op.receiver not in given and op.receiver.is_tracked:
            first_gets.setdefault(op.receiver, []).append(op)
    if not first_gets:
        return
    refs = (arg for op in kernel.ops() for arg in (op.receiver, *op.args) if isinstance(arg, Ref))
    used = {memory.owner for ref in refs for memory in ref.memory.candidates}
    guards = Guards()
    for buffer, calls in first_gets.items():
        # What only some template arguments reach is often meant for a sibling class.
        gets = [
            op
            for op in calls
            if kernel.is_entry_point or not any(constraint.is_compile_time for constraint in guards.of(op))
        ]
        if gets and buffer in used and _is_owned(kernel, buffer):
            path = kernel.unit.source.path
            yield buffer, next((op for op in gets if op.span.path == path), gets[0])


def _is_owned(kernel: Kernel, buffer: Object) -> bool:
    """Whether every `InitBuffer` that could name a buffer is in the trace."""
    outermost = buffer
    while outermost.parent is not None:
        declared = outermost.node
        if not isinstance(declared, Variable) or declared.type.pointer or declared.type.reference:
            return False
        outermost = outermost.parent
    if outermost.constructed:
        return not buffer.parent or buffer.parent is outermost or not _has_constructor(kernel, buffer.parent)
    this = kernel.this
    if this is None or buffer.parent is not this or this.has_unseen_base or not isinstance(kernel.subject, Record):
        return False
    if not kernel.allocations or any(op.receiver is this for op in kernel.ops(OpKind.UNKNOWN)):
        return False
    return not _initialised_elsewhere(kernel, this, buffer) and not _has_heir(kernel, kernel.subject)


def _has_constructor(kernel: Kernel, member: Object) -> bool:
    """Whether an object has a constructor. That matters because those of member objects are not traced."""
    records = [instance.record for instance in member.classes]
    return any(method.name == record.name for record in records for method in kernel.unit.symbols.methods(record))


def _initialised_elsewhere(kernel: Kernel, this: Object, buffer: Object) -> bool:
    """Whether a method that the trace did not run, or an overload that it passed over, may initialise a member."""
    call = re.compile(rb"InitBuf\w*\s*\([^,;]*\b%s\b" % re.escape(buffer.name.encode()))
    methods = (method for instance in this.classes for method in kernel.unit.symbols.methods(instance.record))
    return any(method.has_error or _mentions(method, call) for method in methods)


def _mentions(method: Function, pattern: re.Pattern[bytes]) -> bool:
    return pattern.search(method.file.code, method.start, method.node.end_byte) is not None


def _has_heir(kernel: Kernel, record: Record) -> bool:
    unit = kernel.unit
    base = re.compile(rb"[:,]\s*(?:public|protected|private)\s+(?:\w+::)*%s\b" % re.escape(record.name.encode()))
    project, own, include_paths = unit.project, unit.source.path, unit.options.include_paths

    def derives(path: Path) -> bool:
        try:
            return bool(base.search(project.source(path).data)) and own in include_closure(project, path, include_paths)
        except SourceError:
            return False

    # Heirs mostly lie beside their base, and finding every includer reads the whole tree.
    beside = (own.parent / name for name in sorted(project.listing(own.parent)[1]) if name.endswith(CPP_SUFFIXES))
    return derives(own) or any(map(derives, beside)) or any(map(derives, includers(project, own, include_paths)))
