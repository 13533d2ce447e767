"""`kernlint profile`: diagnose a profile, or compare two."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from kernlint.analyzer.profile.discovery import read_profile
from kernlint.analyzer.profile.model import Profile, ProfileError
from kernlint.analyzer.targets import CHIPS, TARGETS
from kernlint.checks.profile.calls import diagnose_profile
from kernlint.checks.profile.comparison import SpeedChange, compare
from kernlint.checks.profile.diagnosis import Diagnosis
from kernlint.reports.profile.changes import change_json, change_lines
from kernlint.reports.profile.kernels import kernel_json, kernel_lines

DEFAULT_TOP = 20


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernlint profile",
        description="Diagnose a profile, or compare two. Exits 1 on a regression, and 2 if a profile cannot be used.",
    )
    parser.add_argument("path", metavar="PATH", type=Path, help="a profiler's output folder, or one file from it")
    parser.add_argument("after", metavar="AFTER", type=Path, nargs="?", help="a later profile to compare it with")
    parser.add_argument(
        "--target",
        choices=[chip.name for chip in CHIPS],
        help="the chip that was profiled, which the CSV files do not name (default: advice that suits any)",
    )
    parser.add_argument("--output-format", choices=("full", "json"), default="full")
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto")
    parser.add_argument(
        "--top",
        metavar="N",
        type=int,
        default=DEFAULT_TOP,
        help=f"describe only the N kernels with the most time; 0 for all (default: {DEFAULT_TOP}; JSON has all)",
    )
    return parser


def main(argv: Sequence[str]) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if arguments.top < 0:
        parser.error("--top cannot be negative")
    try:
        profiles = [read_profile(path) for path in (arguments.path, arguments.after) if path]
    except ProfileError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if arguments.target:
        chip = TARGETS[arguments.target]
        profiles = [replace(each, kernels=[replace(kernel, chip=chip) for kernel in each.kernels]) for each in profiles]
    problems = [problem for profile in profiles for problem in profile.problems]
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    status = _diagnose(profiles[0], arguments) if len(profiles) == 1 else _compare(profiles[0], profiles[1], arguments)
    return 2 if problems else status


def _diagnose(profile: Profile, arguments: argparse.Namespace) -> int:
    diagnoses = diagnose_profile(profile)
    _write(arguments, _profile_lines(diagnoses, arguments.top), map(kernel_json, diagnoses))
    return 0


def _compare(before: Profile, after: Profile, arguments: argparse.Namespace) -> int:
    changes = compare(before, after)
    _write(arguments, change_lines(changes), map(change_json, changes))
    if all(change.ratio is None for change in changes):
        print("error: no kernel has a usable time in both profiles", file=sys.stderr)
        return 2
    return int(any(change.outcome is SpeedChange.REGRESSION for change in changes))


def _profile_lines(diagnoses: Sequence[Diagnosis], top: int) -> Iterator[Text]:
    shown = diagnoses[: top or None]
    for index, diagnosis in enumerate(shown):
        if index:
            yield Text()
        yield from kernel_lines(diagnosis)
    if len(shown) < len(diagnoses):
        yield Text(f"\n{len(diagnoses) - len(shown):,} more with less time; `--top 0` shows them all", "dim")


def _write(arguments: argparse.Namespace, lines: Iterable[Text], kernels: Iterable[dict[str, Any]]) -> None:
    if arguments.output_format == "json":
        print(json.dumps({"kernels": list(kernels)}, indent=2))
        return
    console = Console(force_terminal={"always": True, "never": False}.get(arguments.color), highlight=False)
    for line in lines:
        console.print(line, soft_wrap=True)
