"""Finds the `#if` arms that an edit depends on."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.directives import DirectiveArm
from kernlint.analyzer.source import Span
from kernlint.launches.operator_calls import ONLY_IN_TESTS
from kernlint.simulator.results import Run
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.coverage import has_run
from kernlint.verifier.program.marks import Mark, arm_mark


def doubtful_arms(
    outline: Outline, changed: Collection[int], names: Collection[str], runs: Sequence[Run], shown_as: str
) -> Iterator[Mark]:
    """Marks those that are not known to have been compiled. `names` are the ones that the edit depends on."""
    source, lexed = outline.file.source, outline.file.lexed
    defined = [macro.start for name in lexed.macros if name in names for macro in lexed.macros[name]]
    defined += (each.span.start for name in outline.by_name if name in names for each in outline.by_name[name])
    for group in (*lexed.conditionals, *([arm] for arm in lexed.dropped)):
        if _is_guard(group, outline):
            continue
        extents = [Lines.of(Span(source, arm.start, arm.end)) for arm in group]
        is_condition_changed = any(lines.first in changed for lines in extents)
        for arm, lines in zip(group, extents, strict=True):
            holds_a_change = any(lines.first < number <= lines.last for number in changed)
            is_rival = len(group) > 1 and arm.condition not in ONLY_IN_TESTS
            is_used = is_rival and any(arm.start <= offset < arm.end for offset in defined)
            if (is_condition_changed or holds_a_change or is_used) and not has_run(runs, lines):
                yield arm_mark(source, arm.start, _doubt(group, arm, f"{shown_as}:{lines.first}"))
        is_last = source.data[group[-1].end :].lstrip(b"# \t").startswith(b"endif")
        if is_condition_changed and group[-1].condition and is_last:
            place = f"{shown_as}:{extents[0].first}"
            doubt = f"the edit depends on `#if {group[0].condition}` at {place}, which holds in every build"
            yield arm_mark(source, group[-1].end, doubt, adds_else=True)


def arm_around(outline: Outline, offset: int) -> str | None:
    """The innermost, as it is written."""
    groups = (group for group in reversed(outline.file.lexed.conditionals) if not _is_guard(group, outline))
    return next((_spelled(group, arm) for group in groups for arm in group if arm.start <= offset < arm.end), None)


def _is_guard(group: Sequence[DirectiveArm], outline: Outline) -> bool:
    """Whether it is an `#ifndef` that defines its own macro: an include guard, or a default."""
    name = group[0].condition.removeprefix("!defined(").removesuffix(")")
    macros = outline.file.lexed.macros.get(name, ()) if group[0].condition.startswith("!") else ()
    return len(group) == 1 and any(group[0].start <= macro.start <= group[0].end for macro in macros)


def _spelled(group: Sequence[DirectiveArm], arm: DirectiveArm) -> str:
    if arm.condition:
        return f"`#if {arm.condition}`"
    return f"the `#else` of `#if {group[0].condition}`" if group[0].condition else "an `#else`"


def _doubt(group: Sequence[DirectiveArm], arm: DirectiveArm, place: str) -> str:
    return f"the edit depends on {_spelled(group, arm)} at {place}, which no launch compiles"
