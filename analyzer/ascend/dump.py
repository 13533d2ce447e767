"""Prints a file's execution trees, for those who write rules: `python -m kernlint.analyzer.ascend.dump FILE`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.ir.events import Arm, Call, Event, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Held, Ref
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root
from kernlint.analyzer.symbolic.normal_form import polynomial_of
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


if __name__ == "__main__":
    path = Path(sys.argv[1]).resolve()
    project = Project(find_root(path) or path.parent)
    unit = analyze(project.source(path), project, Options())
    for kernel in unit.kernels if unit else ():
        print(kernel.name, *lines(kernel.root), sep="\n")
