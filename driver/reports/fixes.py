"""What the fix loop did: evidence for the terminal, diffs, and Markdown for a pull request."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from kernlint.analyzer.source import as_text
from kernlint.fixers.registry import Proof
from kernlint.fixing.outcomes import Fix
from kernlint.fixing.totals import OperatorTotal
from kernlint.reports.text import place
from kernlint.terminal import LineWriter, plural, printable, relative
from kernlint.verifier.evidence import Evidence, Verdict

Changes = Mapping[Path, tuple[bytes, bytes]]

_LAUNCHES_SHOWN = 4
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~#@$!]|(?<=\w):(?=//)|(?<=www)\.")


def write_evidence(fixes: Sequence[Fix], out: LineWriter, *, written: bool, verbose: bool, with_diffs: bool) -> None:
    for fix in fixes:
        verb = ("fixed" if written else "would fix", "bold green") if fix.applied else ("not fixed", "bold yellow")
        title = f": {fix.title}" if fix.title else ""
        out.line(verb, " ", (place(fix.diagnostic.location), "bold"), f" {fix.diagnostic.rule}{title}")
        for label, text in evidence_lines(fix, None if verbose else _LAUNCHES_SHOWN):
            for index, line in enumerate(text.splitlines()):
                out.line("  ", ("  " if index else f"{label}: ", "cyan"), line)
        if with_diffs and fix.applied:
            write_diff(fix.changes, out)
        out.line()


def evidence_lines(fix: Fix, most_launches: int | None = None) -> Iterator[tuple[str, str]]:
    evidence = fix.evidence
    if evidence is None:
        yield "refused", fix.refusal
        return
    yield evidence.verdict, evidence.reason
    if fix.unwritten:
        yield "not written", fix.refusal
    if cycles := cycles_of(evidence):
        yield "modelled cycles", cycles
    yield from (("proved", _with_grounds(proof)) for proof in fix.proofs[:most_launches])
    if most_launches is not None and len(fix.proofs) > most_launches:
        yield "proved", f"{len(fix.proofs) - most_launches} more (-v lists them)"
    shown = evidence.launches[:most_launches]
    yield from (("launch", launch) for launch in shown)
    if len(shown) < len(evidence.launches):
        yield "launch", f"{len(evidence.launches) - len(shown)} more (-v lists them)"
    yield from (("note", note) for note in evidence.notes)
    for title, other in fix.alternatives:
        yield "also tried", f"{title}: {other.verdict}" + (f", {cycles}" if (cycles := cycles_of(other)) else "")
    if evidence.verdict is Verdict.UNVERIFIED and not fix.applied and not fix.unwritten:
        yield "help", "--unsafe-fixes applies it all the same"


def _with_grounds(proof: Proof) -> str:
    by_file = groupby(proof.lines, key=lambda line: line[0])
    places = [f"{path.name}:{','.join(_runs([number for _, number in lines]))}" for path, lines in by_file]
    return f"{proof.claim} (from {'; '.join(places)})" if places else proof.claim


def _runs(numbers: Sequence[int]) -> Iterator[str]:
    """Lines that follow each other, as `12-15`."""
    for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def cycles_of(evidence: Evidence) -> str:
    before, after = evidence.cycles_before, evidence.cycles_after
    if not before or after is None:
        return ""
    return f"{before:,} -> {after:,} ({(after - before) / before:+.1%})"


def total_text(operator: OperatorTotal) -> str:
    total, case = operator.total, f"{operator.case.chip}, {operator.case.name}"
    if isinstance(total, str):
        return f"could not be timed as a whole on {case}: {total}"
    return (
        f"{total.before:,} -> {total.after:,} modelled cycles ({total.before / total.after:.2f}x), "
        f"now {total.after / total.floor.cycles:.2f}x its floor from {total.floor.unit}; on {case}"
    )


def unified_diff(changes: Changes) -> bytes:
    """In the files' own encoding and line ends, for `patch -p0` or `git apply -p0`."""
    return b"".join(line for path, (before, after) in changes.items() for line in _diff_lines(path, before, after))


def write_diff(changes: Changes, out: LineWriter) -> None:
    for line in _readable_diff(changes):
        out.line((line, _DIFF_STYLES.get(line[:1], "")))


def as_markdown(fixes: Sequence[Fix], totals: Sequence[OperatorTotal] = ()) -> str:
    applied = sum(fix.applied for fix in fixes)
    lines = ["# kernlint fixes", "", f"{plural(applied, 'fix')} applied, {len(fixes) - applied} not applied."]
    if fixes:
        lines[-1] += " Cycles are modelled by kernlint's simulator, not measured on a device."
        lines += ["", "| Rule | Verdict | Applied | Findings |", "|---|---|---|---|"]
        counts = Counter((fix.diagnostic.rule, fix.status, "yes" if fix.applied else "no") for fix in fixes)
        lines += (f"| {' | '.join(row)} | {count} |" for row, count in sorted(counts.items()))
    lines += ["", "## Operators", ""] if totals else []
    lines += (f"- {_code(relative(each.operator))}: {markdown_text(total_text(each))}" for each in totals)
    for heading, is_applied in (("Applied", True), ("Not applied", False)):
        chosen = [fix for fix in fixes if fix.applied is is_applied]
        lines += ["", f"## {heading}"] if chosen else []
        for fix in chosen:
            lines += ["", *_markdown_section(fix)]
    return "\n".join(lines) + "\n"


def _markdown_section(fix: Fix) -> Iterator[str]:
    diagnostic = fix.diagnostic
    yield f"### {diagnostic.rule} at {_code(place(diagnostic.location))}"
    yield ""
    facts = [("finding", diagnostic.message), *([("rewrite", fix.title)] if fix.title else []), *evidence_lines(fix)]
    yield from (f"- **{label}:** {markdown_text(text)}" for label, text in facts)
    if fix.applied:
        diff = "\n".join(map(printable, _readable_diff(fix.changes)))
        fence = "`" * max(3, _longest_backticks(diff) + 1)
        yield from ("", f"{fence}diff", diff, fence)


def markdown_text(text: str) -> str:
    """One of our messages as Markdown: `code` stays code, and nothing else is markup."""
    parts = re.split(r"`([^`]+)`", printable(" ".join(text.splitlines())))
    return "".join(
        f"`{part}`" if index % 2 else _MARKDOWN_SYNTAX.sub(r"\\\g<0>", part) for index, part in enumerate(parts)
    )


def _code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _readable_diff(changes: Changes) -> Iterator[str]:
    for path, (before, after) in changes.items():
        yield from (as_text(line).rstrip("\r\n\t") for line in _diff_lines(path, before, after))


def _diff_lines(path: Path, before: bytes, after: bytes) -> Iterator[bytes]:
    name = _diff_name(relative(path))
    for line in difflib.diff_bytes(difflib.unified_diff, _LINE.findall(before), _LINE.findall(after), name, name):
        yield from (line,) if line.endswith(b"\n") else (line + b"\n", b"\\ No newline at end of file\n")


def _diff_name(name: str) -> bytes:
    """As git writes it: quoted if it holds a control character, and ended by a tab if it holds a space."""
    if printable(name) == name and not {"\t", '"', "\\"} & set(name):
        return os.fsencode(name) + b"\t" * (" " in name)
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], os.fsencode(name))
