"""Holds a change to the restrictions of the vendor's compiler, which no run on the host shows."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.dialect.host_code import is_host_function
from kernlint.analyzer.ascend.dialect.restrictions import violations
from kernlint.analyzer.ascend.dialect.violation import Violation
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import declared_target
from kernlint.simulator.results import Line
from kernlint.verifier.evidence import EarlyVerdict, Verdict
from kernlint.verifier.program.pair import VersionPair


def check_dialect(versions: VersionPair) -> None:
    """Raises `EarlyVerdict` if the rewritten code breaks a restriction that the original keeps."""
    for path in _affected(versions):
        found = _violations(versions, path, rewritten=True)
        known = {each.what for each in _violations(versions, path, rewritten=False)} if found else ()
        changed = [lines for _, lines in versions.maps[path].hunks] if path in versions.maps else []
        for violation in sorted(found, key=lambda each: not any(a <= each.span.line <= b for _, a, b in changed)):
            # A rewrite may copy what the original had: the user's toolkit evidently accepts that.
            if violation.what not in known:
                place = versions.place(Line(path, violation.span.line), rewritten=True)
                raise EarlyVerdict(Verdict.REFUTED, f"the vendor's compiler rejects {violation.what}, as at {place}")


def removed_violation(versions: VersionPair) -> str | None:
    """Says what the original breaks that the rewritten code breaks less often."""
    for path in _affected(versions):
        before = _violations(versions, path, rewritten=False)
        after = _violations(versions, path, rewritten=True) if before else []
        for what in dict.fromkeys(each.what for each in before):
            old, new = ({each.span for each in side if each.what == what} for side in (before, after))
            if len(new) < len(old):
                return f"the original has {what}, which the vendor's compiler rejects"
    return None


def _affected(versions: VersionPair) -> list[Path]:
    """The changed files, and those that may call a function which the change leaves without `__aicore__`."""
    change = versions.change
    paths = [path for path in change.contents if path.suffix in CPP_SUFFIXES]
    for path in paths.copy():
        if _host_functions(versions.rewritten, path) - _host_functions(change.before, path):
            paths += includers(change.before, path, change.options.include_paths)
    return list(dict.fromkeys(paths))


def _host_functions(project: Project, path: Path) -> set[str]:
    try:
        symbols = Symbols(project, path)
    except SourceError:
        return set()
    return {each.name for each in symbols.outline.functions if not each.has_error and is_host_function(each, symbols)}


def _violations(versions: VersionPair, path: Path, *, rewritten: bool) -> list[Violation]:
    change = versions.change
    project = versions.rewritten if rewritten else change.before
    try:
        source = project.source(path)
        target = declared_target(source) or change.options.target
        unit = analyze(source, project, replace(change.options, target=target))
        return violations(unit) if unit else []
    except SourceError:
        return []
