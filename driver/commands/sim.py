"""`kernlint sim`: run a kernel, and report its faults, modelled cycles and bottleneck."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import CHIP_NAMES
from kernlint.atomic_files import write_file
from kernlint.errors import UsageError
from kernlint.launches.operators import Operator
from kernlint.reports.sim.chrome_trace import chrome_trace
from kernlint.reports.sim.excerpts import Excerpts
from kernlint.reports.sim.faults import fault_json
from kernlint.settings.case_flags import add_case_arguments
from kernlint.settings.config import add_config_arguments, options_from, project_for
from kernlint.settings.output_flags import refuse_to_overwrite_source
from kernlint.simulating.session import Session
from kernlint.simulating.subjects import simulate
from kernlint.simulator.confine import DEFAULT_LIMITS
from kernlint.simulator.settings import RunSettings
from kernlint.simulator.timing import LaunchTiming
from kernlint.simulator.timing.summary import summarise
from kernlint.terminal import LineWriter, plural, relative, warn

_GIB = 1 << 30
_LARGEST_LIMIT = 1_000_000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernlint sim",
        usage="kernlint sim [OPTIONS] PATH [-- ARG...]",
        description="Compile and run an Ascend C kernel on this machine, and report its faults and modelled cycles. "
        "A Triton file is run through its launchers, for faults only. "
        "Exits 1 on a fault or a failing program, and 2 if it could not be run.",
    )
    add = parser.add_argument
    add("path", metavar="PATH", type=Path, help="an operator, a folder of them, a program, a kernel or a Triton file")
    add("--sweep", action="store_true", help="run an operator or a Triton launcher on many shapes and types")
    add("--launch", metavar="NAME", help="run only the launch, or the Triton launcher, of this name")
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
    add_case_arguments(parser)
    add_config_arguments(parser)
    return parser


def main(argv: Sequence[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    arguments = _parser().parse_args(argv[:split])
    _check(arguments)
    as_json = arguments.output_format == "json"
    limits = replace(
        DEFAULT_LIMITS,
        seconds=arguments.timeout or DEFAULT_LIMITS.seconds,
        memory_bytes=round(arguments.memory * _GIB) if arguments.memory else DEFAULT_LIMITS.memory_bytes,
    )
    session = Session(
        RunSettings(timeline=arguments.trace is not None, limits=limits),
        LineWriter(io.StringIO() if as_json else sys.stdout, arguments.color),
        as_json,
        arguments.launch,
        tuple(argv[split + 1 :]),
        arguments.sweep,
    )
    path = arguments.path.resolve()
    operators = Operator.under(path) if path.is_dir() else []
    if len(operators) > 1:
        _simulate_each(session, operators, arguments)
    else:
        path = operators[0].path if operators else path
        simulate(session, path, project_for(path), _options(arguments, path))
    if as_json:
        faults = [fault_json(*each) for each in session.faults]
        launches = [*map(summarise, session.timings), *session.other_launches]
        print(json.dumps({"launches": launches, "faults": faults}, indent=2))
    if arguments.trace and session.timings:
        _write_trace(arguments.trace, session.timings, session.excerpts)
    return session.exit_code


def _options(arguments: argparse.Namespace, path: Path) -> Options:
    options = options_from(arguments, path)
    if options.target and options.target.family != "ascend" and path.suffix != ".py":
        raise UsageError(f"`{options.target.name}` is not simulated; choose from {CHIP_NAMES}")
    return options


def _simulate_each(session: Session, operators: Sequence[Operator], arguments: argparse.Namespace) -> None:
    """One operator's trouble does not stop the others."""
    session.is_brief = True
    exit_codes = []
    for operator in operators:
        folder, session.exit_code = operator.path, 0
        session.printer.line((f"== {relative(folder)} ==", "bold"))
        try:
            simulate(session, folder, project_for(folder), _options(arguments, folder))
        except UsageError as error:
            session.fail(2, str(error))
        session.printer.line()
        exit_codes.append(session.exit_code)
    clean, faulty, not_run = map(exit_codes.count, range(3))
    summary = f"{plural(len(operators), 'operator')}: {clean} without a fault, {faulty} with one, {not_run} not run."
    session.printer.line((summary, "bold"))
    session.exit_code = max(exit_codes)


def _check(arguments: argparse.Namespace) -> None:
    path = arguments.path
    if not path.is_file() and not path.is_dir():
        raise UsageError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    for flag, limit in (("--timeout", arguments.timeout), ("--memory", arguments.memory)):
        if limit is not None and not 0 < limit <= _LARGEST_LIMIT:
            raise UsageError(f"{flag} must be a positive number, at most {_LARGEST_LIMIT:,}")
    trace = arguments.trace
    if trace and (trace.is_dir() or not trace.parent.is_dir()):
        raise UsageError(f"{trace}: cannot write the trace: {'it is a folder' if trace.is_dir() else 'no such folder'}")
    refuse_to_overwrite_source("--trace", trace)


def _write_trace(path: Path, timings: Sequence[LaunchTiming], excerpts: Excerpts) -> None:
    try:
        write_file(path, json.dumps(chrome_trace(timings, excerpts), separators=(",", ":")).encode())
    except OSError as error:
        raise UsageError(f"{path}: cannot write the trace: {error.strerror}") from None
    if any(core.spans_dropped for timing in timings for core in timing.cores):
        warn(f"{path}: the run is long, so the trace holds only the start of each core's work")
