"""Runs rules over one file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import Model, analyze, language_of
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import declared_target
from kernlint.checks.registry import Rule, rules_of


@dataclass(frozen=True)
class CheckedFile:
    model: Model | None
    """None for a file that holds no kernel code."""
    findings: list[Finding]
    rules: Sequence[Rule] = ()
    """The rules that ran to their end."""
    crashes: Sequence[tuple[Rule, Exception]] = ()


def check_file(
    path: Path, project: Project, options: Options, enabled: Callable[[Rule], bool], *, survive_crashes: bool = False
) -> CheckedFile:
    """The findings in one file, in order of position and before suppression. Raises `SourceError`."""
    source = project.source(path)
    options = replace(options, target=declared_target(source) or options.target)
    language = language_of(path, options.target)
    model = analyze(language, source, project, options) if language else None
    if language is None or model is None:
        return CheckedFile(None, [])
    target = model.target.name if model.target else None
    found: dict[tuple[int, str], Finding] = {}
    finished: list[Rule] = []
    crashes: list[tuple[Rule, Exception]] = []
    for rule in rules_of(language):
        if not enabled(rule) or (rule.targets and target not in rule.targets):
            continue
        try:
            findings = list(rule.check(model))
        except Exception as error:
            if not survive_crashes or isinstance(error, SourceError | RecursionError | MemoryError):
                raise
            crashes.append((rule, error))
            continue
        finished.append(rule)
        # Of several findings at one place, one that rests on no guess is kept.
        for finding in sorted(findings, key=lambda finding: bool(finding.assumption)):
            # A header's findings come from linting that header, so they do not depend on which files are named.
            if finding.span.path == path:
                found.setdefault((finding.span.start, rule.name), replace(finding, rule=rule.name))
    return CheckedFile(model, [found[key] for key in sorted(found)], finished, crashes)
