"""Writes accepted fixes. Every file is at all times wholly old or wholly new."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.dependencies import SEARCH
from kernlint.atomic_files import stage
from kernlint.fixing.outcomes import Fix, net_changes
from kernlint.linting.workspace import Workspace
from kernlint.terminal import relative


def write_fixes(fixes: Sequence[Fix], workspace: Workspace) -> list[Fix]:
    """`fixes`, with those that could not be written marked as such.

    All new contents reach the disk beside their files before the first file is replaced. A file that cannot be
    written, or that someone has edited, takes with it every fix that was verified on top of it.
    """
    changes = net_changes(fixes)
    problems: dict[Path, str] = {}
    drafts: dict[Path, Path] = {}
    try:
        for path, (_, after) in changes.items():
            try:
                drafts[path] = stage(path, after)
            except OSError as error:
                problems[path] = f"cannot write {relative(path)}: {error.strerror}"
        with _signals_held():
            problems = edited_meanwhile(fixes, workspace) | problems
            _spread(problems, fixes)
            for path, draft in drafts.items():
                try:
                    if path not in problems:
                        draft.replace(os.path.realpath(path))
                except OSError as error:
                    problems[path] = f"cannot write {relative(path)}: {error.strerror}"
                    _spread(problems, fixes)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return [_marked(fix, problems) for fix in fixes]


def edited_meanwhile(fixes: Sequence[Fix], workspace: Workspace) -> dict[Path, str]:
    """The files that are no longer as the fixes were verified with, each with a message."""
    changes = net_changes(fixes)
    as_read = Workspace(overlay={path: before for path, (before, _) in changes.items()})
    disk = Workspace()
    problems = {}
    relied_on = {path for fix in fixes if fix.applied for path in fix.relies_on}
    # A new file beside a kernel, such as a log, is no edit.
    for path in (path for path in relied_on if SEARCH not in path.parts and not os.path.isdir(path)):  # noqa: PTH112
        if (as_read if path in changes else workspace).state(str(path)) != disk.state(str(path)):
            problems[path] = f"{relative(path)} was edited while the fix was being verified"
    names: dict[str, Path] = {}
    for path in changes:
        if (first := names.setdefault(os.path.realpath(path), path)) != path:
            problems[path] = f"{relative(path)} is the same file as {relative(first)}, which was rewritten too"
    return problems


def _spread(problems: dict[Path, str], fixes: Sequence[Fix]) -> None:
    """Extends `problems` to the files of every fix that relies on a file with a problem."""
    count = 0
    while count < len(problems):
        count = len(problems)
        for fix in fixes:
            if fix.applied and (causes := fix.relies_on & problems.keys()):
                for path in fix.changes:
                    problems.setdefault(path, problems[min(causes)])


def _marked(fix: Fix, problems: dict[Path, str]) -> Fix:
    problem = next((problems[path] for path in fix.changes if path in problems), None)
    return replace(fix, applied=False, refusal=problem) if fix.applied and problem else fix


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C waits, so that a fix that spans several files lands in all of them."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
