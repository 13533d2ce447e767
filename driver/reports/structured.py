"""The formats for programs: JSON, GitHub annotations, GitLab code quality and JUnit."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kernlint.analyzer.source import Position
from kernlint.linting.diagnostics import Diagnostic, Location
from kernlint.reports.text import place, statistics
from kernlint.terminal import printable, relative

_GITLAB_SEVERITIES = {"error": "major", "warning": "minor", "info": "info"}


def as_json(diagnostics: Sequence[Diagnostic]) -> str:
    return dump([_json_entry(diagnostic) for diagnostic in diagnostics])


def statistics_as_json(diagnostics: Sequence[Diagnostic]) -> str:
    return dump(
        [
            {
                "code": rule,
                "name": rule,
                "variant": variant or None,
                "count": count,
                "fixable": fixable == count,
                "fixable_count": fixable,
            }
            for rule, variant, count, fixable in statistics(diagnostics)
        ]
    )


def as_github(diagnostics: Sequence[Diagnostic]) -> str:
    lines = []
    for diagnostic in diagnostics:
        location = diagnostic.location
        start, end = location.start, location.end
        fields: dict[str, object] = {"title": f"kernlint ({diagnostic.rule})", "file": relative(location.filename)}
        if start.line == end.line:
            fields |= {"line": start.line, "col": start.column, "endLine": end.line, "endColumn": end.column}
        else:  # GitHub rejects columns on an annotation of several lines.
            fields |= {"line": start.line, "endLine": end.line}
        properties = ",".join(f"{key}={_github_property(str(value))}" for key, value in fields.items())
        text = f"{printable(place(location))}: {diagnostic.rule} {full_text(diagnostic)}"
        command = "notice" if diagnostic.severity == "info" else "error"
        lines.append(f"::{command} {properties}::{_github_data(text)}\n")
    return "".join(lines)


def as_gitlab(diagnostics: Sequence[Diagnostic]) -> str:
    return dump(
        [
            {
                "check_name": diagnostic.rule,
                "description": f"{diagnostic.rule}: {diagnostic.message}",
                "severity": _GITLAB_SEVERITIES[diagnostic.severity],
                "fingerprint": fingerprint,
                "location": {
                    "path": repository_path(diagnostic.location.filename),
                    "positions": {
                        "begin": diagnostic.location.start._asdict(),
                        "end": diagnostic.location.end._asdict(),
                    },
                },
            }
            for diagnostic, fingerprint in zip(diagnostics, fingerprints(diagnostics), strict=True)
        ]
    )


def as_junit(diagnostics: Sequence[Diagnostic]) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    def counts(failures: int) -> dict[str, str]:
        return {"tests": str(max(1, failures)), "failures": str(failures), "errors": "0"}

    by_file: dict[str, list[Diagnostic]] = {}
    for diagnostic in diagnostics:
        by_file.setdefault(printable(relative(diagnostic.location.filename)), []).append(diagnostic)
    suites = Element("testsuites", counts(len(diagnostics)), name="kernlint")
    for name, found in by_file.items():
        suite = SubElement(suites, "testsuite", counts(len(found)), name=name, package="kernlint")
        for diagnostic in found:
            line, column = map(str, diagnostic.location.start)
            case = SubElement(suite, "testcase", name=diagnostic.rule, classname=name, line=line, column=column)
            failure = SubElement(case, "failure", message=printable(diagnostic.message))
            failure.text = f"line {line}, col {column}, {full_text(diagnostic)}"
    if not diagnostics:  # Some consumers treat a report without any test as a failure.
        SubElement(SubElement(suites, "testsuite", counts(0), name="kernlint"), "testcase", name="no findings")
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="us-ascii").decode()}\n'


def dump(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def full_text(diagnostic: Diagnostic) -> str:
    lines = [diagnostic.message, *(f"profile: {note}" for note in diagnostic.notes)]
    return "\n".join(map(printable, [*lines, f"help: {diagnostic.help}"] if diagnostic.help else lines))


def fingerprints(diagnostics: Sequence[Diagnostic]) -> list[str]:
    """An identifier for each diagnostic, unique in the run and stable when lines move."""
    seen: Counter[tuple[str, str, str]] = Counter()
    found = []
    for diagnostic in diagnostics:
        key = (repository_path(diagnostic.location.filename), diagnostic.rule, diagnostic.code)
        seen[key] += 1
        found.append(hashlib.sha256(ascii((key, seen[key])).encode()).hexdigest()[:32])
    return found


@cache
def repository_path(filename: str) -> str:
    """From the top of the file's repository, with links resolved, which is how code hosts name it."""
    path = Path(os.path.realpath(filename))
    top = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)
    here = Path.cwd()
    # In a submodule, the name that counts is the one in the repository that is being checked.
    outer = next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), here)
    base = outer if path.is_relative_to(outer) and (top is None or (outer / ".git").exists()) else top
    return path.relative_to(base).as_posix() if base else path.as_posix()


def _json_entry(diagnostic: Diagnostic) -> dict[str, Any]:
    # A rewrite has edits only once `--fix` or `--diff` has verified it.
    fix = {"applicability": "safe", "message": diagnostic.help, "edits": []} if diagnostic.fixable else None
    return {
        "code": diagnostic.rule,
        "name": diagnostic.rule,
        "group": diagnostic.group or None,
        "variant": diagnostic.variant or None,
        "message": diagnostic.message,
        "severity": diagnostic.severity,
        **_json_location(diagnostic.location),
        "url": None,
        "fix": fix,
        "help": diagnostic.help or None,
        "related": [{"message": label, **_json_location(location)} for location, label in diagnostic.related],
        "notes": diagnostic.notes,
    }


def _json_location(location: Location) -> dict[str, Any]:
    def point(position: Position) -> dict[str, int]:
        return {"row": position.line, "column": position.column}

    return {"filename": location.filename, "location": point(location.start), "end_location": point(location.end)}


def _github_data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _github_property(text: str) -> str:
    return _github_data(text).replace(":", "%3A").replace(",", "%2C")


FORMATS = {"json": as_json, "github": as_github, "gitlab": as_gitlab, "junit": as_junit}
