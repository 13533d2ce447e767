"""Faults, for people and for programs."""

from typing import Any

from kernlint.reports.sim.excerpts import Excerpts
from kernlint.simulator.results import Fault
from kernlint.terminal import LineWriter, relative


def print_fault(printer: LineWriter, fault: Fault, excerpts: Excerpts) -> None:
    place = f"{relative(fault.path)}:{fault.line}:"
    printer.line((place, "bold"), " ", (fault.kind.value, "bold red"), f" {fault.message}")
    if text := excerpts.line(fault.path, fault.line):
        printer.line((f"  {fault.line:>4} | ", "blue"), text)


def fault_json(fault: Fault, case: str | None) -> dict[str, Any]:
    return {
        "kind": fault.kind.value,
        "message": fault.message,
        "filename": str(fault.path),
        "location": {"row": fault.line, "column": 1},
        "case": case,
    }
