"""Known findings that a run should not report. An entry holds no line number, so it survives moved lines."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from kernlint.analyzer.project import read_whole
from kernlint.analyzer.source import SourceError
from kernlint.errors import UsageError
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job
from kernlint.settings.model import absolute
from kernlint.terminal import relative

VERSION = 1

_MOST_BYTES = 64 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")

_Known = Counter[tuple[str, str]]
"""How often each rule reports each line of code, in one file."""


class Baseline:
    def __init__(self, file: Path, *, must_exist: bool = True) -> None:
        """Raises `UsageError`."""
        self.file = file
        self._known: dict[Path, _Known] = {}
        if must_exist or file.exists():
            self._load()

    def new_findings(self, path: Path, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
        allowance = self._known.get(path, Counter()).copy()
        new = []
        for diagnostic in diagnostics:
            key = _entry_for(diagnostic, allowance)
            allowance[key] -= 1
            if allowance[key] < 0:
                new.append(diagnostic)
        return new

    def stale(self, linted: Sequence[tuple[Job, Sequence[Diagnostic]]]) -> Iterator[tuple[Path, str, str]]:
        """The entries that match nothing although their rule looked, and those of files that are gone."""
        for job, diagnostics in linted:
            if job.path in self._known and not any(diagnostic.is_failure for diagnostic in diagnostics):
                known = self._known[job.path]
                for rule, code in known - Counter(_entry_for(diagnostic, known) for diagnostic in diagnostics):
                    if _was_checked(job, rule):
                        yield job.path, rule, code
        for path, known in self._known.items():
            if not os.path.lexists(path):
                yield from ((path, rule, code) for rule, code in known)

    def record(self, linted: Sequence[tuple[Job, Sequence[Diagnostic]]]) -> int:
        """Write the file, and return its number of findings. What this run did not check is kept."""
        from kernlint.atomic_files import write_file

        for job, diagnostics in linted:
            failed = any(diagnostic.is_failure for diagnostic in diagnostics)
            known = self._known.get(job.path, Counter())
            kept = Counter({key: count for key, count in known.items() if failed or not _was_checked(job, key[0])})
            self._known[job.path] = kept | _count(diagnostics)
        entries = [
            {"path": os.path.relpath(path, self.file.parent), "rule": rule, "code": code, "count": count}
            for path, known in sorted(self._known.items())
            if known and os.path.lexists(path)
            for (rule, code), count in sorted(known.items())
        ]
        text = json.dumps({"version": VERSION, "findings": entries}, indent=2, ensure_ascii=False) + "\n"
        write_file(self.file, text.encode(errors="backslashreplace"))
        return sum(known.total() for path, known in self._known.items() if os.path.lexists(path))

    def _load(self) -> None:
        name = relative(self.file)
        try:
            document = json.loads(read_whole(self.file, _MOST_BYTES))
            if document["version"] != VERSION:
                raise UsageError(f"{name}: baseline version {document['version']!r} is not supported, only {VERSION}")
            for entry in document["findings"]:
                known = self._known.setdefault(absolute(entry["path"], self.file.parent), Counter())
                known[str(entry["rule"]), " ".join(entry["code"].split())] += int(entry["count"])
        except SourceError as error:
            raise UsageError(f"{name}: cannot read the baseline: {error}; --write-baseline makes one") from None
        except json.JSONDecodeError as error:
            raise UsageError(f"{name}: the baseline is not valid JSON: {error}") from None
        except KeyError as error:
            raise UsageError(f"{name}: not a kernlint baseline: {error} is missing") from None
        except (AttributeError, TypeError, ValueError, OverflowError, RecursionError):
            raise UsageError(f"{name}: not a kernlint baseline") from None


class Baselines:
    """The baseline of each file, which its settings name."""

    def __init__(self) -> None:
        self.loaded: dict[Path, Baseline] = {}

    def new_findings(self, job: Job, diagnostics: Sequence[Diagnostic]) -> Sequence[Diagnostic]:
        file = job.settings.baseline
        if file is None:
            return diagnostics
        if file not in self.loaded:
            self.loaded[file] = Baseline(file)
        return self.loaded[file].new_findings(job.path, diagnostics) if diagnostics else diagnostics


def _entry_for(diagnostic: Diagnostic, known: _Known) -> tuple[str, str]:
    """A baseline may hold a line that is not UTF-8 in its real characters. Its ASCII start then identifies it."""
    own = diagnostic.rule, diagnostic.code
    if own in known or not _UNDECODED.search(diagnostic.code):
        return own
    start = "".join(takewhile(str.isascii, diagnostic.code))
    alike = (key for key in known if key[0] == diagnostic.rule and key[1].startswith(start) and not key[1].isascii())
    return max(alike, key=known.__getitem__, default=own)


def _count(diagnostics: Sequence[Diagnostic]) -> _Known:
    """A file that could not be checked is never accepted as known."""
    return Counter((diagnostic.rule, diagnostic.code) for diagnostic in diagnostics if not diagnostic.is_failure)


def _was_checked(job: Job, name: str) -> bool:
    from kernlint.checks.registry import all_rules

    rule = all_rules().get(name)
    return job.settings.reports(name, rule.group if rule else "", job.path)
