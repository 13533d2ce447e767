"""The flags that name a file to write."""

import os
from pathlib import Path

from kernlint.analyzer.languages import BUILD_FILES, CPP_SUFFIXES
from kernlint.errors import UsageError
from kernlint.settings.config import CONFIG_NAMES

_SOURCES = (*CPP_SUFFIXES, ".py", ".c", ".s", ".S", ".asm", *BUILD_FILES, *CONFIG_NAMES)


def refuse_to_overwrite_source(flag: str, path: Path | None) -> None:
    """Such a flag swallows the first file of `kernlint -o *.cpp`."""
    if path and os.path.isfile(path) and any(name.endswith(_SOURCES) for name in (path.name, os.path.realpath(path))):  # noqa: PTH113
        raise UsageError(f"{path}: {flag} would overwrite this source file; name another file to write to")
