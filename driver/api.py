"""The Python API. `kernlint` itself exports these names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernlint.fixing.outcomes import Fix, FixRequest, net_changes
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import discover, job_for
from kernlint.linting.workspace import Workspace
from kernlint.run import LintRun
from kernlint.settings.config import Configuration


@dataclass(frozen=True)
class FixResult:
    fixes: list[Fix]
    """What became of each fixable finding: those that were applied, then the others."""
    contents: dict[Path, bytes]
    """The new bytes of each file that changed."""
    remaining: list[Diagnostic]


def lint(
    *paths: str | Path,
    source: str | bytes | None = None,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    target: str | None = None,
    config: str | Path | None = None,
    isolated: bool = False,
) -> list[Diagnostic]:
    """The findings in files and folders, or in `source` standing in for the one file named. Runs nothing."""
    return _run(paths, source, config, isolated, select=select, ignore=ignore, target=target).diagnostics()


def fix(
    *paths: str | Path,
    source: str | bytes | None = None,
    write: bool = False,
    unsafe: bool = False,
    verify: bool = True,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    target: str | None = None,
    config: str | Path | None = None,
    isolated: bool = False,
) -> FixResult:
    """Rewrite and verify, which compiles and runs the kernels. Files are changed only if `write` is set."""
    if write and source is not None:
        raise ValueError("`write` would replace the file with text that did not come from it")
    run = _run(paths, source, config, isolated, select=select, ignore=ignore, target=target)
    fixes = run.fix(FixRequest(unsafe, verify, own_file_only=source is not None))
    if write:
        fixes = run.write(fixes)
    return FixResult(fixes, {path: after for path, (_, after) in net_changes(fixes).items()}, run.diagnostics())


def _run(
    paths: Sequence[str | Path], source: str | bytes | None, config: str | Path | None, isolated: bool, **flags: Any
) -> LintRun:
    table = {key: value if isinstance(value, str) else list(value) for key, value in flags.items() if value is not None}
    configuration = Configuration([config] if config else (), isolated=isolated, flags=table)
    if source is None:
        return LintRun(discover(paths or ["."], configuration), Workspace())
    if len(paths) != 1:
        raise ValueError("`source` stands in for exactly one path")
    job = job_for(paths[0], configuration)
    return LintRun([job], Workspace(overlay={job.path: source.encode() if isinstance(source, str) else source}))
