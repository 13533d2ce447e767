"""`kernlint sim`: run a kernel, and report its faults, modelled cycles and bottleneck."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import CHIP_NAMES
from kernlint.config import add_config_arguments, options_from, project_for
from kernlint.errors import UsageError
from kernlint.launches.find import find_launches
from kernlint.launches.model import Launch, LaunchError, Origin
from kernlint.sim_report.chrome_trace import chrome_trace
from kernlint.sim_report.excerpts import Excerpts
from kernlint.sim_report.faults import fault_json, print_fault
from kernlint.sim_report.progress import progress_display
from kernlint.simulator.confine import DEFAULT_LIMITS
from kernlint.simulator.results import Run, Status
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings
from kernlint.simulator.timing import LaunchTiming
from kernlint.terminal import Printer, complain, plural, printable, relative, warn

_PROGRAM_FAILED = (Status.TIMEOUT, Status.CRASH, Status.MEMORY)
_COMPILER_LINES = 20
_HEADLINES = 20
_GIB = 1 << 30
_LARGEST_LIMIT = 1_000_000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernlint sim",
        usage="kernlint sim [OPTIONS] FILE [-- ARG...]",
        description="Compile and run an Ascend C kernel on this machine, and report its faults and modelled cycles. "
        "Exits 1 on a fault or a failing program, and 2 if it could not be run.",
    )
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help="a program, or a kernel with a configured launch or a unit test")
    add("--launch", metavar="NAME", help="run only the launch of this name")
    add("--trace", metavar="FILE", type=Path, help="write a Chrome trace, for Perfetto")
    add("--timeout", metavar="SECONDS", type=float, help=f"limit on each run (default: {DEFAULT_LIMITS.seconds:g})")
    add(
        "--memory",
        metavar="GIB",
        type=float,
        help=f"limit on its memory (default: {DEFAULT_LIMITS.memory_bytes / _GIB:g})",
    )
    add("--output-format", choices=("full", "json"), default="full")
    add("--color", choices=("auto", "always", "never"), default="auto")
    add_config_arguments(parser)
    return parser


def main(argv: Sequence[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    arguments = _parser().parse_args(argv[:split])
    _check(arguments)
    path = arguments.file.resolve()
    options, project = options_from(arguments, arguments.file), project_for(arguments.file)
    if options.target and options.target.family != "ascend":
        raise UsageError(f"`{options.target.name}` is not simulated; choose from {CHIP_NAMES}")
    launches = _choose_launches(path, project, options, arguments.launch, tuple(argv[split + 1 :]))

    as_json = arguments.output_format == "json"
    limits = replace(
        DEFAULT_LIMITS,
        seconds=arguments.timeout or DEFAULT_LIMITS.seconds,
        memory_bytes=round(arguments.memory * _GIB) if arguments.memory else DEFAULT_LIMITS.memory_bytes,
    )
    printer, excerpts, runs = Printer(sys.stdout, arguments.color), Excerpts(), []
    for launch in launches:
        with progress_display() as show:
            settings = RunSettings(timeline=arguments.trace is not None, limits=limits, on_progress=show)
            runs.append(run := run_launch(launch, project, options, settings))
        if len(launches) > 1 and not as_json:
            printer.line((f"== {launch.name} ==", "bold"))
        _relay_output(run, sys.stderr if as_json else sys.stdout)
        if not as_json:
            _print_run(printer, run, excerpts)
        _complain_of_failure(run, path)

    timings = [timing for run in runs for timing in run.timings]
    if as_json:
        faults = [fault_json(fault) for run in runs for fault in run.faults]
        print(json.dumps({"launches": [timing.summary for timing in timings], "faults": faults}, indent=2))
    if arguments.trace and timings:
        _write_trace(arguments.trace, timings, excerpts)
    return max(map(_exit_code, runs))


def _check(arguments: argparse.Namespace) -> None:
    if not arguments.file.is_file():
        raise UsageError(f"{arguments.file}: {'not a file' if arguments.file.exists() else 'no such file'}")
    for flag, limit in (("--timeout", arguments.timeout), ("--memory", arguments.memory)):
        if limit is not None and not 0 < limit <= _LARGEST_LIMIT:
            raise UsageError(f"{flag} must be a positive number, at most {_LARGEST_LIMIT:,}")
    trace = arguments.trace
    if trace and (trace.is_dir() or not trace.parent.is_dir()):
        raise UsageError(f"{trace}: cannot write the trace: {'it is a folder' if trace.is_dir() else 'no such folder'}")
    if trace and trace.exists() and trace.samefile(arguments.file):
        raise UsageError(f"{trace}: the trace would overwrite the kernel")


def _choose_launches(
    path: Path, project: Project, options: Options, name: str | None, program_arguments: tuple[str, ...]
) -> list[Launch]:
    """Those of the first origin that has any. Arguments ask for the file's own `main()`, if it has one."""
    try:
        launches = find_launches(path, project, options)
    except LaunchError as error:
        raise UsageError(str(error)) from None
    if not launches:
        raise UsageError(
            f"{relative(path)}: nothing launches this file: "
            "it has no `main()` and no kernel unit test, and no `[[launch]]` in the configuration names it"
        )
    if name is not None:
        chosen = [launch for launch in launches if launch.name == name]
        if not chosen:
            raise UsageError(f"no launch `{name}`; choose from {', '.join(launch.name for launch in launches)}")
    else:
        own = [launch for launch in launches if launch.origin is Origin.MAIN and program_arguments]
        chosen = own or [launch for launch in launches if launch.origin is launches[0].origin]
    return [replace(launch, args=program_arguments) for launch in chosen] if program_arguments else chosen


def _relay_output(run: Run, stdout: TextIO) -> None:
    errors = run.stderr.splitlines()
    if run.status is Status.BUILD_ERROR:
        errors = errors[:_COMPILER_LINES]
    elif run.status in (Status.UNKNOWN_API, Status.NOT_SIMULATED):
        errors = []
    for lines, stream in ((run.stdout.splitlines(), stdout), (errors, sys.stderr)):
        stream.writelines(printable(line) + "\n" for line in lines)
        stream.flush()


def _print_run(printer: Printer, run: Run, excerpts: Excerpts) -> None:
    from kernlint.sim_report.launch import print_headline, print_launch

    # A program may launch one kernel many times. The slowest launch of each gets the full report.
    slowest = {timing.kernel: timing for timing in sorted(run.timings, key=lambda timing: timing.cycles)}
    if len(slowest) < len(run.timings):
        printer.line()
        for timing in run.timings[:_HEADLINES]:
            print_headline(printer, timing)
        if len(run.timings) > _HEADLINES:
            printer.line((f"and {len(run.timings) - _HEADLINES:,} more; the JSON output has all", "dim"))
    for timing in run.timings:
        if slowest[timing.kernel] is timing:
            printer.line()
            print_launch(printer, timing, excerpts)
    if run.faults:
        printer.line()
        for fault in run.faults:
            print_fault(printer, fault, excerpts)
        printer.line((f"Found {plural(len(run.faults), 'fault')}.", "bold red"))
    printer.stream.flush()


def _complain_of_failure(run: Run, path: Path) -> None:
    if run.status is not Status.OK:
        complain(f"{relative(path)}: {run.reason}")
    elif run.exit_code:
        complain(f"{relative(path)}: the program exited with status {run.exit_code}")
    elif not run.kernels:
        warn(f"{relative(path)}: the program launched no kernel")


def _write_trace(path: Path, timings: Sequence[LaunchTiming], excerpts: Excerpts) -> None:
    try:
        path.write_text(json.dumps(chrome_trace(timings, excerpts), separators=(",", ":")), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path}: cannot write the trace: {error.strerror}") from None
    if any(core.spans_dropped for timing in timings for core in timing.cores):
        warn(f"{path}: the run is long, so the trace holds only the start of each core's work")


def _exit_code(run: Run) -> int:
    if run.status is Status.OK or run.status in _PROGRAM_FAILED:
        return int(not run.clean)
    return 2
