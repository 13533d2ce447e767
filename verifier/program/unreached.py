"""Finds the code that an edit touches, or is reached through, and that no run covered."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS
from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.simulator.results import Line, Run
from kernlint.verifier.lines import LineMap, Lines
from kernlint.verifier.program.arms import arm_around, doubtful_arms
from kernlint.verifier.program.callers import other_uses
from kernlint.verifier.program.coverage import has_run, is_vector_function
from kernlint.verifier.program.dependence import outlines_of
from kernlint.verifier.program.marks import STATEMENT_LISTS, Mark, first_missed, statement_mark
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial

if TYPE_CHECKING:
    from tree_sitter import Node

_CONTROLS = ("if_statement", "else_clause", "for_statement", "while_statement", "do_statement", "for_range_loop")
_BRANCHING = frozenset({"if", "else", "case", "default"})
_MOST_INCLUDERS = 40


def first_unreached(
    versions: VersionPair, trials: Sequence[PairedTrial], names: Collection[str], *, skip_vector_code: bool
) -> str | None:
    """Says what was not covered. `names` are the ones that the edit depends on."""
    for rewritten in (True, False):
        version = _Version(versions, [trial.after if rewritten else trial.before for trial in trials], rewritten)
        marks = [*version.statements(skip_vector_code), *version.arms(names), *(version.uses() if rewritten else ())]
        if missed := first_missed(versions, trials, marks, rewritten=rewritten):
            return missed.doubt
    return None


class _Version:
    """Marks what one version's runs do not evidently cover."""

    def __init__(self, versions: VersionPair, runs: Sequence[Run], rewritten: bool) -> None:
        self._versions = versions
        self._runs = runs
        self._rewritten = rewritten
        self._project = versions.rewritten if rewritten else versions.change.before
        self._built = {path for run in runs for path in run.files_read if self._is_kernel_side(path)}
        self._outlines = outlines_of(self._project, self._built)

    def statements(self, skip_vector_code: bool) -> Iterator[Mark]:
        for outline in outlines_of(self._project, self._versions.maps):
            path = outline.file.source.path
            numbers = _changed(self._versions.maps[path], self._rewritten)
            for node in _statements(self._project, path, numbers, skip_vector_code):
                yield from self._mark(outline, node, "")

    def arms(self, names: Collection[str]) -> Iterator[Mark]:
        for outline in self._outlines:
            path = outline.file.source.path
            shown_as = self._versions.place(Line(path, 0), rewritten=self._rewritten).rpartition(":")[0]
            used = names if self._rewritten else ()
            yield from doubtful_arms(outline, self._edited(path, deletions=False), used, self._runs, shown_as)

    def uses(self) -> Iterator[Mark]:
        changed = {path: self._edited(path, deletions=True) for path in self._versions.maps if path in self._built}
        headers = (path for path in changed if path.suffix not in (".asc", ".cpp", ".cc"))
        include_paths = self._versions.change.options.include_paths
        users = {user for path in headers for user in includers(self._project, path, include_paths)} - self._built
        others = outlines_of(self._project, sorted(filter(self._is_kernel_side, users))[:_MOST_INCLUDERS])
        for outline, node in dict.fromkeys(other_uses([*self._outlines, *others], changed, self._built)):
            yield from self._mark(outline, node, ", which leads to the edited code")

    def _is_kernel_side(self, path: Path) -> bool:
        """An operator's host runs in another process, and its tests are not what it ships."""
        is_test = self._project.exists(path) and b"ICPU_RUN_KF" in (data := self._project.source(path).data)
        return "op_host" not in path.parts and not (is_test and b"__global__" not in data)

    def _edited(self, path: Path, *, deletions: bool) -> set[int]:
        """With `deletions`, the line after removed ones stands for them."""
        lines = self._versions.maps.get(path)
        if lines is None:
            return set()
        hunks, tokens = [pair[self._rewritten] for pair in lines.hunks], (lines.old, lines.new)[self._rewritten]
        edited = {number for hunk in hunks for number in range(hunk.first, hunk.last + 1) if tokens[number - 1]}
        return edited | {hunk.first for hunk in hunks if deletions and hunk.last < hunk.first}

    def _mark(self, outline: Outline, node: Node, remark: str) -> Iterator[Mark]:
        source = outline.file.source
        if not _evidently_ran(node, source, self._runs):
            line = source.line_number(node.start_byte)
            place = self._versions.place(Line(source.path, line), rewritten=self._rewritten)
            conditions = [
                each for each in (_condition_around(node, source), arm_around(outline, node.start_byte)) if each
            ]
            under = f" under {' and '.join(conditions)}" * bool(conditions)
            code = source.line_span(line).text.strip()[:160]
            yield statement_mark(source, node, f"no launch reaches {place}{under}{remark}: {code}")


def _condition_around(node: Node, source: Source) -> str | None:
    """That of the innermost `if`."""
    while node.parent is not None and (node.parent.type != "if_statement" or node.type == "condition_clause"):
        node = node.parent
    if node.parent is None or (condition := node.parent.child_by_field_name("condition")) is None:
        return None
    spelled = f"`if {' '.join(source.decode(condition.start_byte, condition.end_byte).split())[:120]}`"
    return f"the `else` of {spelled}" if node.type == "else_clause" else spelled


def _changed(lines: LineMap, rewritten: bool) -> set[int]:
    """New lines that were not merely moved, or else lines removed with nothing in their place or with their branch."""
    removed = {number for old, _ in lines.hunks for number in range(old.first, old.last + 1)}
    added = {number for _, new in lines.hunks for number in range(new.first, new.last + 1)}
    if rewritten:
        moved = {lines.old[number - 1] for number in removed}
        return {number for number in added if lines.new[number - 1] and lines.new[number - 1] not in moved}
    pairs = zip(lines.hunks, lines.hunk_tokens, strict=True)
    gone = (old for (old, _), (was, now) in pairs if not now or _branches(was) > _branches(now))
    dropped = {number for old in gone for number in range(old.first, old.last + 1)}
    return {number for number in dropped if lines.old[number - 1]}


def _branches(tokens: Sequence[str]) -> int:
    return sum(token in _BRANCHING for token in tokens)


def _statements(project: Project, path: Path, numbers: set[int], skip_vector_code: bool) -> Iterator[Node]:
    """The statements of device functions that begin on one of the lines, and simple statements that span one."""
    symbols = Symbols(project, path)
    source = project.source(path)
    for function in symbols.outline.functions if numbers else ():
        words = symbols.specifiers(function)
        is_vector = is_vector_function(function, symbols) or "__simd_callee__" in words
        if words.isdisjoint(DEVICE_SPECIFIERS) or "constexpr" in words or (is_vector and skip_vector_code):
            continue
        pending = [function.node]
        while pending:
            node = pending.pop()
            first, last = source.line_number(node.start_byte), source.line_number(node.end_byte - 1)
            if not any(first <= number <= last for number in numbers):
                continue
            if _is_statement(node) and (first in numbers or node.type in ("declaration", "expression_statement")):
                yield node
            if not _returns_if_empty(node):
                pending += reversed(node.named_children)


def _returns_if_empty(node: Node) -> bool:
    """Whether it is like `if (count == 0) return;`. A launch with nothing to do need not run."""
    tokens = Tokens(node.text or b"" if node.type == "if_statement" else b"")
    if (test := tokens.invocation(0)) is None or "(" in tokens.within(range(2, test.close)):
        return False
    comparison = tokens[test.close - 2], integer_value(tokens[test.close - 1])
    body = tokens.within(range(test.close + 1, len(tokens)))
    return comparison in (("==", 0), ("<=", 0), ("<", 1)) and body in (["return", ";"], ["{", "return", ";", "}"])


def _is_statement(node: Node) -> bool:
    parent = node.parent
    if parent is None or node.type in STATEMENT_LISTS or not node.type.endswith(("_statement", "declaration", "_loop")):
        return False
    return parent.type in STATEMENT_LISTS or (parent.type in _CONTROLS and node.type != "declaration")


def _evidently_ran(node: Node, source: Source, runs: Sequence[Run]) -> bool:
    """Whether an API call ran in the statement or later in its block. Runs count only those calls, by line."""
    assert node.parent is not None
    end = node.parent.end_byte if node.parent.type in STATEMENT_LISTS else node.end_byte
    lines = Lines.of(Span(source, node.start_byte, end))
    shares_line = source.decode(source.line_starts[lines.first - 1], node.start_byte).strip()
    return not shares_line and has_run(runs, lines)
