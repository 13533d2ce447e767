"""Finds the statements of an edit that no run reached."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.simulator.results import Line, Run
from kernlint.verifier.lines import LineMap, Lines
from kernlint.verifier.program.coverage import has_run
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.speed import PairedTrial

if TYPE_CHECKING:
    from tree_sitter import Node

_PROBE = '{ static const int seen = ::fprintf(stderr, "\\nkernlint reached %d\\n"); (void)seen; } '
_REACHED = re.compile(r"^kernlint reached (\d+)$", re.MULTILINE)
_LISTS = ("compound_statement", "case_statement")
_CONTROLS = ("if_statement", "else_clause", "for_statement", "while_statement", "do_statement", "for_range_loop")
_VECTOR_QUALIFIERS = frozenset({"__simd_vf__", "__simd_callee__"})


def first_unreached(versions: VersionPair, trials: Sequence[PairedTrial], *, skip_vector_code: bool) -> str | None:
    """The place of a statement that the edit adds or removes, and that never ran."""
    for rewritten in (True, False):
        project = versions.rewritten if rewritten else versions.change.before
        runs = [trial.after if rewritten else trial.before for trial in trials]
        doubtful = [
            (project.source(path), node)
            for path, lines in versions.maps.items()
            if project.exists(path)
            for node in _statements(project, path, _changed(lines, rewritten), skip_vector_code)
            if not _evidently_ran(node, project.source(path), runs)
        ]
        if doubtful and (missed := _probe(versions, trials, doubtful, rewritten)):
            return versions.excerpt(missed, rewritten=rewritten)
    return None


def _changed(lines: LineMap, rewritten: bool) -> set[int]:
    """New lines that were not merely moved, or else lines removed with nothing in their place."""
    removed = {number for old, _ in lines.hunks for number in range(old.first, old.last + 1)}
    added = {number for _, new in lines.hunks for number in range(new.first, new.last + 1)}
    if rewritten:
        moved = {lines.old[number - 1] for number in removed}
        return {number for number in added if lines.new[number - 1] and lines.new[number - 1] not in moved}
    dropped = {number for old, new in lines.hunks if new.last < new.first for number in range(old.first, old.last + 1)}
    return {number for number in dropped if lines.old[number - 1]}


def _statements(project: Project, path: Path, numbers: set[int], skip_vector_code: bool) -> Iterator[Node]:
    """The statements of device functions that begin on one of the lines, and simple statements that span one."""
    symbols = Symbols(project, path)
    source = project.source(path)
    for function in symbols.outline.functions if numbers else ():
        words = symbols.specifiers(function)
        is_vector = bool(words & _VECTOR_QUALIFIERS) or "__VEC_SCOPE__" in function.extent.text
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
    if parent is None or node.type in _LISTS or not node.type.endswith(("_statement", "declaration", "_loop")):
        return False
    return parent.type in _LISTS or (parent.type in _CONTROLS and node.type != "declaration")


def _evidently_ran(node: Node, source: Source, runs: Sequence[Run]) -> bool:
    """Whether an API call ran in the statement or later in its block. Runs count only those calls, by line."""
    assert node.parent is not None
    end = node.parent.end_byte if node.parent.type in _LISTS else node.end_byte
    lines = Lines.of(Span(source, node.start_byte, end))
    shares_line = source.decode(source.line_starts[lines.first - 1], node.start_byte).strip()
    return not shares_line and has_run(runs, lines)


def _probe(
    versions: VersionPair, trials: Sequence[PairedTrial], doubtful: list[tuple[Source, Node]], rewritten: bool
) -> Line | None:
    """Runs a copy in which each doubtful statement prints a mark, and returns the first that never did."""
    edits = []
    for number, (source, node) in enumerate(doubtful):
        is_bare = node.parent is not None and node.parent.type not in _LISTS
        edits.append(Edit.insert(source, node.start_byte, "{ " * is_bare + _PROBE % number))
        edits += [Edit.insert(source, node.end_byte, " }")] * is_bare
    # Edits that are alike count once, so closing braces at one place differ by their spacing.
    edits = [Edit(edit.span, edit.replacement + b" " * index) for index, edit in enumerate(edits)]
    probed, missing = apply_edits(edits), set(range(len(doubtful)))
    for trial in trials:
        run = versions.variant(trial.scenario, probed, rewritten=rewritten)
        missing -= set(map(int, _REACHED.findall(run.stderr)))
        if not missing:
            return None
    source, node = doubtful[min(missing)]
    return Line(source.path, source.line_number(node.start_byte))
