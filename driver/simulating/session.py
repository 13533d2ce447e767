"""What one `kernlint sim` was asked for, and what it has found so far."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from kernlint.reports.sim.excerpts import Excerpts
from kernlint.reports.sim.faults import print_fault
from kernlint.reports.sim.progress import progress_display
from kernlint.simulator.results import Fault, Run, Status
from kernlint.simulator.settings import RunSettings
from kernlint.simulator.timing import LaunchTiming
from kernlint.terminal import LineWriter, complain, printable

_COMPILER_LINES = 20
_HEADLINES = 20


@dataclass
class Session:
    settings: RunSettings
    printer: LineWriter
    """For the report. Under JSON output it writes nowhere."""
    as_json: bool = False
    launch_name: str | None = None
    program_arguments: tuple[str, ...] = ()
    sweeps: bool = False
    is_brief: bool = False
    """A line for each launch, since there are many operators."""
    excerpts: Excerpts = field(default_factory=Excerpts)
    timings: list[LaunchTiming] = field(default_factory=list)
    other_launches: list[dict[str, object]] = field(default_factory=list)
    """Those with no timing, as JSON has them."""
    faults: list[tuple[Fault, str | None, Sequence[Fault]]] = field(default_factory=list)
    """Each with the flags of its case, and the faults that go with it."""
    runs: list[Run] = field(default_factory=list)
    """Those whose source is yet to be read for faults."""
    exit_code: int = 0

    @contextmanager
    def working(self) -> Iterator[RunSettings]:
        """Settings that show progress until the block ends. Print nothing inside it."""
        with progress_display() as show:
            yield replace(self.settings, on_progress=show)

    def fail(self, exit_code: int, message: str = "") -> None:
        self.printer.stream.flush()
        if message:
            complain(message)
        self.exit_code = max(self.exit_code, exit_code)

    def note(self, text: str) -> None:
        if self.as_json:
            complain(text, "note")
        else:
            self.printer.line(("note: ", "cyan"), text)

    def relay_output(self, run: Run) -> None:
        errors = run.stderr.splitlines()
        if run.status is Status.BUILD_ERROR:
            errors = [] if self.is_brief else errors[:_COMPILER_LINES]
        elif run.status in (Status.UNKNOWN_API, Status.NOT_SIMULATED):
            errors = []
        for lines, stream in (
            (run.stdout.splitlines(), sys.stderr if self.as_json else sys.stdout),
            (errors, sys.stderr),
        ):
            stream.writelines(printable(line) + "\n" for line in lines)
            stream.flush()

    def report_timings(self, run: Run, *, in_full: bool = True) -> None:
        self.timings += run.timings
        self.runs.append(run)
        if self.as_json:
            return
        from kernlint.reports.sim.launch import print_headline, print_launch

        # A program may launch one kernel many times. The slowest launch of each gets the full report.
        in_full = in_full and not self.is_brief
        slowest = {timing.kernel: timing for timing in sorted(run.timings, key=lambda timing: timing.cycles) if in_full}
        if len(slowest) < len(run.timings):
            if in_full:
                self.printer.line()
            for timing in run.timings[:_HEADLINES]:
                print_headline(self.printer, timing)
            if len(run.timings) > _HEADLINES:
                self.printer.line((f"and {len(run.timings) - _HEADLINES:,} more; the JSON output has all", "dim"))
        for timing in run.timings:
            if slowest.get(timing.kernel) is timing:
                self.printer.line()
                print_launch(self.printer, timing, self.excerpts)

    def report_fault(self, fault: Fault, case: str | None = None, related: Sequence[Fault] = ()) -> None:
        self.faults.append((fault, case, related))
        print_fault(self.printer, fault, self.excerpts, related)
        self.fail(1)
