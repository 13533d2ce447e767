"""Lints one file: rules, then suppressions. Whatever goes wrong stays with that file."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import Model, language_of, may_hold_kernels
from kernlint.analyzer.project import Project, read_start
from kernlint.analyzer.source import SourceError, Span
from kernlint.checks.registry import Group, Rule
from kernlint.checks.runner import check_file
from kernlint.linting.diagnostics import INTERNAL_ERROR, INVALID_SOURCE, Diagnostic, FileResult, Location
from kernlint.linting.discovery import Job, is_other_asc
from kernlint.linting.suppressions import Suppressions
from kernlint.settings.selection import UNCHECKED_CODE, UNUSED_SUPPRESSION

_MOST_BYTES_SEARCHED = 256 << 20


@dataclass
class Linted:
    """A file's diagnostics, with the live objects that fixers and the editor need."""

    model: Model | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    findings: dict[Diagnostic, Finding] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    """The rules that ran."""
    suppressed: dict[str, list[Span]] = field(default_factory=dict)
    """By rule."""

    def result(self) -> FileResult:
        if self.model is None:
            return FileResult(tuple(self.diagnostics))
        unparsed = tuple(map(Location.of, self.model.unparsed))
        return FileResult(tuple(self.diagnostics), unparsed, True, self.model.kernel_count)

    def release(self) -> None:
        """Frees the model's traces without the garbage collector. The findings, which point into them, go too."""
        self.findings.clear()
        if self.model is not None and hasattr(self.model, "release"):
            self.model.release()


def lint_file(job: Job, project: Project, *, summarise: bool = False) -> Linted:
    """`summarise` is for callers that only report: see `check_file`."""
    try:
        return _lint(job, project, summarise)
    except SourceError as error:
        location = Location.top_of(job.path)
        with suppress(SourceError):
            location = Location.of(Span(project.source(job.path), error.offset, error.offset))
        failure = Diagnostic(INVALID_SOURCE, "", str(error), location)
    except (RecursionError, MemoryError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else "too large for the memory available"
        failure = Diagnostic(INVALID_SOURCE, "", f"the code is {cause}", Location.top_of(job.path))
    except Exception as error:
        return Linted(diagnostics=[crash(job, "the analysis", error)])
    return Linted(diagnostics=[failure] * _may_hold_kernels(job, project))


def _may_hold_kernels(job: Job, project: Project) -> bool:
    """A file without any fails no run, whatever its syntax, size or encoding."""
    language = language_of(job.path, job.settings.options_for(job.path).target)
    try:
        data = project.overlay[job.path] if job.path in project.overlay else read_start(job.path, _MOST_BYTES_SEARCHED)
    except SourceError:
        return True
    return language is None or may_hold_kernels(language, data.replace(b"\0", b""))  # As in UTF-16.


def crash(job: Job, culprit: str, error: Exception) -> Diagnostic:
    message = f"{culprit} crashed: {describe_crash(error)}"
    advice = "this is a fault in kernlint; KERNLINT_DEBUG=1 shows where"
    return Diagnostic(INTERNAL_ERROR, "", message, Location.top_of(job.path), advice)


def describe_crash(error: Exception) -> str:
    if os.environ.get("KERNLINT_DEBUG"):
        import traceback

        traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"


def _lint(job: Job, project: Project, summarise: bool) -> Linted:
    path, settings = job.path, job.settings
    if is_other_asc(path, project.source(path).data):
        return Linted()
    checked = check_file(
        path,
        project,
        settings.options_for(path),
        lambda rule: settings.reports(rule.name, rule.group, path),
        survive_crashes=True,
        summarise=summarise,
    )
    if checked.model is None:
        return Linted()
    linted = Linted(checked.model, rules={rule.name: rule for rule in checked.rules})
    suppressions = Suppressions(checked.model)
    for finding in checked.findings:
        is_wanted = not finding.is_pedantic or settings.reports(finding.rule, Group.PEDANTIC, path)
        if suppressions.silence(finding):
            linted.suppressed.setdefault(finding.rule, []).append(finding.span)
        elif is_wanted:
            rule = linted.rules[finding.rule]
            group = Group.PEDANTIC if finding.is_pedantic else rule.group
            fixable = finding.subject is not None and has_fix(rule) and settings.may_fix(rule.name, group)
            linted.findings[Diagnostic.of(finding, group, fixable=fixable)] = finding
    linted.diagnostics += linted.findings
    if settings.reports(UNCHECKED_CODE, "", path):
        unchecked = (_unchecked(*pair) for pair in checked.model.unchecked if pair[0].path == path)
        linted.diagnostics += (
            Diagnostic.of(each, "", fixable=False) for each in unchecked if not suppressions.silence(each)
        )
    if settings.reports(UNUSED_SUPPRESSION, "", path):
        everything_ran = not any(layer.select is not None or layer.ignore for layer in settings.rules)
        ran = {*linted.rules, *[UNCHECKED_CODE] * settings.reports(UNCHECKED_CODE, "", path)}
        unused = suppressions.unused(lambda name: name in ran if name else everything_ran)
        linted.diagnostics += (Diagnostic.of(finding, "", fixable=False) for finding in unused)
    linted.diagnostics += (crash(job, f"`{rule.name}`", error) for rule, error in checked.crashes)
    linted.diagnostics.sort(key=lambda diagnostic: (diagnostic.location.start, diagnostic.rule))
    return linted


def _unchecked(span: Span, reason: str) -> Finding:
    first_line = Span(span.source, span.start, min(span.end, span.source.line_span(span.line).end))
    return Finding(first_line, f"this code was not fully checked: {reason}", rule=UNCHECKED_CODE)


def has_fix(rule: Rule) -> bool:
    """Whether the rule's page describes a fix. Loading the fixers to find out would slow down every plain run."""
    return "\n## Fix\n" in rule.page
