"""Makes both versions skip the same middle passes of their long loops, so that a run gets to the end of the work.

A pass can be skipped only if the later ones do not notice: its loop's header alone must say where each pass is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.ascend.host.launched import launched_kernels
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.tokens import spliced
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Span
from kernlint.simulator.results import Run
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.coverage import has_run
from kernlint.verifier.program.pair import VersionPair

# `_BEFORE` counts the passes with a copy of the header. With `_AFTER`, it wraps a loop without moving a line.
_BEFORE = (
    "for (::kl::Passes kl_passes([&] {{ uint64_t kl_count = 0; {header} kl_count++; return kl_count; }}()); "
    "!kl_passes.isDone; kl_passes.isDone = true) "
)
_AFTER = b" if (kl_passes.Skips()) {} else "

_Place = tuple[Path, int, str]
"""A loop's file, the line of the rewritten version that it is on, and its header."""


@dataclass(frozen=True)
class Skips:
    _contents: dict[tuple[Path, bytes], bytes]
    _kept: list[tuple[Loop, str]]
    """The original's loops that skip nothing, with the reason."""

    def applied(self, version: Project) -> dict[Path, bytes]:
        return {path: new for (path, old), new in self._contents.items() if version.source(path).data == old}

    def obstacle(self, run: Run) -> str | None:
        """The outermost loop that cannot skip, of those that the original was seen to enter."""
        for loop, reason in sorted(self._kept, key=lambda pair: len(pair[0].loops)):
            if any(has_run([run], Lines.of(op.span)) for op in loop.ops()):
                return f"the loop at {loop.span.path.name}:{loop.span.line} cannot skip ahead, since {reason}"
        return None


def with_skips(versions: VersionPair, region: Sequence[Span], entry: Path) -> Skips:
    """`entry` is the file of the entry point. The lines of both versions stay where they are."""
    rewritten = [lines for lines in map(Lines.of, region) if _is_edited(versions, lines)]
    old, new = (_loops(versions, entry, is_new) for is_new in (False, True))
    splices: dict[tuple[Path, bytes], set[tuple[int, int, bytes]]] = {}
    kept = []
    for place, visits in old.items():
        if any(_is_within(loop, rewritten) for loop in visits) or all(_only_prepares(each, region) for each in visits):
            continue
        reasons = (reason for loop in (*visits, *new.get(place, ())) if (reason := _why_not(loop)))
        if reason := next(reasons, None if place in new else "the rewrite changes it"):
            kept.append((visits[0], reason))
            continue
        before = _BEFORE.format(header=place[2]).encode("latin-1")
        for header in (visits[0].header, new[place][0].header):
            own = splices.setdefault((header.path, header.source.data), set())
            own |= {(header.start, header.start, before), (header.end, header.end, _AFTER)}
    return Skips({file: spliced(file[1], sorted(each)) for file, each in splices.items()}, kept)


def _loops(versions: VersionPair, entry: Path, is_rewritten: bool) -> dict[_Place, list[Loop]]:
    """Each time that a loop with API calls is reached."""
    project = versions.rewritten if is_rewritten else versions.change.before
    unit = TranslationUnit(project.source(entry), project, versions.change.options)
    found: dict[_Place, list[Loop]] = {}
    for launched in launched_kernels(unit, unit):
        for loop in launched.kernel.events if launched.kernel.complete else ():
            if isinstance(loop, Loop) and loop.ops() and not loop.vector_region and loop.call and loop.call.function:
                header, line = loop.header, loop.header.line
                if not is_rewritten and header.path in versions.maps:
                    line = versions.maps[header.path].new_line(line)
                text = " ".join(loop.node.file.text[header.start : header.end].decode("latin-1").split())
                found.setdefault((header.path, line, text), []).append(loop)
    return found


def _is_edited(versions: VersionPair, lines: Lines) -> bool:
    hunks = versions.maps[lines.path].hunks if lines.path in versions.maps else ()
    return any(old.first <= lines.last + 1 and lines.first <= old.last + 1 for old, _ in hunks)


def _is_within(loop: Loop, rewritten: Sequence[Lines]) -> bool:
    """Whether the rewrite replaces the loop, so that the two versions have no passes in common."""
    events = (loop, *loop.ancestors())
    return any(lines.holds((each.span.path, each.span.line)) for each in events for lines in rewritten)


def _only_prepares(loop: Loop, region: Sequence[Span]) -> bool:
    """Whether it only fills UB, as with a table of weights. Later code needs all of that, so no pass is skipped."""
    ops, rewritten = loop.ops(), list(map(Lines.of, region))
    stores = any(ref.memory.space == "gm" for op in ops for ref in op.writes)
    return not stores and not any(lines.holds((op.span.path, op.span.line)) for op in ops for lines in rewritten)


def _why_not(loop: Loop) -> str | None:
    node = loop.node
    own = node.init.variables if isinstance(node.init, syntax.Declaration) else ()
    for cell, value in loop.carried.items():
        # A float is data, which both versions get alike.
        is_unchanged = loop.following.get(value) is value
        if not value.is_float and not is_unchanged and not (value is loop.counter and cell.declaration in own):
            return f"it hands `{cell.name}` from pass to pass"
    if node.kind != "for" or node.update is None or not own or loop.trips is None or loop.carried_memories:
        return "its header does not count its passes"
    parts = (each for part in (node.init, node.condition, node.update) if part for each in part.walk())
    changed = [each.target for each in parts if isinstance(each, syntax.Assign)]
    names = {variable.name for variable in own}
    if not all(isinstance(each, syntax.Name) and each.name in names for each in changed):
        return "its header changes other variables"
    return None
