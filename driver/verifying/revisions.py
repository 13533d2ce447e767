"""Files as a git revision has them."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from kernlint.errors import UsageError
from kernlint.terminal import relative


class Revision:
    """Its methods raise `UsageError`."""

    def __init__(self, name: str, folder: Path) -> None:
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top is None:
            raise UsageError(f"{relative(folder)}: --base needs a git repository")
        self._root = Path(os.fsdecode(top.removesuffix(b"\n"))).resolve()
        commit = _git(self._root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if commit is None:
            raise UsageError(f"--base: `{name}` is not a revision of {relative(self._root)}")
        self._commit = commit.decode().strip()

    def changed_files(self) -> set[Path]:
        """Those that the working tree has edited, added or removed."""
        tracked = _git(self._root, "diff", "--name-only", "--no-renames", "-z", self._commit, "--")
        untracked = _git(self._root, "ls-files", "--others", "--exclude-standard", "-z")
        if tracked is None or untracked is None:
            raise UsageError(f"{relative(self._root)}: git cannot list what has changed")
        return {self._root / os.fsdecode(name) for name in (tracked + untracked).split(b"\0") if name}

    def read(self, path: Path) -> bytes | None:
        """None if it has no such file."""
        return _git(self._root, "cat-file", "blob", f"{self._commit}:{path.relative_to(self._root).as_posix()}")


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise UsageError(f"--base needs git: {error.strerror}") from None
    return done.stdout if done.returncode == 0 else None
