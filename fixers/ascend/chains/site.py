"""The statements that hold a chain, and every time that a kernel runs them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from kernlint.analyzer.ascend.analyses.chains import Chain, chains_of
from kernlint.analyzer.ascend.api import OpKind, Trait, call_named
from kernlint.analyzer.ascend.api.register_forms import REGISTER_FORMS
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Call, Event, Op, Region
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.chips import chip_of_folder, other_chip
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Span
from kernlint.analyzer.targets import ASCEND950
from kernlint.fixers.ascend.chains.scopes import around
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.statements import end_of_line, with_comments
from kernlint.fixers.ascend.users import files_using
from kernlint.fixers.registry import Refusal


@dataclass(eq=False)
class Run:
    launched: LaunchedKernel
    call: Call
    events: list[Event]
    """Those that are written in the statements themselves."""

    @property
    def ops(self) -> list[Op]:
        inner = (each.ops() if isinstance(each, Call) else [each] for each in self.events)
        return [op for found in inner for op in found if isinstance(op, Op)]


@dataclass(frozen=True)
class Site:
    function: Function
    statements: tuple[syntax.Stmt, ...]
    runs: Sequence[Run]

    @property
    def span(self) -> Span:
        return self.function.file.span(self.statements[0].start, self.statements[-1].end)

    @property
    def block(self) -> syntax.Block:
        return _block(self.function, self.span.start, self.span.end)

    @property
    def with_neighbours(self) -> Span:
        """Also the element-wise calls next to it, such as a fill that the first step overwrites."""
        statements, span = self.block.statements, self.span
        earlier = [each for each in reversed(statements) if each.end <= span.start]
        later = [each for each in statements if each.start >= span.end]
        near = (each for side in (earlier, later) for each in takewhile(_is_step_or_barrier, side))
        steps = [*self.statements, *(each for each in near if _called(each) in REGISTER_FORMS)]
        return self.function.file.span(min(each.start for each in steps), max(each.end for each in steps))

    @property
    def choices(self) -> list[syntax.If]:
        """The `if constexpr` with an `else` that the statements stand in, innermost first."""
        outer = around(self.function.body.block, self.span.start, self.span.end)
        tests = (each for each in outer if isinstance(each, syntax.If) and each not in self.statements)
        return [each for each in tests if each.kind == "constexpr" and each.otherwise][::-1]

    @property
    def with_comments(self) -> Span:
        """A comment above the first step is about that step if others have theirs, and else about the whole chain."""
        file, span = self.function.file, self.span
        is_each_explained = any(with_comments(file, each.start) < each.start for each in self.statements[1:])
        start = with_comments(file, span.start) if is_each_explained else span.start
        return file.span(start, end_of_line(file, span.end))


def site_of(chain: Chain, unit: TracedUnit, prover: Prover, least: Span | None = None) -> Site:
    """Another instance of a template may make the chain longer, and the site then grows to hold that too.

    `least` is code around the chain that it must hold.
    """
    function, (first, last) = chain.home.function, chain.ends
    assert function is not None
    check_only_for_the_950(unit, "vector registers")
    launches = prover.launches_reaching(first)
    if not any(True for each in launches for _ in _calls(each, function)):
        launches = [LaunchedKernel(kernel, {}, unit) for kernel in unit.kernels]
    chains = [each for launched in launches for each in chains_of(launched.kernel)]
    start, end = (least.start, least.end) if least else (first.node.start, last.node.end)
    while True:
        statements = _statements(function, start, end)
        start, end = statements[0].start, statements[-1].end
        runs = [run for launched in launches for run in _runs(launched, function, start, end)]
        inside = {op for run in runs for op in run.ops}
        longer = next((each for each in chains if 0 < len(inside.intersection(each.steps)) < len(each.steps)), None)
        if longer is None:
            break
        first, last = longer.ends
        if not _is_same(longer.home.function, function) or start <= first.node.start < last.node.end <= end:
            where = f"{first.span.path.name}:{first.span.line}"
            raise Refusal(f"this is only a part of the chain that starts at {where}, and half a chain may be slower")
        start, end = min(start, first.node.start), max(end, last.node.end)
    if not runs or not all(run.launched.kernel.complete for run in runs):
        raise Refusal("the kernels that run the chain could not be traced to their end")
    return Site(function, statements, runs)


def check_only_for_the_950(unit: TracedUnit, feature: str) -> None:
    """An entry point may serve several chips, and include a header from the 950's folder only for that one."""
    path, project = unit.source.path, unit.project
    users = files_using([path], unit)
    if chip_of_folder(path, project):
        users = [path, *(each for each in users if _serves_all_chips(each, project))]
    for user in users:
        if other := other_chip(project.source(user), project, ASCEND950):
            raise Refusal(f"{user.name} is also built for {other}, and only the 950 has {feature}")


def _serves_all_chips(path: Path, project: Project) -> bool:
    """Whether it is its operator's only entry point, and has no `#if` that could leave a header out."""
    data = project.source(path).data
    others = (each for each in project.files_under(path.parent) if each.suffix == ".cpp" and each != path)
    return b"__global__" in data and b"#if" not in data and next(others, None) is None


def _called(statement: syntax.Stmt) -> str:
    call = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    return call.callee.name if isinstance(call, syntax.CallExpr) and isinstance(call.callee, syntax.Name) else ""


def _is_step_or_barrier(statement: syntax.Stmt) -> bool:
    call = call_named(name := _called(statement))
    return call.kind is OpKind.BARRIER or (name in REGISTER_FORMS and Trait.REDUCES not in call.traits)


def _is_same(one: Function | None, other: Function) -> bool:
    return one is not None and (one.span.path, one.span.start) == (other.span.path, other.span.start)


def _calls(launched: LaunchedKernel, function: Function) -> Iterator[Call]:
    return (each for each in launched.kernel.events if isinstance(each, Call) and _is_same(each.function, function))


def _runs(launched: LaunchedKernel, function: Function, start: int, end: int) -> Iterator[Run]:
    for call in _calls(launched, function):
        if events := own_events(call, start, end):
            yield Run(launched, call, events)


def own_events(call: Call, start: int, end: int) -> list[Event]:
    """The operations, calls and branches that a function's own text has in a range."""

    def inside(region: Region) -> Iterator[Event]:
        for event in region.events:
            if start <= event.node.start and event.node.end <= end:
                yield event
            if isinstance(event, Region) and not isinstance(event, Call):
                yield from inside(event)

    return list(inside(call))


def _block(function: Function, start: int, end: int) -> syntax.Block:
    return [each for each in around(function.body.block, start, end) if isinstance(each, syntax.Block)][-1]


def _statements(function: Function, start: int, end: int) -> tuple[syntax.Stmt, ...]:
    found = tuple(each for each in _block(function, start, end).statements if each.start < end and start < each.end)
    if not found or function.file.directives_in(found[0].start, found[-1].end):
        raise Refusal("the chain holds a preprocessor line")
    return found
