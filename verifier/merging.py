"""Combines several verdicts on one change."""

from collections.abc import Sequence
from dataclasses import replace

from kernlint.verifier.evidence import Evidence, Verdict


def merge(parts: Sequence[tuple[str, Evidence]], *, disjoint: bool = False) -> Evidence:
    """The verdict that decides, with the launches of all. The others become notes, if they have a label.

    A refutation wins, then a veto. After that, parts that test the same code stand in for each other, and the first
    that passed decides. `disjoint` parts test different code, so all must pass, and a gain in any one counts.
    """

    def precedence(index: int) -> int:
        evidence = parts[index][1]
        if evidence.verdict is Verdict.REFUTED:
            return 0
        if evidence.verdict is Verdict.UNVERIFIED:
            return 1 if evidence.vetoes or disjoint else 4
        return 3 if disjoint and evidence.verdict is Verdict.NO_GAIN else 2

    first = min(range(len(parts)), key=precedence)
    decisive, everything = parts[first][1], [evidence for _, evidence in parts]
    notes = list(decisive.notes)
    for label, other in (*parts[:first], *parts[first + 1 :]):
        if label:
            notes.append(f"{label}: {other.verdict}: {other.reason}")
            notes += other.notes if other.verdict is decisive.verdict else ()
    return replace(
        decisive,
        launches=tuple(line for evidence in everything for line in evidence.launches),
        notes=tuple(dict.fromkeys(notes)),
        cacheable=all(evidence.cacheable for evidence in everything),
    )
