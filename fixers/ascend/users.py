"""Finds every kernel in a project that runs a piece of code, through includes, bases and members. It is slow."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.ascend.api import ALLOCATING_METHODS, OpKind
from kernlint.analyzer.ascend.ir.buffers import Allocation, exclusive
from kernlint.analyzer.ascend.ir.conditions import for_other_keys
from kernlint.analyzer.ascend.ir.events import Call, Event, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.call_graph import definitions, names_called, reached_from
from kernlint.analyzer.cpp.includes import includers, lexed
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError, Span

_MOST_FILES = 24

Place = tuple[Path, int]


@dataclass(frozen=True)
class Users:
    units: Sequence[TracedUnit]
    """The files that name the code, or a class built on it."""
    kernels: Sequence[Kernel]
    """Those of their traces that run it."""
    names: frozenset[str]
    """The classes and functions through which they do."""

    @property
    def ub_limit(self) -> int:
        return min(unit.ub.smallest for unit in self.units)


class _WholeUnit(TracedUnit):
    """Follows every instantiation of the file's own classes, where linting stops after a few."""

    @cached_property
    def tracer(self) -> Tracer:
        tracer = Tracer(self.symbols)
        tracer.most_objects = sys.maxsize
        return tracer


def place(allocation: Allocation) -> Place:
    """What identifies an `InitBuffer` call across traces."""
    return allocation.op.span.path, allocation.op.span.start


def files_using(homes: Iterable[Path], unit: TracedUnit) -> list[Path]:
    """Those files and their includers, apart from tests."""
    project, include_paths = unit.project, unit.options.include_paths
    found = (path for home in dict.fromkeys(homes) for path in (home, *includers(project, home, include_paths)))
    return [path for path in dict.fromkeys(found) if not is_test(path, project)]


def users_of(unit: TracedUnit, calls: Collection[Span]) -> Users:
    """The kernels that run some of `unit`'s `InitBuffer` calls. Raises `SourceError` if there are too many to check."""
    project, places = unit.project, {(span.path, span.start) for span in calls}
    waiting = [path for path in files_using((span.path for span in calls), unit) if path != unit.source.path]
    units, kernels, names = [unit], [], set[str]()
    for each in units:
        for kernel in each.kernels:
            if own := [allocation for allocation in kernel.allocations if place(allocation) in places]:
                kernels.append(kernel)
                names.update(name for allocation in own for name in names_around(allocation.op, each))
        mention = re.compile(rb"\b(?:%b)\b" % "|".join(sorted(names)).encode())
        fresh = [path for path in waiting if names and mention.search(project.source(path).data)]
        waiting = [path for path in waiting if path not in fresh]
        if type(each) is TracedUnit and _skips_own_objects(each, names):
            units.append(_WholeUnit(each.source, project, unit.options))
        units += (TracedUnit(project.source(path), project, unit.options) for path in fresh)
        if len(units) > _MOST_FILES:
            raise SourceError(f"more than {_MOST_FILES} files use this code, which is too many to check")
    return Users(units, kernels, frozenset(names))


def other_ub_use(users: Users) -> str | None:
    """What else takes UB beside the code, in an entry point that does not follow its kernel classes."""
    for unit in users.units:
        for kernel in unit.kernels:
            if kernel not in users.kernels and (reason := next(_other_allocations(kernel, users.names), None)):
                return f"{unit.source.path.name} {reason}"
    return None


def _skips_own_objects(unit: TracedUnit, names: Collection[str]) -> bool:
    receivers = (op.receiver for kernel in unit.kernels for op in kernel.ops(OpKind.UNKNOWN))
    records = (each.classes[0].record for each in receivers if isinstance(each, Object) and each.classes)
    return any(record.name in names and record.file is unit.file for record in records)


def is_test(path: Path, project: Project) -> bool:
    return b"ICPU_RUN_KF" in lexed(project, path).code and b"InitBuffer" not in lexed(project, path).code


def names_around(event: Event, unit: TracedUnit) -> Iterator[str]:
    """The classes and free functions through which an event is reached."""
    for call in (region for region in event.ancestors() if isinstance(region, Call)):
        if call.this is not None and call.function is not None and (owner := unit.symbols.owner(call.function)):
            classes = [each.record for each in call.this.classes]
            yield from (record.name for record in classes[: classes.index(owner) + 1 if owner in classes else 1])
        elif call.function is not None and "__global__" not in unit.symbols.specifiers(call.function):
            yield call.function.name


def _other_allocations(kernel: Kernel, names: frozenset[str]) -> Iterator[str]:
    takers = [op for op in kernel.ops(OpKind.UNKNOWN, OpKind.INIT_BUFFER) if _takes_ub(op, kernel)]
    for own in (op for op in takers if is_one_of(op, names, kernel)):
        body = macro_body(own, kernel)
        if b"InitBuffer" in body:
            yield f"allocates more UB in the macro `{own.name}`"
        for other in takers:
            is_same = other is own or (isinstance(own.receiver, Object) and other.receiver is own.receiver)
            if not is_same and _together(own, other, kernel):
                yield f"allocates more UB from the same pipe on line {other.span.line}"


def macro_body(op: Op, kernel: Kernel) -> bytes:
    """A macro's body, together with those of the macros that it uses."""
    macros, names, bodies = kernel.unit.symbols.macros, [op.name], []
    for name in names:
        for macro in macros.get(name, ()):
            bodies.append(macro.body)
            names += (word for word in sorted(Tokens(macro.body).distinct) if word in macros and word not in names)
    return b" ".join(bodies)


def _takes_ub(op: Op, kernel: Kernel) -> bool:
    if op.kind is OpKind.INIT_BUFFER or any(isinstance(arg, Object) and arg.kind == "pipe" for arg in op.args):
        return True
    symbols = kernel.unit.symbols
    if op.name in symbols.macros:
        names, records = set(Tokens(macro_body(op, kernel))), []
    elif isinstance(op.receiver, Object) and op.receiver.classes:
        names, records = {op.name}, [each.record for each in op.receiver.classes]
    else:
        return False
    starts = [function for name in sorted(names) for function in definitions(symbols, name, records)]
    if records and not starts:
        return True  # A method that cannot be seen may do anything.
    return not ALLOCATING_METHODS.isdisjoint(names | names_called(reached_from(symbols, starts, records)))


def is_one_of(op: Op, names: frozenset[str], kernel: Kernel) -> bool:
    if isinstance(op.receiver, Object) and op.receiver.classes:
        return any(each.record.name in names for each in op.receiver.classes)
    return not names.isdisjoint(re.findall(r"\w+", op.span.text + " " + macro_body(op, kernel).decode("latin-1")))


def _pipes(op: Op) -> set[Object]:
    return {held for held in (op.receiver, *op.args) if isinstance(held, Object) and held.kind == "pipe"}


def _together(one: Op, other: Op, kernel: Kernel) -> bool:
    first, second = sorted((one, other), key=lambda op: op.order)
    if exclusive(first, second) or for_other_keys(first.guards, second.guards):
        return False
    pipes = _pipes(first), _pipes(second)
    if all(pipes) and pipes[0].isdisjoint(pipes[1]):
        return False  # Only one `TPipe` may be live.
    between = (event for event in kernel.events if first.order < event.order < second.order)
    ends = (each for each in between if isinstance(each, Jump) or (isinstance(each, Op) and each.kind is OpKind.RESET))
    return not any(set(end.guards) <= {*first.guards, *second.guards} for end in ends)
