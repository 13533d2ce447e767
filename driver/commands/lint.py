"""`kernlint PATH...`: lint, and with `--fix` or `--diff` rewrite."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from kernlint.commands.lint_flags import configuration_table, parse
from kernlint.errors import UsageError
from kernlint.interpreter import tune_interpreter
from kernlint.linting.baseline import Baseline
from kernlint.linting.batch import available_cores
from kernlint.linting.diagnostics import INTERNAL_ERROR, Diagnostic
from kernlint.linting.discovery import Job, discover, is_excluded, job_for, with_includers
from kernlint.linting.workspace import Workspace
from kernlint.reports.console import Reporter
from kernlint.run import LintRun
from kernlint.settings.case_flags import case_options
from kernlint.settings.config import Configuration, require_judge_command
from kernlint.settings.model import Settings, absolute
from kernlint.storage import prepare_cache
from kernlint.terminal import complain, plural, printable, relative, warn
from kernlint.version import version

if TYPE_CHECKING:
    from kernlint.fixing.outcomes import Fix
    from kernlint.linting.measurements import Measurements


def main(argv: list[str]) -> int:
    arguments = parse(argv)
    if arguments.version:
        print(f"kernlint {version()}")
        return 0
    tune_interpreter()
    measurements = _measurements(arguments.profile)
    configuration = Configuration(
        arguments.config,
        isolated=arguments.isolated,
        flags=configuration_table(arguments),
        vendor_judge=arguments.vendor_judge,
        case=case_options(arguments),
        suggested_rules=sorted(measurements.guide.rules) if measurements else (),
    )
    piped = _read_stdin(arguments)
    jobs = _piped_jobs(piped, configuration) if piped else discover(arguments.paths or ["."], configuration)
    if arguments.includers and not piped:
        jobs = with_includers(jobs, configuration)
    here = configuration.settings_in(Path.cwd())
    if arguments.show_files:
        sys.stdout.writelines(f"{printable(str(job.path))}\n" for job in jobs)
        return 0
    if arguments.show_settings:
        _show_settings(jobs[0].settings if jobs else here)
        return 0
    if arguments.vendor_judge and not any(job.settings.judge_command for job in jobs):
        require_judge_command(here)

    stdout_is_taken = arguments.diff or bool(piped and arguments.fixes)
    reporter = Reporter(arguments, here.output_format, stdout_is_taken=stdout_is_taken)
    if not jobs and not piped and not reporter.quiet:
        warn("no Ascend C, Triton or RISC-V files were found under the given paths")
    cache_dir = None if arguments.no_cache or not jobs else prepare_cache(configuration.cache_dir())
    run = LintRun(jobs, Workspace(cache_dir, piped), arguments.jobs or available_cores(), measurements)
    if arguments.write_baseline:
        return _write_baseline(run, arguments.write_baseline, reporter)
    fixes = _fix(run, arguments, piped, reporter) if arguments.fixes else []
    diagnostics = run.diagnostics()
    if arguments.diff or arguments.fix_only:
        reporter.failures(diagnostics)
    else:
        reporter.findings(diagnostics)
    if arguments.verbose:
        reporter.unparsed(run.results)
    if not reporter.quiet:
        _warn_of_stale_entries(run)
    reporter.summary(diagnostics, fixes, run.results)
    return _exit_code(arguments, diagnostics, fixes)


def _measurements(path: Path | None) -> Measurements | None:
    if path is None:
        return None
    from kernlint.linting.measurements import Measurements

    measurements = Measurements(path)
    for problem in measurements.guide.problems:
        warn(str(problem))
    return measurements


def _read_stdin(arguments: argparse.Namespace) -> dict[Path, bytes]:
    """The piped source under the name that it stands for; empty if the run reads files."""
    if not arguments.stdin_filename and "-" not in arguments.paths:
        return {}
    if set(arguments.paths) - {"-"}:
        raise UsageError("stdin cannot be linted together with files")
    data = sys.stdin.buffer.read()
    guessed = "stdin.py" if b"import triton" in data or b"@triton." in data else "stdin.asc"
    return {absolute(arguments.stdin_filename or guessed): data}


def _piped_jobs(piped: dict[Path, bytes], configuration: Configuration) -> list[Job]:
    jobs = (job_for(relative(path), configuration) for path in piped)
    return [job for job in jobs if not (job.settings.force_exclude and is_excluded(*job))]


def _show_settings(settings: Settings) -> None:
    for holder in (settings.options, settings):
        for field in fields(holder):
            if field.name != "options":
                print(printable(f"{field.name.replace('_', '-')} = {getattr(holder, field.name)!r}"))


def _fix(run: LintRun, arguments: argparse.Namespace, piped: dict[Path, bytes], reporter: Reporter) -> list[Fix]:
    from kernlint.atomic_files import write_file
    from kernlint.fixing.outcomes import FixRequest
    from kernlint.fixing.totals import operator_totals
    from kernlint.reports.fixes import as_markdown
    from kernlint.reports.progress import progress_bar

    with progress_bar(wanted=not reporter.quiet) as on_progress:
        unsafe, verify = bool(arguments.unsafe_fixes), not arguments.no_verify
        fixes = run.fix(FixRequest(unsafe, verify, own_file_only=bool(piped), on_progress=on_progress))
    if arguments.diff:
        reporter.diff(fixes)
    elif piped:
        sys.stdout.buffer.writelines(run.workspace.overlay[path] for path in piped)
    else:
        fixes = run.write(fixes)
    reporter.evidence(fixes)
    is_reported = arguments.fix_report or not reporter.quiet
    totals = list(operator_totals(fixes, run.jobs, run.workspace)) if is_reported else []
    reporter.totals(totals)
    for problem in dict.fromkeys(fix.refusal for fix in fixes if fix.unwritten):
        complain(f"{problem}; nothing that depends on it was changed")
    if arguments.fix_report:
        write_file(arguments.fix_report, as_markdown(fixes, totals).encode())
    return fixes


def _linted(run: LintRun) -> list[tuple[Job, Sequence[Diagnostic]]]:
    return [(job, result.diagnostics) for job, result in zip(run.jobs, run.results, strict=True)]


def _write_baseline(run: LintRun, file: Path, reporter: Reporter) -> int:
    count = Baseline(absolute(file), must_exist=False).record(_linted(run))
    failures = [diagnostic for result in run.results for diagnostic in result.diagnostics if diagnostic.is_failure]
    reporter.failures(failures)
    if not reporter.quiet:
        print(printable(f"Recorded {plural(count, 'finding')} in {file}."))
    return int(bool(failures))


def _warn_of_stale_entries(run: LintRun) -> None:
    for file, baseline in run.baselines.loaded.items():
        for path, rule, code in baseline.stale([pair for pair in _linted(run) if pair[0].settings.baseline == file]):
            warn(f"{relative(file)}: stale entry, {rule} no longer reports `{code}` in {relative(path)}")


def _exit_code(arguments: argparse.Namespace, diagnostics: Sequence[Diagnostic], fixes: Sequence[Fix]) -> int:
    if any(diagnostic.rule == INTERNAL_ERROR for diagnostic in diagnostics) or any(fix.unwritten for fix in fixes):
        return 2
    if arguments.exit_zero:
        return 0
    changed = any(fix.applied for fix in fixes)
    if arguments.diff:
        return int(changed)
    return int((changed and arguments.exit_non_zero_on_fix) or (bool(diagnostics) and not arguments.fix_only))
