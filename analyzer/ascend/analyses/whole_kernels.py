"""Whether a trace shows all that a kernel does, so that what it lacks is really missing."""

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.cpp.declarations import Record
from kernlint.analyzer.cpp.includes import includers, lexed
from kernlint.analyzer.source import as_bytes


def is_whole(kernel: Kernel) -> bool:
    """Whether the trace runs from a kernel's start to its end: an entry point, or a class that only one would use."""
    calls = [event for event in kernel.events if isinstance(event, Call)]
    records = {instance.record for call in calls if call.this for instance in call.this.classes}
    declared = {each.type.name for call in calls if call.function for each in call.function.body.locals}
    records.update(each for name in declared for each in kernel.unit.symbols.named(name) if isinstance(each, Record))
    if any(method.name[0] == "~" for record in records for method in kernel.unit.symbols.methods(record)):
        return False
    if not isinstance(kernel.subject, Record):
        return kernel.is_entry_point
    work = kernel.stages.work
    is_one_step = len(work) == 1 and kernel.stages.has_all_work and not work[0].parameters
    return is_one_step and bool(kernel.allocations)


def unseen_code(kernel: Kernel) -> Iterator[Op]:
    """The calls that could not be followed, and that may raise any flag or set any mode."""
    return (op for op in kernel.ops(OpKind.UNKNOWN) if not isinstance(op.receiver, Ref) and not _is_arithmetic(op))


def _is_arithmetic(op: Op) -> bool:
    return not isinstance(op.receiver, Object) and bool(op.args) and all(isinstance(arg, Ref) for arg in op.args[:1])


def has_heirs(kernel: Kernel) -> bool:
    """Whether the trace is of a class that another file derives from, and so may hold only a part of the work."""
    if not isinstance(kernel.subject, Record):
        return False
    unit, name = kernel.unit, re.escape(as_bytes(kernel.subject.name))
    heir = re.compile(rb"(?:class|struct)\s[^;{}()]*?(?<!:):(?!:)[^;{}()]*?\b%b\b" % name)
    users = includers(unit.project, unit.source.path, unit.options.include_paths)
    return any(heir.search(lexed(unit.project, path).code) for path in users)
