"""Path patterns, in the syntax of `.gitignore`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Glob:
    """A pattern from configuration or a flag. It matches a file, or a folder and everything in it."""

    base: Path
    pattern: str

    def matches(self, path: Path, *, is_folder: bool = False) -> bool:
        negated = self.pattern.startswith("!")
        base, pattern = self.base, self.pattern.removeprefix("!")
        if pattern.startswith(("./", "../", f"{base}/")):
            base, pattern = Path("/"), os.path.normpath(base / pattern)
        inside = f"{base}".rstrip("/") + "/"
        # Outside its folder, a pattern can still match by name.
        name = str(path).removeprefix(inside) if str(path).startswith(inside) else path.name
        regex = _compile(pattern)
        return negated != bool(regex and regex.search(name + "/" * is_folder))


class IgnoreFile:
    """The patterns of one `.gitignore`."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._prefix = folder.rstrip("/") + "/"
        compiled = ((_compile(line.removeprefix("!")), line.startswith("!")) for line in lines)
        self._patterns = [(regex, not negated) for regex, negated in compiled if regex][::-1]

    def ignores(self, path: str) -> bool | None:
        """None if no pattern speaks of `path`. A folder's path ends in a slash."""
        name = path.removeprefix(self._prefix)
        for regex, ignored in self._patterns:
            if regex.search(name):
                return ignored
        return None


@cache
def _compile(pattern: str) -> re.Pattern[str] | None:
    from pathspec import GitIgnoreSpec

    try:
        return next((parsed.regex for parsed in GitIgnoreSpec.from_lines([pattern]).patterns), None)
    except (ValueError, re.error):
        return None  # As in git, a malformed pattern matches nothing.
