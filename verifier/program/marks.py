"""Finds out whether statements ran and `#if` arms were compiled, from a copy of the code in which they say so."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.analyzer.source import Source
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial

if TYPE_CHECKING:
    from tree_sitter import Node

STATEMENT_LISTS = ("compound_statement", "case_statement")

_NUMBER = "@"
_SAY = f'static const int kl_seen{_NUMBER} = ::fprintf(stderr, "\\nkernlint reached {_NUMBER}\\n");'
_SAID = re.compile(r"^kernlint reached (\d+)$", re.MULTILINE)


class Mark(NamedTuple):
    source: Source
    insertions: tuple[tuple[int, str], ...]
    doubt: str
    """What to report if no run shows it."""


def statement_mark(source: Source, node: Node, doubt: str) -> Mark:
    if node.parent is None or node.parent.type in STATEMENT_LISTS:
        return Mark(source, ((node.start_byte, f"{{ {_SAY} }} "),), doubt)
    return Mark(source, ((node.start_byte, f"{{ {{ {_SAY} }} "), (node.end_byte, " }")), doubt)


def arm_mark(source: Source, offset: int, doubt: str, *, adds_else: bool = False) -> Mark:
    """An arm may lie anywhere, even inside an expression, so it only defines a macro for the end of the file."""
    macro = f"KL_ARM{_NUMBER}"
    defined = "\n#else" * adds_else + f"\n#define {macro}\n"
    said = f"\n#if defined({macro}) && !defined({macro}_SAID)\n#define {macro}_SAID\n{_SAY}\n#endif\n"
    return Mark(source, ((offset, defined), (len(source.data), said)), doubt)


def first_missed(
    versions: VersionPair, trials: Sequence[PairedTrial], marks: Sequence[Mark], *, rewritten: bool
) -> Mark | None:
    if not marks:
        return None
    places = [(mark.source, *each, number) for number, mark in enumerate(marks) for each in mark.insertions]
    # Edits that are alike count once, so closing braces at one place differ by their spacing.
    marked = apply_edits(
        Edit.insert(source, offset, " " * index + text.replace(_NUMBER, str(number)))
        for index, (source, offset, text, number) in enumerate(places)
    )
    missing = set(range(len(marks)))
    for trial in trials:
        run = versions.variant(trial.scenario, marked, rewritten=rewritten)
        missing -= set(map(int, _SAID.findall(run.stderr)))
        if not missing:
            return None
    return marks[min(missing)]
