"""Finds what else depends on the numbers by which a host divides UB, beside the tiles of the traced kernels."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from kernlint.analyzer.ascend.host.launched import tilings_for
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tuning.knobs import Knob, literals
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.tuning.other_users import uses_of
from kernlint.fixers.ascend.users import files_using
from kernlint.fixers.registry import Refusal

_TESTS_FOR_ZERO = re.compile(rb"\s*(?:[=!<]=|>)\s*0[uUlL]*\s*[,)|&?]")
_LOGS = re.compile(rb"LOG[A-Z_]*\s*\(|printf")


def check_other_entry_points(knobs: Sequence[Knob], launches: Sequence[Tiled], unit: TracedUnit) -> None:
    """Another chip may have a kernel of its own, which keeps its scratch. Raises `Refusal`."""
    project, host, traced = unit.project, host_folder(unit.source.path), files_using([unit.source.path], unit)
    places = {(span.path, span.start) for knob in knobs for span in knob.spans}
    chips, names = {each.tiling.chip for each in launches}, {each.tiling.name for each in launches}
    for path in project.files_under(host.with_name("op_kernel")) if host else ():
        if path in traced or path.suffix not in (".cpp", ".cc") or b"__global__" not in project.source(path).data:
            continue
        for tiling in tilings_for(TranslationUnit(project.source(path), project, unit.options)):
            if tiling.chip in chips and any(each.stem == f"{path.stem}_apt" for each in traced):
                continue  # That file takes its place on this chip.
            numbers = literals(walk_all(tiling.fields.values()), project)
            if any((span.path, span.start) in places for _, span in numbers) or (
                tiling.problem and tiling.name in names
            ):
                raise Refusal(f"it also sizes the tiles of {path.name} on {tiling.chip.name}")


def check_other_uses(knob: Knob, divisions: Collection[Value], tiled: Tiled, unit: TracedUnit) -> None:
    """The variables on the way to the division may also size a workspace, or reject a shape. Raises `Refusal`."""
    reached = knob.literals_in(tiled)
    for value in reached:
        reached += [each for each in tiled.users[value] if each not in reached and each not in divisions]
    followed = [each.span for each in tiled.results(reached) if each.span]
    for name, at in {(each.name, each.span) for each in reached if each.op is Opcode.VAR and each.span}:
        if at.path not in {each.path for each in knob.spans}:
            continue
        homes = [each.extent for each in outline(unit.project, at.path).functions if each.extent.contains(at)]
        for use in (each for each in uses_of(name, at.path, unit) if any(home.contains(each) for home in homes)):
            if not _is_harmless(use, followed, unit):
                raise Refusal(f"`{name}` is also used at {use.path.name}:{use.line}, for something else")


def _is_harmless(use: Span, followed: Sequence[Span], unit: TracedUnit) -> bool:
    code = lexed(unit.project, use.path).code
    start = max(code.rfind(each, 0, use.start) for each in (b";", b"{", b"}")) + 1
    end = min(at for each in (b";", b"{") if (at := code.find(each, use.end)) >= 0)
    before, after = code[start : use.start], code[use.end : end]
    is_declared = not after.strip() and re.fullmatch(rb"[\w\s:]*", before)
    is_followed = any(each.path == use.path and start <= each.start < end for each in followed)
    return bool(is_declared or is_followed or _TESTS_FOR_ZERO.match(after) or _LOGS.search(before))
