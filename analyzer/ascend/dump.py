"""Prints a file's execution trees, and what is read from its operator's host.

It is for those who write rules: `python -m kernlint.analyzer.ascend.dump FILE`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.host.launched import launches_of
from kernlint.analyzer.ascend.host.queries import Query, is_known
from kernlint.analyzer.ascend.host.ranges import range_of
from kernlint.analyzer.ascend.host.reading import HostTiling, stores_of
from kernlint.analyzer.ascend.ir.events import Arm, Call, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Held, Ref
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root
from kernlint.analyzer.symbolic.facts import proved
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import COMPARISONS
from kernlint.analyzer.symbolic.ranges import Range
from kernlint.analyzer.symbolic.values import Value


def _held(held: Held) -> str:
    if isinstance(held, Ref):
        return f"{held.memory.space}:{held.memory.name}[{polynomial_of(held.offset)}]"
    return repr(polynomial_of(held)) if isinstance(held, Value) and not isinstance(held.const, float) else repr(held)


def _describe(event: Event) -> str:
    if isinstance(event, Op):
        receiver = f"{_held(event.receiver)}." if event.receiver else ""
        copied = f" {_held(event.copy.rows)} x {_held(event.copy.row_bytes)} bytes" if event.copy else ""
        return f"{event.kind} {receiver}{event.name}{event.modes or ''}({', '.join(map(_held, event.args))}){copied}"
    if isinstance(event, Loop):
        return f"loop, trips: {_held(event.trips) if event.trips else 'unknown'}"
    if isinstance(event, Arm):
        return f"{'if' if event.taken else 'unless'} {_held(event.condition)}"
    if isinstance(event, Call):
        return f"call {event.function.name if event.function else event.span.text[:40]}"
    return event.span.text.partition("\n")[0][:40]


def lines(region: Region, depth: int = 1) -> Iterator[str]:
    for event in region.events:
        yield f"{event.span.line:5}{'  ' * depth}{_describe(event)[:200]}"
        if isinstance(event, Region):
            yield from lines(event, depth + 1)


def host_lines(tiling: HostTiling) -> Iterator[str]:
    """`?` marks a value with parts that were not followed."""
    given = tiling.problem or (tiling.structure.name if tiling.structure else "an unknown structure")
    yield f"host {tiling.name} on {tiling.chip.name}: {given}"
    for test, holds in tiling.checks.known.items():
        if test.op in COMPARISONS and test.span:
            yield f"{test.span.line:5}  requires {'' if holds else 'not '}{' '.join(test.span.text.split())}"
    for name, value in (
        () if tiling.problem else (*tiling.fields.items(), ("<cores>", tiling.cores), ("<key>", tiling.key))
    ):
        line = next((span.line for span in stores_of(value)), "")
        numbers = None if value.is_float else proved(range_of(tiling, value))
        within = f" in [{numbers.low}, {numbers.high}]" if numbers and numbers != Range.of_type(value.type) else ""
        sign = "=" if is_known(value) else "?"
        yield f"{line:>5}  {name}: {value.type or 'unset'}{within} {sign} {_formula(value)[:200]}"


def _formula(value: Value, depth: int = 8) -> str:
    value = value.bare
    if value.const is not None or not depth:
        return "…" if value.const is None else str(value.const)
    parts = [_formula(arg, depth - 1) for arg in value.args]
    if not value.name and len(parts) == 2 and not value.op.value.isalpha():
        return f"({parts[0]} {value.op.value} {parts[1]})"
    return f"{value.name if isinstance(value, Query) else value.op.value}({', '.join(parts)})"


def main(path: Path) -> None:
    project = Project(find_root(path) or path.parent)
    unit = analyze(project.source(path), project, Options())
    for kernel in unit.kernels if unit else ():
        print(kernel.name, *lines(kernel.root), sep="\n")
    for tiling in dict.fromkeys(each for launched in (launches_of(unit) if unit else ()) for each in launched.tilings):
        print(*host_lines(tiling), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
