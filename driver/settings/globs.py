"""Path patterns, in the syntax of `.gitignore`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path


@dataclass(frozen=True)
class Glob:
    """A pattern from configuration or a flag. It matches a file, or a folder and everything in it."""

    base: Path
    pattern: str

    def matches(self, path: Path | str, *, is_folder: bool = False) -> bool:
        prefix, regex = self._compiled
        name = str(path)
        # Outside its folder, a pattern can still match by name.
        name = name.removeprefix(prefix) if name.startswith(prefix) else name.rpartition("/")[2]
        return self.pattern.startswith("!") != bool(regex and regex.search(name + "/" * is_folder))

    @cached_property
    def _compiled(self) -> tuple[str, re.Pattern[str] | None]:
        base, pattern = self.base, self.pattern.removeprefix("!")
        if pattern.startswith(f"{base}/"):
            pattern = pattern.removeprefix(str(base))
        elif pattern.startswith(("./", "../")):  # Not in the syntax of git, but what people write.
            pattern = "/" + os.path.normpath(pattern)
            while pattern.startswith("/../"):
                base, pattern = base.parent, pattern.removeprefix("/..")
        return str(base).rstrip("/") + "/", _compile(pattern)


class IgnoreFile:
    """The patterns of one `.gitignore`, for a walk that does not enter ignored folders."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._prefix = folder.rstrip("/") + "/"
        parsed = [(line, regex) for line in lines if (regex := _compile(line.removeprefix("!")))]
        self._patterns = [(regex, not line.startswith("!"), "/" in line.rstrip("/ ")) for line, regex in parsed][::-1]
        # Nearly every path matches nothing, which two searches can tell.
        self._any_name = _union(regex for regex, _, by_path in self._patterns if not by_path)
        self._any_path = _union(regex for regex, _, by_path in self._patterns if by_path)

    def ignores(self, path: str, name: str) -> bool | None:
        """None if no pattern matches the entry. A folder's path and name end in a slash."""
        path = path.removeprefix(self._prefix)
        if not self._any_name.match(name) and not self._any_path.search(path):
            return None
        matching = (ignored for regex, ignored, by_path in self._patterns if regex.search(path if by_path else name))
        return next(matching, None)


def _union(regexes: Iterable[re.Pattern[str]]) -> re.Pattern[str]:
    unnamed = (re.sub(r"\(\?P<\w+>", "(?:", regex.pattern) for regex in regexes)
    return re.compile("|".join(f"(?:{pattern})" for pattern in unnamed) or "^(?!)")


@cache
def _compile(pattern: str) -> re.Pattern[str] | None:
    from pathspec import GitIgnoreSpec

    try:
        return next((parsed.regex for parsed in GitIgnoreSpec.from_lines([pattern]).patterns), None)
    except (ValueError, re.error):
        return None  # As in git, a malformed pattern matches nothing.
