"""Runs rules over one file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import Language, Model, analyze, language_of
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import declared_target
from kernlint.checks.registry import Group, Rule, rules_of

_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True)
class CheckedFile:
    model: Model | None
    """None for a file that holds no kernel code."""
    findings: list[Finding]
    rules: Sequence[Rule] = ()
    """The rules that ran to their end."""
    crashes: Sequence[tuple[Rule, Exception]] = ()


def model_of(path: Path, project: Project, options: Options) -> tuple[Language | None, Model | None]:
    """What rules are given. It traces nothing until one of them asks. Raises `SourceError`."""
    source = project.source(path)
    options = replace(options, target=declared_target(source) or options.target)
    language = language_of(path, options.target)
    return language, analyze(language, source, project, options) if language else None


def _without_repeats(rule: Rule, model: Model, project: Project, options: Options) -> Iterator[Finding]:
    """A fault in a shared helper is reported once, at the helper, unless it takes a caller to show it."""
    in_headers: dict[Path, set[int]] = {}
    for finding in rule.check(model):
        origin = finding.origin
        if origin is None or origin.path == model.source.path:
            yield finding
            continue
        if origin.path not in in_headers:
            header = model_of(origin.path, project, options)[1]
            spans = (each.span for each in rule.check(header)) if header else ()
            in_headers[origin.path] = {span.start for span in spans if span.path == origin.path}
        if origin.start not in in_headers[origin.path]:
            yield replace(finding, related=[(origin, "the call leads here"), *finding.related])


def _never_runs(finding: Finding, model: Model) -> bool:
    return hasattr(model, "is_switched_off") and bool(model.is_switched_off(finding.span))


def _with_room_on_the_stack(function: _F) -> _F:
    """CPython keeps frames in blocks of 16 KB, and maps or unmaps one each time that a recursion crosses an edge.

    Tracing does so thousands of times a file. A frame of 256 KB gets a block of twice that, and its callees the rest.
    """
    function.__code__ = function.__code__.replace(co_stacksize=1 << 15)
    return function


@_with_room_on_the_stack
def check_file(
    path: Path,
    project: Project,
    options: Options,
    enabled: Callable[[Rule], bool],
    *,
    survive_crashes: bool = False,
    summarise: bool = False,
) -> CheckedFile:
    """The findings in one file, in order of position and before suppression. Raises `SourceError`.

    `summarise` makes it faster, but neither the findings nor the model may then be handed to a fixer.
    """
    language, model = model_of(path, project, options)
    if language is None or model is None:
        return CheckedFile(None, [])
    if summarise and hasattr(model, "use_summaries"):
        model.use_summaries()
    target = model.target.name if model.target else None
    found: dict[tuple[int, str], Finding] = {}
    finished: list[Rule] = []
    crashes: list[tuple[Rule, Exception]] = []
    for rule in rules_of(language):
        if not enabled(rule) or (rule.targets and target not in rule.targets):
            continue
        try:
            findings = list(_without_repeats(rule, model, project, options))
        except Exception as error:
            if not survive_crashes or isinstance(error, SourceError | RecursionError | MemoryError):
                raise
            crashes.append((rule, error))
            continue
        finished.append(rule)
        # Of several findings at one place, one that rests on no guess is kept.
        for finding in sorted(findings, key=lambda finding: bool(finding.assumption)):
            # A header's findings come from linting that header, so they do not depend on which files are named.
            if finding.span.path == path and (key := (finding.span.start, rule.name)) not in found:
                is_pedantic = finding.is_pedantic or (rule.group is Group.PERF and _never_runs(finding, model))
                found[key] = replace(finding, rule=rule.name, is_pedantic=is_pedantic)
    return CheckedFile(model, [found[key] for key in sorted(found)], finished, crashes)
