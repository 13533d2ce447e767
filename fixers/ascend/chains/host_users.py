"""Finds what else depends on the numbers by which a host divides UB, beside the tiles of the traced kernels."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from kernlint.analyzer.ascend.tuning.knobs import Knob
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.tuning.other_users import uses_of
from kernlint.fixers.registry import Refusal

_TESTS_FOR_ZERO = re.compile(rb"\s*(?:[=!<]=|>)\s*0[uUlL]*\s*[,)|&?]")
_LOGS = re.compile(rb"LOG[A-Z_]*\s*\(|printf")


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
