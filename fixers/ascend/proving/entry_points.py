"""Traces from the entry points through which some code is reached."""

from __future__ import annotations

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel, launched_kernels, launches_directly
from kernlint.analyzer.ascend.ir.events import Event
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.source import SourceError
from kernlint.fixers.ascend.users import files_using, is_one_of, names_around

_MOST_ENTRY_FILES = 8
_EFFORT = 5


def launches_reaching(unit: TracedUnit, event: Event, *, by_type: bool = False) -> list[LaunchedKernel]:
    """One for each entry point that includes the event's file. Empty unless they show every use of its code."""
    project, names = unit.project, frozenset(names_around(event, unit))
    try:
        users = files_using([event.span.path], unit)
        paths = [path for path in users if b"__global__" in project.source(path).data]
        if len(paths) > _MOST_ENTRY_FILES:
            return []
        units = [TranslationUnit(project.source(path), project, unit.options) for path in paths]
        found = [each for user in units for each in launched_kernels(user, unit, _EFFORT)]
        found = [instance for each in found for instance in each.by_type(_EFFORT)] if by_type else found
    except SourceError:
        return []
    if any(not each.kernel.complete or _hides_a_use(each, names) for each in found):
        return []
    if any(launches_directly(project, path) for path in users):
        return [LaunchedKernel(each.kernel, {}, unit) for each in found]  # No host fills their data.
    return found


def _hides_a_use(launched: LaunchedKernel, names: frozenset[str]) -> bool:
    kernel = launched.kernel
    outside = (op for op in kernel.ops(OpKind.UNKNOWN) if op.call is None or op.call.this is None)
    return bool(kernel.unit.unparsed) or any(is_one_of(op, names, kernel) for op in outside)
