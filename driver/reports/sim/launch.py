"""One kernel launch in the terminal: where its modelled time went, and what to do about it."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from rich.text import Text

from kernlint.analyzer.hardware import LIMITS
from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.analyzer.targets import KIB, TARGETS
from kernlint.checks.profile.diagnosis import diagnose
from kernlint.reports.profile.advice import advice_lines
from kernlint.reports.profile.kernels import bar
from kernlint.reports.sim.excerpts import Excerpts
from kernlint.simulator.timing.floors import floors
from kernlint.simulator.timing.launch import PIPES, CoreUse, LaunchTiming, LineCost
from kernlint.simulator.timing.summary import as_profile, overlap_with_vector, utilisation_of
from kernlint.terminal import LineWriter, plural

_TOP_LINES = 8
_TOP_FUNCTIONS = 5
_TIMELINE_COLUMNS = 72
_EXCERPT_WIDTH = 60
_SHADES = " .:+#"
_COLOURS = {
    ProfiledPipe.SCALAR: "magenta",
    ProfiledPipe.VECTOR: "green",
    ProfiledPipe.MTE2: "cyan",
    ProfiledPipe.MTE3: "blue",
    ProfiledPipe.CUBE: "yellow",
    ProfiledPipe.MTE1: "bright_cyan",
    ProfiledPipe.FIXPIPE: "bright_blue",
}


def print_headline(printer: LineWriter, launch: LaunchTiming) -> None:
    time = f"{launch.cycles:,} modelled cycles ({launch.duration_us:,.2f} us, {launch.kind})"
    cores = plural(len(launch.working_cores), "core")
    printer.line((launch.kernel, "bold"), f": {time} on {cores} of {launch.machine.name}")


def print_launch(printer: LineWriter, launch: LaunchTiming, excerpts: Excerpts) -> None:
    diagnosis = diagnose(as_profile(launch))
    print_headline(printer, launch)
    if diagnosis.bound:
        printer.line("Bound: ", (diagnosis.bound.value, "bold yellow"))
    if launch.cold_start:
        printer.line(
            f"Cold start: {launch.cold_start:,} of those cycles. A repeat of the launch saves them, and finds L2 warm."
        )
    if launch.cube_cores < len(launch.cores):
        _print_ub(printer, launch)
    if launch.shared_evenly:
        printer.line(("Too long to record whole: each core was given an equal share of the bandwidth.", "dim"))
    if launch.is_coarse:
        printer.line(
            ("Coarse: the Matmul API's time is only sketched, and has not been checked against a device.", "dim")
        )
    for is_cube in (True, False):
        if cores := [core for core in launch.working_cores if core.is_cube == is_cube]:
            _print_pipes(printer, launch, cores)
    _print_floors(printer, launch)
    _print_functions(printer, launch)
    _print_lines(printer, launch, excerpts)
    _print_timeline(printer, launch)
    _heading(printer, "Advice")
    for line in advice_lines(diagnosis, undecided=False):
        printer.line(*_styled_parts(line))


def _styled_parts(text: Text) -> list[tuple[str, str]]:
    edges = sorted({0, len(text), *(edge for span in text.spans for edge in (span.start, span.end))})
    return [
        (text.plain[start:end], str(next((span.style for span in text.spans if span.start <= start < span.end), "")))
        for start, end in pairwise(edges)
    ]


def _heading(printer: LineWriter, title: str, columns: str = "") -> None:
    printer.line()
    printer.line((title, "bold"), (columns, "dim"))


def _print_ub(printer: LineWriter, launch: LaunchTiming) -> None:
    used, target = max(core.ub_bytes for core in launch.cores), TARGETS[launch.machine.name]
    whole = max(target.whole_ub_bytes, target.ub_bytes + LIMITS.reserved_ub_bytes)
    is_in_reserve = target.ub_bytes < used <= whole
    capacity = whole if is_in_reserve else target.ub_bytes if used <= target.ub_bytes else target.whole_ub_bytes
    note = f", past the {target.ub_bytes // KIB} KiB that the vendor's functions leave alone" if is_in_reserve else ""
    printer.line(f"UB: {used / KIB:,.1f} of {capacity // KIB} KiB allocated ({used / capacity:.0%}){note}")


def _print_pipes(printer: LineWriter, launch: LaunchTiming, cores: Sequence[CoreUse]) -> None:
    title, last_column = ("Cube pipes", "") if cores[0].is_cube else ("Pipes", "  overlap with vector")
    _heading(printer, title, f"{'utilisation':>{len(bar(0)) + 15 - len(title)}}{last_column}")
    for pipe in cores[0].own_pipes:
        share = fmean(utilisation_of(launch, core, pipe) for core in cores)
        overlap = None if pipe is ProfiledPipe.VECTOR else overlap_with_vector(cores, pipe)
        copies, moved = sum(core.pipes[pipe].copies for core in cores), sum(core.pipes[pipe].bytes for core in cores)
        noun = "copy" if copies == 1 else "copies"
        printer.line(
            f"  {pipe.value:<8}",
            (bar(share), _COLOURS[pipe]),
            f"{share:>5.0%}  {'-' if overlap is None else format(overlap, '.0%'):>4}",
            (f"   {copies:,} {noun} of {moved / copies:,.0f} B" if copies else "", "dim"),
        )


def _print_floors(printer: LineWriter, launch: LaunchTiming) -> None:
    _heading(printer, "Floors", f"{'cycles':>31}  distance")
    for floor in floors(launch):
        distance = f"{launch.running_cycles / floor.cycles:,.2f}x"
        printer.line(f"  {floor.unit:<23}{floor.cycles:>12,}{distance:>10}")


def _print_functions(printer: LineWriter, launch: LaunchTiming) -> None:
    if not launch.vector_functions:
        return
    _heading(printer, "Vector functions", "  calls  cycles a call   floor  stalled")
    for function in launch.vector_functions[:_TOP_FUNCTIONS]:
        cycles, floor = function.cycles / function.calls, function.floor / function.calls
        stalled = function.stall / function.cycles if function.cycles else 0
        printer.line(
            f"{function.calls:>23,}{cycles:>15,.0f}{floor:>8,.0f}{stalled:>9.0%}  ", (_place(function.call), "cyan")
        )


def _print_lines(printer: LineWriter, launch: LaunchTiming, excerpts: Excerpts) -> None:
    _heading(printer, "Costliest lines", " (busy cycles a core; pipes overlap, so they do not add up)")
    lines = [line for line in launch.lines[:_TOP_LINES] if line.cycles]
    width = max((len(_place(line)) for line in lines), default=0)
    for line in lines:
        pipe = max(PIPES, key=line.busy.__getitem__)
        text = excerpts.line(line.path, line.line)
        printer.line(
            f"{line.cycles / len(launch.working_cores):>12,.0f}  ",
            (f"{pipe.value:<8}", _COLOURS[pipe]),
            (f"{_place(line):<{width}}  ", "cyan"),
            text if len(text) <= _EXCERPT_WIDTH else text[: _EXCERPT_WIDTH - 3] + "...",
        )


def _place(line: LineCost) -> str:
    return f"{line.path.name}:{line.line}"


def _print_timeline(printer: LineWriter, launch: LaunchTiming) -> None:
    timeline = launch.timeline
    cycles = launch.cores[timeline.core].cycles
    if not cycles:
        return
    _heading(printer, "Timeline", f" (core {timeline.core}, {cycles / _TIMELINE_COLUMNS:,.0f} cycles a column)")
    for pipe in launch.cores[timeline.core].own_pipes:
        shares = _resample(timeline.busy[pipe], timeline.bin_width, cycles)
        printer.line(f"  {pipe.value:<7}|", ("".join(map(_shade, shares)), _COLOURS[pipe]), "|")


def _resample(bins: Sequence[float], bin_width: float, cycles: float) -> list[float]:
    """The busy share of each column."""

    def busy_until(cycle: float) -> float:
        whole, part = divmod(cycle / bin_width, 1)
        return sum(bins[: int(whole)]) + part * sum(bins[int(whole) : int(whole) + 1])

    column = cycles / _TIMELINE_COLUMNS
    edges = [busy_until(index * column) for index in range(_TIMELINE_COLUMNS + 1)]
    return [(right - left) / column for left, right in pairwise(edges)]


def _shade(share: float) -> str:
    return _SHADES[0] if share < 0.005 else _SHADES[min(1 + int(share * (len(_SHADES) - 1)), len(_SHADES) - 1)]
