"""Writes a larger core count: the chip's own in an operator's host, and a number elsewhere."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernlint.analyzer.ascend.host.queries import Query
from kernlint.analyzer.ascend.tuning.knobs import Knob
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.tuning.waste import Waste
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.tuning.settings import Setting, set_to
from kernlint.fixers.ascend.tuning.shared_loop import dealt_out, passes_are_apart
from kernlint.fixers.ascend.tuning.whole_shares import whole_shares
from kernlint.fixers.ascend.writing import Names

_PLATFORM_HEADER = "tiling/platform/platform_ascendc.h"
_ELEMENTS_A_CORE = (2048, 8192)
"""Below some size, starting more cores costs more than they save. `same_work` must try a shape above both."""


def more_cores(unit: TracedUnit, waste: Waste) -> Iterator[Setting]:
    """Raises `Refusal`."""
    if waste.loop is None:
        yield from _counts(unit, waste)
        if rounding := whole_shares(waste.tiled, waste.knobs[0]):
            for each in _counts(unit, waste):
                yield replace(each, title=f"{each.title}, with shares of whole blocks", edits=[*each.edits, *rounding])
        return
    edits, proofs = dealt_out(waste.loop), passes_are_apart(waste.loop, unit)
    for each in _counts(unit, waste):
        title = f"share the loop among the cores, and {each.title}"
        yield replace(each, title=title, edits=[*each.edits, *edits], proved=proofs)


def _counts(unit: TracedUnit, waste: Waste) -> Iterator[Setting]:
    launches, cores = tiled_kernels(unit), waste.tiled.tiling.chip.cores
    for knob in waste.knobs:
        asked = [] if waste.tiled.callers else list(_from_the_chip(unit, launches, knob, waste.tiled))
        yield from asked
        # A program's sizes may not divide by the chip's count. A host must also serve chips with fewer cores.
        factor = knob.number / waste.tiled.most_cores
        for count in dict.fromkeys((cores, 1 << cores.bit_length() - 1)) if not asked else ():
            if (number := int(count * factor)) > knob.number:
                yield Setting(unit, launches, f"change {knob.label} to {number}", set_to(knob, number), [knob])


def _from_the_chip(unit: TracedUnit, launches: Sequence[Tiled], knob: Knob, tiled: Tiled) -> Iterator[Setting]:
    """Puts a variable in the number's place, in the one function that uses it."""
    span = knob.spans[0]
    if any(each.path != span.path for each in knob.spans) or tiled.most_cores != knob.number:
        return
    host = TracedUnit(unit.project.source(span.path), unit.project, unit.options)
    tokens = host.file.tokens
    mentions = (host.file.span(tokens.start(at), tokens.end(at)) for at in tokens.find(knob.name))
    uses = [each for each in mentions if each.line != span.line] if knob.name else list(knob.spans)
    functions = (each for each in host.symbols.outline.functions if each.is_definition and not each.has_error)
    function = next((each for each in functions if uses and all(map(each.extent.contains, uses))), None)
    if function is None or len(function.parameters) != 1:
        return
    statements = function.body.block.statements
    if any("constexpr" in use.source.line_span(use.line).text for use in uses):
        return
    first = next(each for each in statements if each.end > uses[0].start)
    if knob.name and first.start <= span.start < first.end:
        return
    names, printer = Names(host, function.extent), Printer.following(host.file.code)
    chip, set_up, includes = _platform(function, first, names)
    size, name = _element_count(function, first, tiled), names.fresh("core", "limit")
    if not size.isidentifier():
        question, size = size, names.fresh("element", "count")
        set_up.append(f"const int64_t {size} = {question};")
    kind = next((each.type for each in knob.literals_in(tiled)), None)
    kind = next((each.type for each in tiled.values if each.name == knob.name != ""), kind)
    for each in _ELEMENTS_A_CORE:
        least = each * tiled.tiling.chip.cores
        count = f"{size} < {least} ? {knob.name or span.text} : {chip}.GetCoreNumAiv()"
        limit = f"const {kind.name if kind else 'auto'} {name} = {count};"
        lines = [*set_up, "// More cores pay only for a large input.", limit]
        edits = [*includes, printer.insertion(host.source, _with_comments(first), lines)]
        title = f"use all of the chip's cores from {least:,} elements on"
        yield Setting(unit, launches, title, [*edits, *(Edit.replace(use, name) for use in uses)], [knob])


def _with_comments(statement: syntax.Stmt) -> int:
    """Where the comment lines above a statement start, or else the statement."""
    source, start = statement.file.source, statement.start
    line = source.line_number(start)
    while (above := source.line_span(line - 1)).text.lstrip().startswith("//"):
        line, start = line - 1, above.start + len(above.text) - len(above.text.lstrip())
    return start


def _platform(function: Function, before: syntax.Stmt, names: Names) -> tuple[str, list[str], list[Edit]]:
    """An object that answers for the chip, and the declaration and the include that it needs."""
    for variable in _declared(function, before):
        callee = variable.value.callee if isinstance(variable.value, syntax.CallExpr) else variable.type
        if isinstance(callee, syntax.Name) and callee.name == "PlatformAscendC" and not variable.type.pointer:
            return variable.name, [], []
    source, name = function.file.source, names.fresh("platform")
    made = f"platform_ascendc::PlatformAscendC {name}({function.parameters[0].name}->GetPlatformInfo());"
    last = list(re.finditer(rb'^#include "[^\n]*\n', source.data[: function.start], re.MULTILINE))[-1:]
    is_missing = _PLATFORM_HEADER.encode() not in source.data
    at = last[0].end() if last else 0
    return name, [made], [Edit.insert(source, at, f'#include "{_PLATFORM_HEADER}"\n')] * is_missing


def _declared(function: Function, before: syntax.Stmt) -> list[syntax.Variable]:
    earlier = (each for each in function.body.block.statements if each.end <= before.start)
    return [variable for each in earlier if isinstance(each, syntax.Declaration) for variable in each.variables]


def _element_count(function: Function, before: syntax.Stmt, tiled: Tiled) -> str:
    """A variable that holds the size of a tensor, or else the question for that of the first input."""
    sizes = (each for each in tiled.values if isinstance(each.bare, Query) and each.bare.name == "GetShapeSize")
    places = {span.start for each in sizes if (span := each.span)}
    held = (each.name for each in _declared(function, before) if each.start in places)
    context = function.parameters[0].name
    return next(held, f"{context}->GetInputShape(0)->GetStorageShape().GetShapeSize()")
