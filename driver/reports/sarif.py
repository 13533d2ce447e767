"""SARIF 2.1.0, with everything that GitHub code scanning requires."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from kernlint.checks.registry import all_rules
from kernlint.linting.diagnostics import INTERNAL_ERROR, INVALID_SOURCE, Diagnostic, Location
from kernlint.reports.structured import dump, fingerprints, full_text, repository_path
from kernlint.settings.selection import NOTICES
from kernlint.terminal import printable
from kernlint.version import version

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_LONGEST_DESCRIPTION = 1024
_NOT_RULES = {
    INVALID_SOURCE: "A file could not be read or parsed, so it was not checked.",
    INTERNAL_ERROR: "kernlint crashed on a file, so it was not fully checked.",
    **NOTICES,
}


def as_sarif(diagnostics: Sequence[Diagnostic]) -> str:
    examples = {diagnostic.rule: diagnostic for diagnostic in diagnostics}
    names = sorted(examples)
    results = [
        {
            "ruleId": diagnostic.rule,
            "ruleIndex": names.index(diagnostic.rule),
            "level": _LEVELS[diagnostic.severity],
            "message": _message(full_text(diagnostic)),
            "locations": [_location(diagnostic.location)],
            "relatedLocations": [
                {"id": index, "message": _message(printable(label)), **_location(location)}
                for index, (location, label) in enumerate(diagnostic.related)
            ],
            # GitHub's uploader computes `primaryLocationLineHash`, and warns of any other value.
            "partialFingerprints": {"kernlint/v1": fingerprint},
        }
        for diagnostic, fingerprint in zip(diagnostics, fingerprints(diagnostics), strict=True)
    ]
    driver = {"name": "kernlint", "version": version(), "rules": [_rule(examples[name]) for name in names]}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return dump({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _rule(example: Diagnostic) -> dict[str, Any]:
    page = _NOT_RULES.get(example.rule) or all_rules()[example.rule].page
    summary = page.partition("\n")[0]
    why = " ".join(page.partition("## Why it matters")[2].partition("\n## ")[0].split())
    return {
        "id": example.rule,
        "shortDescription": {"text": summary[:_LONGEST_DESCRIPTION]},
        "fullDescription": {"text": (why or summary)[:_LONGEST_DESCRIPTION]},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": _LEVELS[example._replace(assumption="").severity]},
        "properties": {"tags": [example.group] if example.group else []},
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` as a link, which `table[i](x)` in a message is not."""
    return {"text": text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text}


def _location(location: Location) -> dict[str, Any]:
    path = repository_path(location.filename)
    uri = ("file://" if path.startswith("/") else "") + quote(os.fsencode(path))
    start, end = location.start, location.end
    region = {"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
