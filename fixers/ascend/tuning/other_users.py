"""Finds uses of a constant that the traces do not show, and that would change with it unchecked."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from kernlint.analyzer.ascend.host.launched import tilings_for
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tuning.knobs import Knob, constant_around
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.symbols import outline
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import walk_all
from kernlint.analyzer.targets import ASCEND950
from kernlint.fixers.ascend.users import files_using
from kernlint.fixers.registry import Refusal

_CONVERSIONS = frozenset({"static_cast", "sizeof", "min", "max", "main", "if", "constexpr"})
_HARMLESS = frozenset({"printf", "cout", "static_assert"})


def check_other_users(knob: Knob, unit: TracedUnit, launches: Sequence[Tiled]) -> None:
    """Follows the number from constant to constant. Raises `Refusal`."""
    host = host_folder(unit.source.path)
    traced = [each.span for tiled in launches for each in tiled.values if each.const is None and each.span]
    calls = (each for tiled in launches for each in (tiled.kernel.root, *tiled.kernel.events))
    traced += (each.function.span for each in calls if isinstance(each, Call) and each.function)
    traced += (span for tiled in launches for each in tiled.tiling.fields.values() if (span := each.span))
    callers = [each.function.extent for tiled in launches for each in tiled.callers if each.function]
    for span in knob.spans:
        paths, own = files_using([span.path], unit), (unit.source.path, span.path)
        if not all(each.is_relative_to(host.parent) if host else each in own for each in paths):
            raise Refusal(f"{knob.label} is in {span.path.name}, which other programs include too")
        names = list(filter(None, [_receiver(span, callers, unit)]))
        for name in names:
            for use in (use for path in paths for use in uses_of(name, path, unit)):
                functions = (each.extent for each in outline(unit.project, use.path).functions if each.is_definition)
                around = next((each for each in functions if each.contains(use)), None)
                if receiver := _receiver(use, callers, unit):
                    names += {receiver}.difference(names)
                elif around and not _is_followed(use, around, traced, callers, unit):
                    raise Refusal(f"`{name}` is also used at {use.path.name}:{use.line}, for something else")


def check_other_entry_points(places: Sequence[Span], unit: TracedUnit, launches: Sequence[Tiled]) -> None:
    """Another chip may have a kernel of its own that the same host lines tile. Raises `Refusal`."""
    project, host, traced = unit.project, host_folder(unit.source.path), files_using([unit.source.path], unit)
    lines, names = {(each.path, each.line) for each in places}, {each.tiling.name for each in launches}
    for path in project.files_under(host.with_name("op_kernel")) if host else ():
        if path in traced or path.suffix not in (".cpp", ".cc") or b"__global__" not in project.source(path).data:
            continue
        for tiling in tilings_for(TranslationUnit(project.source(path), project, unit.options)):
            # A file that ends in `_apt` takes the place of its namesake on the 950, and only there.
            is_replaced = any(each.stem == f"{path.stem}_apt" for each in traced)
            is_left_out = is_replaced if tiling.chip == ASCEND950 else path.stem.endswith("_apt")
            if is_left_out:
                continue
            spans = (each.span for each in walk_all(filter(None, [*tiling.fields.values(), tiling.cores])))
            is_unread = tiling.problem and tiling.name in names
            if is_unread or any(each and (each.path, each.line) in lines for each in spans):
                raise Refusal(f"it also sizes the tiles of {path.name}")


def without_other_users(knob: Knob, unit: TracedUnit, launches: Sequence[Tiled]) -> Knob:
    """Where a program's host code shares a constant with other code, the one use of it that reaches the launch."""
    tiled = launches[0]
    chain = knob.literals_in(tiled)
    if len(chain) != 1 or not tiled.callers:
        return knob
    try:
        check_other_users(knob, unit, launches)
    except Refusal:
        callers = [each.function.extent for each in tiled.callers if each.function]
        for value in chain:
            if value.integer == knob.number and value.span and any(each.contains(value.span) for each in callers):
                if value.span.text == knob.name and isinstance(value.node, syntax.Name):
                    return Knob((value.span,), knob.number, knob.divides)
                chain += tiled.users[value] if len(tiled.users[value]) == 1 else ()
    return knob


def uses_of(name: str, path: Path, unit: TracedUnit) -> list[Span]:
    source = unit.project.source(path)
    tokens, lines = Tokens(source.data), lexed(unit.project, path)
    found = (Span(source, tokens.start(at), tokens.end(at)) for at in tokens.find(name))
    in_code = (each for each in found if not any(start <= each.start < end for start, end in lines.comments))
    return [each for each in in_code if not source.data[each.end :].lstrip().startswith((b"= ", b"{"))]


def _statement(use: Span, unit: TracedUnit) -> list[str]:
    code = lexed(unit.project, use.path).code
    return list(Tokens(code[code.rfind(b";", 0, use.start) + 1 : code.find(b";", use.end)]))


def _receiver(use: Span, callers: Sequence[Span], unit: TracedUnit) -> str:
    """The constant that a use helps to define. In a program's host code, any variable that no call computes."""
    if not any(each.contains(use) for each in callers):
        return constant_around(use)
    words = _statement(use, unit)
    calls = {word for word, after in pairwise(words) if after in ("(", "<") and word.isidentifier()}
    if not calls <= _CONVERSIONS or "<<<" in "".join(words):
        return ""
    return constant_around(use) or (words[words.index("=") - 1] if "=" in words else "")


def _is_followed(use: Span, function: Span, traced: Sequence[Span], callers: Sequence[Span], unit: TracedUnit) -> bool:
    if any(each.contains(use) for each in callers):
        # Anything else in `main()` may size the data.
        words = _statement(use, unit)
        return "<<<" in "".join(words) or not _HARMLESS.isdisjoint(words)
    return any(each.path == function.path and function.contains(each) for each in traced)
