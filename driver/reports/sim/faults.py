"""Faults, for people and for programs."""

from collections.abc import Sequence
from typing import Any

from kernlint.reports.sim.excerpts import Excerpts
from kernlint.simulator.results import Fault
from kernlint.terminal import LineWriter, relative


def print_fault(printer: LineWriter, fault: Fault, excerpts: Excerpts, related: Sequence[Fault] = ()) -> None:
    place = f"{relative(fault.path)}:{fault.line}:"
    printer.line((place, "bold"), " ", (fault.kind.value, "bold red"), f" {fault.message}")
    if text := excerpts.line(fault.path, fault.line):
        printer.line((f"  {fault.line:>4} | ", "blue"), text)
    lines: dict[tuple[str, str], list[int]] = {}
    for each in related:
        lines.setdefault((each.kind.value, each.path.name), []).append(each.line)
    for (kind, name), numbers in lines.items():
        printer.line(("  also: ", "cyan"), f"{kind} at {name}:{', '.join(map(str, sorted(numbers)))}")


def fault_json(fault: Fault, case: str | None, related: Sequence[Fault] = ()) -> dict[str, Any]:
    return {
        "kind": fault.kind.value,
        "message": fault.message,
        "filename": str(fault.path),
        "location": {"row": fault.line, "column": 1},
        "case": case,
        "related": [fault_json(each, None) for each in related],
    }
