"""Reads one run of a chain's statements, along each way through their `if constexpr`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import zip_longest

from kernlint.analyzer.ascend.analyses.chains import is_limit, is_scalar_wait
from kernlint.analyzer.ascend.api import OpKind, Returns
from kernlint.analyzer.ascend.api.register_forms import REGISTER_FORMS
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Event, Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside, definitions, reached_from
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.chains.comments import NUMBERS_A_STEP
from kernlint.fixers.ascend.chains.scopes import Scope
from kernlint.fixers.ascend.chains.site import Run, Site, own_events
from kernlint.fixers.ascend.statements import comments_between, end_of_line, mentions, with_comments
from kernlint.fixers.registry import Refusal

_MOST_CONDITIONS = 3
_OF_A_BARRIER = re.compile(r"barrier|\bsync|同步", re.IGNORECASE)
_TAKES, _GIVES_BACK = (OpKind.ALLOC, OpKind.DEQUEUE), (OpKind.ENQUEUE, OpKind.FREE)

Truths = tuple[tuple[str, bool], ...]
"""The conditions on the way, as the call's place spells them."""


class Kind(Enum):
    """Of a statement between the steps."""

    DECLARES = auto()
    TAKES = auto()
    GIVES_BACK = auto()
    WAITS_FOR_ALL = auto()
    SCALAR_WAIT = auto()


@dataclass(eq=False)
class Step:
    """A tensor call, or a read of one element."""

    op: Op
    scope: Scope
    comments: Sequence[str] = ()
    remark: str = ""
    """The comment at the end of its line."""

    @property
    def position(self) -> tuple[int, ...]:
        """The same in every run."""
        return (*self.scope.position, self.op.node.start)


@dataclass(eq=False)
class Other:
    statement: syntax.Stmt
    kind: Kind
    ops: list[Op]
    comments: Sequence[Span]


@dataclass(eq=False)
class Path:
    run: Run
    truths: Truths
    steps: list[Step] = field(default_factory=list)
    others: list[Other] = field(default_factory=list)
    guards: list[tuple[Value, bool]] = field(default_factory=list)
    """What the compiler has decided where it builds this path."""
    seen: set[tuple[object, int]] = field(default_factory=set)
    helpers: list[Function] = field(default_factory=list)
    spent: list[Span] = field(default_factory=list)
    """Comments that speak only of a tensor or barrier, and go if it does."""


class _Fork(Exception):
    """At a condition that has no truth yet, which is its argument."""


class _NotTaken(Exception):
    """The run does not go this way."""


def paths_of(site: Site) -> list[Path]:
    paths = [path for run in site.runs for path in _paths(site, run, ())]
    seen = set().union(*(path.seen for path in paths))
    helpers = {helper.span.start: helper for path in paths for helper in path.helpers}
    for top in (*site.statements, *(helper.body.block for helper in helpers.values())):
        for statement in top.walk():
            if isinstance(statement, syntax.ExprStmt) and _place(statement) not in seen:
                raise Refusal(f"no instance of the kernel runs line {statement.span.line}, so nothing is known of it")
    if missed := next((run for run in site.runs if all(path.run is not run for path in paths)), None):
        raise Refusal(f"the model cannot follow how `{missed.launched.kernel.name}` runs the chain")
    return paths


def _place(node: syntax.Node) -> tuple[object, int]:
    return node.span.path, node.start


def _paths(site: Site, run: Run, truths: Truths) -> Iterator[Path]:
    path = Path(run, truths)
    scope = Scope(run.call, run.launched.kernel.unit.symbols, site.statements)
    try:
        reader = _Reader(path)
        reader.read(site.statements, scope, site.with_comments.start, is_top=True)
    except _Fork as fork:
        if len(truths) == _MOST_CONDITIONS:
            raise Refusal("the chain has too many `if constexpr`") from None
        for truth in (True, False):
            yield from _paths(site, run, (*truths, (fork.args[0], truth)))
    except _NotTaken:
        return
    else:
        outer = run.events[0].guards
        taken = {step.op for step in path.steps}
        if all(op in taken or op.guards != outer for op in run.ops if op.kind is OpKind.COMPUTE):
            path.guards += ((arm.condition, arm.taken) for arm in outer if _is_compile_time(arm))
            yield path


def _is_compile_time(arm: Arm) -> bool:
    return isinstance(arm.parent, Branch) and arm.parent.is_compile_time


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path, self._waiting = path, list[str]()

    def read(self, statements: Sequence[syntax.Stmt], scope: Scope, start: int, *, is_top: bool = False) -> None:
        for statement, following in zip_longest(statements, statements[1:]):
            file = statement.file
            own = comments_between(file, start, end_of_line(file, statement.end))
            first = min(each.start for each in (statement, *own))
            if own and first < statement.start and file.source.data.count(b"\n", start, first) > 1:
                self._waiting.append("")  # A paragraph stays one.
            if isinstance(statement, syntax.Block | syntax.If):
                self._waiting += (each.text.rstrip() for each in own if each.start < statement.start)
                self._compound(statement, scope)
            elif isinstance(statement, syntax.Declaration | syntax.ExprStmt):
                above = [each for each in own if each.start < statement.start]
                if _is_about(above, statement, following):
                    self._waiting += (each.text.rstrip() for each in above)
                    own = own[len(above) :]
                self._simple(statement, scope, own, is_top)
            elif file.code[statement.start : statement.end].strip(b"; \t\r\n"):
                raise _in_the_way(statement)
            start = end_of_line(file, statement.end)

    def _compound(self, statement: syntax.Block | syntax.If, scope: Scope) -> None:
        if isinstance(statement, syntax.Block):
            return self.read(statement.statements, scope, statement.start)
        head = statement.file.code[statement.start : statement.then.start]
        if statement.kind != "constexpr" or b";" in head:
            raise _in_the_way(statement)
        nodes = list(statement.walk())
        calls = (each.callee for each in nodes if isinstance(each, syntax.CallExpr))
        is_told_by_steps = any(getattr(each, "name", "") in REGISTER_FORMS for each in calls)
        if not is_told_by_steps and any(isinstance(each, syntax.Assign) for each in nodes):
            raise _in_the_way(statement)  # A trace may not show which arm it took.
        condition = scope.text(statement.condition)
        if (truth := dict(self._path.truths).get(condition)) is None:
            raise _Fork(condition)
        for event in own_events(scope.call, statement.start, statement.end):
            if isinstance(event, Branch) and event.node.start == statement.start:
                self._path.guards.append((event.condition, truth))
        arm = statement.then if truth else statement.otherwise
        return self.read([arm], scope, arm.start) if arm else None

    def _simple(
        self, statement: syntax.Declaration | syntax.ExprStmt, scope: Scope, comments: list[Span], is_top: bool
    ) -> None:
        events = own_events(scope.call, statement.start, statement.end)
        expr = statement.expr if isinstance(statement, syntax.ExprStmt) else None
        main = events[-1] if events and expr and events[-1].node.start == expr.start else None
        ops = [op for each in events for op in (each.ops() if isinstance(each, Call) else [each]) if isinstance(op, Op)]
        if isinstance(expr, syntax.Assign) and scope.can_rename(expr):
            if _has_effects(expr.value, None, scope.symbols):
                raise _in_the_way(statement)
            self._reads(statement, events, scope)
            self._path.seen.add(_place(statement))
            self._path.spent += comments
            scope.rename(expr)
            return
        if _has_effects(statement, main, scope.symbols):
            raise _in_the_way(statement)
        if expr is not None and main is None:
            raise _in_the_way(statement) if is_top or events else _NotTaken
        self._path.seen.add(_place(statement))
        remarks = [each for each in comments if each.start >= statement.end]
        if any(op.kind is OpKind.COMPUTE for op in ops):
            self._reads(statement, [each for each in events if each is not main], scope)
            self._computes(statement, main, scope, comments)
        elif ops and all(op.kind is OpKind.BARRIER and op.barrier_pipe == "V" for op in ops):
            # It compiles to nothing on the 950.
            self._path.spent += (each for each in comments if each in remarks or _is_only_on_a_barrier(each, comments))
            self._waiting += (each.text.rstrip() for each in comments if each not in self._path.spent)
        elif expr is None and not any(op.kind in _TAKES or op.api.returns is Returns.PURE for op in ops):
            self._reads(statement, events, scope)
            self._path.spent += remarks if ops and all(op.kind is OpKind.GET for op in ops) else ()
            self._waiting += (each.text.rstrip() for each in comments if not is_top and each not in self._path.spent)
            self._path.others += [Other(statement, Kind.DECLARES, ops, comments)] * is_top
        elif (kind := _kind_of(ops, statement)) is Kind.WAITS_FOR_ALL or is_top:
            self._path.others.append(Other(statement, kind, ops, comments))
        else:
            raise _in_the_way(statement)

    def _reads(self, statement: syntax.Stmt, events: Sequence[Event], scope: Scope) -> None:
        for event in events:
            if not isinstance(event, Op) or not (event.kind in (OpKind.GET, OpKind.GET_VALUE) or is_limit(event)):
                raise _in_the_way(statement)
            self._path.steps += [Step(event, scope)] * (event.kind is OpKind.GET_VALUE)

    def _computes(self, statement: syntax.Stmt, main: Event | None, scope: Scope, comments: list[Span]) -> None:
        is_remark = bool(comments) and comments[-1].start >= statement.end and isinstance(main, Op)
        texts = [each.text.rstrip() for each in comments]
        remark = texts.pop() if is_remark else ""
        for comment, following in zip_longest(comments[: len(texts)], comments[1 : len(texts)]):
            is_apart = following is not None and following.line > comment.end_line + 1
            self._waiting += [comment.text.rstrip(), *[""] * is_apart]
        if isinstance(main, Op):
            self._path.steps.append(Step(main, scope, self._waiting, remark))
            self._waiting = []
            return
        helper = main.function if isinstance(main, Call) and main.certain else None
        if not isinstance(main, Call) or helper is None or main.this not in (None, scope.call.this):
            raise Refusal(f"the chain runs through a macro, a lambda or another object on line {statement.span.line}")
        block = helper.body.block
        if helper.file.directives_in(block.start, block.end):
            raise Refusal(f"`{helper.name}` holds a preprocessor line")
        self._path.helpers.append(helper)
        above = comments_between(helper.file, with_comments(helper.file, helper.extent.start), helper.extent.start)
        if helper.file is statement.file and all(each.text.startswith("//") for each in above):
            heading = [each.text.rstrip() for each in above if re.search(r"\w", each.text)]
            self._path.spent += above
            self._waiting += ["", *heading] if heading and not any(self._waiting) else ()
        self.read([block], Scope(main, scope.symbols, caller=scope), block.start)


def _is_only_on_a_barrier(comment: Span, comments: Sequence[Span]) -> bool:
    return len(comments) == 1 and bool(_OF_A_BARRIER.search(comment.text)) and not NUMBERS_A_STEP.search(comment.text)


def _is_about(comments: Sequence[Span], statement: syntax.Stmt, following: syntax.Stmt | None) -> bool:
    """Whether the comments above a declaration number the call that uses it next, or define something else."""
    call = following.expr if isinstance(following, syntax.ExprStmt) else None
    if not isinstance(statement, syntax.Declaration) or not isinstance(call, syntax.CallExpr) or not call.args:
        return False
    text = " ".join(each.text for each in comments)
    is_used = any(mentions(call, each.name) for each in statement.variables)
    defined = set(re.findall(r"(\w+) =", text)) - {each.name for each in statement.variables}
    return is_used and bool(NUMBERS_A_STEP.search(text) or defined)


def _kind_of(ops: list[Op], statement: syntax.Stmt) -> Kind:
    own = [op for op in ops if op.api.returns is not Returns.PURE]
    if isinstance(statement, syntax.Declaration) and all(op.kind in _TAKES for op in own):
        return Kind.TAKES if own else Kind.DECLARES
    if own and all(op.kind in _GIVES_BACK for op in own):
        return Kind.GIVES_BACK
    if own and all(op.kind is OpKind.BARRIER and op.barrier_pipe == "ALL" for op in own):
        return Kind.WAITS_FOR_ALL
    if own and all(map(is_scalar_wait, own)):
        return Kind.SCALAR_WAIT
    raise _in_the_way(statement)


def _in_the_way(statement: syntax.Stmt) -> Refusal:
    return Refusal(f"line {statement.span.line} stands in the chain and cannot move, and half a chain may be slower")


def _has_effects(statement: syntax.Node, main: Event | None, symbols: Symbols) -> bool:
    """Whether it may assign a variable. A call that holds no operation leaves no event, so its text is read."""
    for node in statement.walk():
        if isinstance(node, syntax.Assign | syntax.Lambda | syntax.Unsupported):
            return True
        if isinstance(node, syntax.Variable) and (node.static or symbols.named(node.type.name)) and not node.value:
            return True
        if isinstance(node, syntax.CallExpr) and not (main and main.node.start == node.start and _computes(main)):
            callee = node.callee.member if isinstance(node.callee, syntax.Member) else node.callee
            if any(map(assigns_outside, reached_from(symbols, definitions(symbols, getattr(callee, "name", ""))))):
                return True
    return False


def _computes(event: Event) -> bool:
    return isinstance(event, Call) and bool(event.ops(OpKind.COMPUTE))
