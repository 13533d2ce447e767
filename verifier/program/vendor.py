"""Lets the user's own command, which runs the vendor's simulator or profiler, decide a gain."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Lock
from time import monotonic

from kernlint.analyzer.profile.discovery import read_profile
from kernlint.analyzer.profile.model import Profile, ProfileError
from kernlint.analyzer.project import Project
from kernlint.simulator.confine import scratch_folder
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict
from kernlint.verifier.gain import MINIMUM_GAIN
from kernlint.verifier.program.pair import VersionPair

_LIMIT_SECONDS = 3600
_NOT_COPIED = shutil.ignore_patterns(".git", ".kernlint_cache", "__pycache__")
# Two profiles taken at once would disturb each other.
_one_at_a_time = Lock()


def vendor_gain(versions: VersionPair, agreement: str, notes: Sequence[str]) -> Evidence:
    """The verdict on a rewrite that our own runs found right. Raises `EarlyVerdict`."""
    with _one_at_a_time:
        before = _profile(versions.change, versions.change.before, "the original")
        after = _profile(versions.change, versions.rewritten, "the rewritten code")
    (old, new), unit = _totals(before, after)
    share = 1 - new / old
    figures = f"the judge command's profile goes from {old:,.6g} to {new:,.6g} {unit} ({-share:+.1%})"
    if share < MINIMUM_GAIN:
        evidence = versions.evidence(Verdict.NO_GAIN, f"{agreement}, but {figures}")
    else:
        evidence = versions.evidence(Verdict.VERIFIED, f"{agreement}, and {figures}", notes=notes)
    return replace(evidence, cacheable=False)


def _totals(*profiles: Profile) -> tuple[list[float], str]:
    times = [[kernel.total_us for kernel in profile.kernels] for profile in profiles]
    cycles = [[kernel.cycles and kernel.cycles * kernel.launches for kernel in each.kernels] for each in profiles]
    for figures, unit in ((times, "us"), (cycles, "cycles")):
        if all(side and all(side) for side in figures):
            return [sum(filter(None, side)) for side in figures], unit
    raise _failed("left a profile with no duration in it")


def _profile(change: Change, project: Project, version: str) -> Profile:
    """Runs the command in a copy of the project, so that the user's files are never in a half-judged state."""
    with scratch_folder() as scratch:
        copy, output = scratch / "project" / project.root.name, scratch / "profile"
        output.mkdir()
        try:
            _copy_project(project, copy)
        except OSError as error:
            raise _failed(f"could not be given a copy of the project: {error}") from None
        edited = next(iter(change.contents))
        places = {
            "profile": output,
            "root": copy,
            "file": copy / edited.relative_to(project.root) if edited.is_relative_to(project.root) else edited,
        }
        command = list(change.options.judge_command)
        for name, path in places.items():
            command = [word.replace(f"{{{name}}}", str(path)) for word in command]
        environment = {**os.environ, **{f"KERNLINT_{name.upper()}": str(path) for name, path in places.items()}}
        log = scratch / "log"
        if status := _execute(command, copy, environment, log, change.cancelled):
            last = log.read_text(errors="replace").splitlines()[-3:]
            raise _failed(f"exited with status {status} on {version}", *last)
        try:
            return read_profile(output)
        except ProfileError as error:
            cause = str(error).replace(str(output), "{profile}")
            raise _failed(f"left no readable profile of {version}: {cause}") from None


def _copy_project(project: Project, copy: Path) -> None:
    def not_copied(folder: str, names: list[str]) -> set[str]:
        holds_the_copy = {name for name in names if copy.is_relative_to(Path(folder, name))}
        return _NOT_COPIED(folder, names) | holds_the_copy

    shutil.copytree(project.root, copy, symlinks=True, ignore=not_copied)
    for path, data in project.overlay.items():
        target = copy / path.relative_to(project.root) if path.is_relative_to(project.root) else path
        if not target.parent.resolve().is_relative_to(copy):
            raise OSError(f"{path} lies outside it")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # A link would lead back to the user's file.
        target.write_bytes(data)


def _execute(command: list[str], folder: Path, environment: dict[str, str], log: Path, cancelled: Event) -> int:
    """Not confined: the toolkit needs its environment, its licence and its devices."""
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise _failed(f"could not be started: `{command[0]}`: {error.strerror}") from None
    deadline = monotonic() + _LIMIT_SECONDS
    try:
        while not cancelled.is_set() and monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0.2)
        raise _failed("was cancelled" if cancelled.is_set() else f"ran for more than {_LIMIT_SECONDS} s")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _failed(what: str, *notes: str) -> EarlyVerdict:
    return EarlyVerdict(Verdict.UNVERIFIED, f"the judge command {what}", *notes, vetoes=True)
