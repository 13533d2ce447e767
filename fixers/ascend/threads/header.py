"""Reads how a loop counts, and writes the loop in which each thread takes every so many of its passes."""

from __future__ import annotations

from collections.abc import Callable

from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.ranges import Range, Ranges
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.threads.site import Site, spelled
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

THREADS = 512
"""Up to this many, each has 64 registers."""
_TESTS = {
    **{(op, True): test for op, test in (("<", "<"), ("<=", "<="), ("!=", "<"))},
    **{(op, False): test for op, test in ((">", "<"), (">=", "<="), ("!=", "<"))},
}
"""By the operator, and whether the counter stands on its left."""
_SMALL = 1 << 20

Spell = Callable[[syntax.Expr], str]


class Header:
    """`for (counter = start; counter test limit; counter += step)`, or the `while` loop that does the same."""

    def __init__(self, site: Site) -> None:
        self._site, node = site, site.node
        last = node.body.statements[-1:] if isinstance(node.body, syntax.Block) and node.update is None else ()
        self.stepping = last[0] if last and isinstance(last[0], syntax.ExprStmt) else None
        """The statement that stands for the header's last part."""
        update, test = node.update or (self.stepping and self.stepping.expr), node.condition
        is_counted = site.everywhere(lambda run: run.trips and run.counter and run.counter.bits)
        if not is_counted or not isinstance(update, syntax.Assign) or not isinstance(update.target, syntax.Name):
            raise Refusal("the loop does not count up to a limit")
        self.name, self.step = update.target.name, _step(update)
        counter = site.declaration(update.target)
        is_left = isinstance(test, syntax.Binary) and spelled(test.left) == self.name
        if counter is None or counter.type.reference or not isinstance(test, syntax.Binary):
            raise Refusal("the loop does not count up to a limit")
        if (test.op, is_left) not in _TESTS or spelled(test.left if is_left else test.right) != self.name:
            raise Refusal("the loop does not count up to a limit")
        if self.stepping and not site.everywhere(lambda run: not run.jumps):
            raise Refusal("a `continue` skips the step of the loop's counter")
        self.counter, self.test = counter, _TESTS[test.op, is_left]
        self.limit = test.right if is_left else test.left
        self.start = self._start() or update.target
        """If it is the counter itself, that has its first value before the loop."""
        self.has_start = self.start is not update.target
        if test.op == "!=" and not site.everywhere(self._stops_before_it_wraps):
            raise Refusal(f"`{self.name}` may wrap round on its way to the limit")

    def _stops_before_it_wraps(self, run: Loop) -> bool:
        kind = run.counter.type if run.counter else None
        is_wide, is_from_zero = kind is not None and kind.bits >= 32, self.first_number == 0
        return (is_wide and (is_from_zero or walks_through_ub(run))) or bool(is_from_zero and kind and kind.is_unsigned)

    def _start(self) -> syntax.Expr | None:
        init = self._site.node.init
        if isinstance(init, syntax.Declaration) and init.variables == (self.counter,):
            value = self.counter.value
            return value.items[0] if isinstance(value, syntax.Braces) and len(value.items) == 1 else value
        first = init.expr if isinstance(init, syntax.ExprStmt) else None
        if isinstance(first, syntax.Assign) and not first.op and spelled(first.target) == self.name:
            return first.value
        if init is not None:
            raise Refusal("the loop's header does other work too")
        return None

    @property
    def first_number(self) -> int | None:
        """The counter's first value, if that is one small number for any arguments."""
        counters = (each.loop.counter for each in self._site.readings)
        numbers = {each.args[0].integer if each else None for each in counters}
        first = numbers.pop()
        return first if not numbers and first is not None and 0 <= first < _SMALL else None

    @property
    def by_ones(self) -> bool:
        return isinstance(self.step, syntax.Number) and self.step.value == 1

    def first(self, spell: Spell, kind: str) -> str:
        """The counter's first value, in its own type."""
        if self.first_number is not None:
            return str(self.first_number)
        is_own = self._site.everywhere(lambda run: run.counter and _given(run).type is run.counter.type)
        return spell(self.start) if is_own or not self.has_start else f"static_cast<{kind}>({spell(self.start)})"

    def last(self, kind: str) -> str:
        """The counter's value in the last pass, as it is spelled outside the loop."""
        if not self.by_ones:
            raise Refusal("the loop steps by more than 1, and its last element is used afterwards")
        text = f"{operand(spelled(self.limit))} - 1" if self.test == "<" else spelled(self.limit)
        is_own = self._site.everywhere(lambda run: run.counter and _limit(run).type is run.counter.type)
        return text if is_own else f"static_cast<{kind}>({text})"

    def has_passes(self, kind: str) -> str:
        limit, first = operand(spelled(self.limit)), operand(self.first(spelled, kind))
        return f"{limit} {'>' if self.test == '<' else '>='} {first}"

    @property
    def is_never_empty(self) -> bool:
        return self._site.everywhere(lambda run: run.trips and run.trips.exceeds(0))

    def thread_loop(self, spell: Spell, kind: str, thread: str, threads: str, spare: str) -> tuple[str, list[str]]:
        """Its head, and the first lines of its body. A counter that a step could carry past its type gets a twin."""
        is_wide = self._site.everywhere(lambda run: run.counter and run.counter.bits == 64)
        is_own = is_wide or (self.first_number is not None and self._site.everywhere(_has_headroom))
        name, own_kind = (self.name, kind) if is_own else (spare, "int64_t")
        first = operand(self.first(spell, kind))
        if not self.by_ones:
            is_small = self._site.everywhere(lambda run: 0 < (_step_of(run) or 0) < _SMALL)
            step = operand(spell(self.step)) if is_small else f"static_cast<int64_t>({spell(self.step)})"
            thread, threads = f"{thread} * {step}", f"{threads} * {step}"
        if not is_own and self.first_number is None:
            first = f"static_cast<int64_t>({self.first(spell, kind)})"
        start = thread if first == "0" else f"{first} + {thread}"
        head = (
            f"for ({own_kind} {name} = {start}; {name} {self.test} {operand(spell(self.limit))}; {name} += {threads})"
        )
        return head, [] if is_own else [f"const {kind} {self.name} = static_cast<{kind}>({name});"]


def _step(update: syntax.Assign) -> syntax.Expr:
    value, name = update.value, spelled(update.target)
    if update.op == "+":
        return value
    if not update.op and isinstance(value, syntax.Binary) and value.op == "+" and spelled(value.left) == name:
        return value.right
    raise Refusal("the loop does not count up to a limit")


def _step_of(run: Loop) -> int | None:
    return run.counter.step.integer if run.counter and run.counter.step else None


def _given(run: Loop) -> Value:
    assert run.counter is not None
    start = run.counter.args[0]
    return start.args[0] if start.args else start


def _limit(run: Loop) -> Value:
    assert run.condition is not None
    left, right = run.condition.bare.args
    return right if left.bare is run.counter else left


def runs_in_every_pass(op: Op, run: Loop) -> bool:
    return op.guards == run.guards and all(jump.order > op.order for jump in run.jumps)


def walks_through_ub(run: Loop) -> bool:
    """Such a loop makes fewer passes than UB has bytes, or it is wrong."""
    for op in run.ops(*SCALAR_ACCESSES):
        stride = run.stride(address_of(op).offset)
        if address_of(op).memory.space == "ubuf" and stride and stride.constant and runs_in_every_pass(op, run):
            return True
    return False


def _has_headroom(run: Loop) -> bool:
    assert run.counter is not None
    step = _step_of(run)
    if step is None or not 0 < step <= 64:
        return False
    most = 2 * _SMALL * step if walks_through_ub(run) else float("inf")
    return min(most, Ranges().of(_limit(run)).high) + THREADS * step < Range.of_type(run.counter.type).high
