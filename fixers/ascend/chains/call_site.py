"""What takes the place of a chain's statements: the call, and around it whatever stood between the steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.fixers.ascend.chains.dataflow import Dataflow
from kernlint.fixers.ascend.chains.paths import Kind, Other
from kernlint.fixers.ascend.chains.site import Run, Site
from kernlint.fixers.ascend.ordering.events import EventWriter
from kernlint.fixers.ascend.statements import end_of_line, has_braces
from kernlint.fixers.ascend.writing import copied, uses_name, words
from kernlint.fixers.registry import Refusal


class Surroundings:
    """Taking a tensor moves in front of the call, and giving one back moves behind it."""

    def __init__(self, site: Site, flows: Sequence[Dataflow]) -> None:
        self._site, self._flows, self._file = site, flows, site.function.file
        others = {each.statement.span: each for flow in flows for each in flow.path.others}
        self._others = sorted(others.values(), key=lambda each: each.statement.start)
        ops = {op for run in site.runs for op in run.ops}
        from_registers = {read.tensor.op for flow in flows for read in flow.reads if read.producer}
        self._absorbed = {op.span for op in from_registers if op.kind is OpKind.GET_VALUE}
        kernels = dict.fromkeys(run.launched.kernel for run in site.runs)
        scalar = [op for each in kernels for op in each.ops(OpKind.GET_VALUE, OpKind.SET_VALUE) if _is_in_ub(op)]
        self._shares_ub = any(op not in from_registers for op in scalar) or not all(k.is_entry_point for k in kernels)
        self._shares_ub |= any(map(may_order_copies, site.runs))
        # The library's sum of floats ends with such a wait.
        self._sums = any(op.has(Trait.REDUCES) and op.has(Trait.ADDS) for op in ops)
        if (self._sums or self._of(Kind.SCALAR_WAIT)) and any(op in ops and op not in from_registers for op in scalar):
            raise Refusal("the chain also reads a scalar from UB that it has not computed, and must wait for that")
        for flow in flows:
            _check_order(flow.path.others)

    def lines(self, call: list[str], unit: TracedUnit) -> list[str]:
        waits = self._of(Kind.SCALAR_WAIT) if self._shares_ub else []
        first, last = ([each for each in waits if _waiting_pipe(each) == pipe] for pipe in "VS")
        if len(first) + len(last) < len(waits):
            raise Refusal("the chain waits both ways between the vector and the scalar pipe in one statement")
        before, after = ([barrier] * is_needed for barrier, is_needed in self._barriers())
        ending = [*_texts(first), *call, *after, *_texts(last)]
        if self._sums and self._shares_ub and not (last or after):
            runs = [(run.events[-1], run.launched.kernel) for run in self._site.runs]
            if (wait := EventWriter(unit).lines(("V", "S"), runs)) is None:
                raise Refusal("the scalar pipe must wait for the sum, and no event ID is known to be free")
            ending += wait
        ending += _texts(self._of(Kind.GIVES_BACK))
        return [*before, *self._declarations(ending), *ending]

    def _of(self, *kinds: Kind) -> list[Other]:
        return [each for each in self._others if each.kind in kinds]

    def _barriers(self) -> list[tuple[str, bool]]:
        """A barrier of all pipes between two steps may be there for either of them."""
        barrier = next((each.statement.text for each in self._of(Kind.WAITS_FOR_ALL)), "")
        span = self._site.span
        block = self._site.block
        earlier = [each.text for each in block.statements if each.end <= span.start][-1:]
        later = [each.text for each in block.statements if each.start >= span.end][:1]
        return [(barrier, bool(barrier) and side != [barrier]) for side in (earlier, later)]

    def _declarations(self, ending: list[str]) -> list[str]:
        site, file = self._site, self._file
        end = site.block.end if has_braces(site.block) else site.function.extent.end
        later = {name for name, _, _ in words(file, site.span.end, end)}
        lines: list[str] = []
        for other in reversed(self._of(Kind.DECLARES, Kind.TAKES)):
            statement = other.statement
            assert isinstance(statement, syntax.Declaration)
            names = {each.name for each in statement.variables}
            if hidden := names.intersection(name for name, _, _ in words(file, site.span.start, statement.start)):
                raise Refusal(f"line {statement.span.line} declares `{min(hidden)}` anew in the middle of the chain")
            code = "\n".join([*lines, *ending])
            is_used = any(name in later or uses_name(code, name) for name in names)
            if is_used and any(op.span in self._absorbed for op in other.ops):
                raise Refusal(f"`{min(names)}` would stay in a register, but is also needed outside the chain")
            if is_used or other.kind is Kind.TAKES:
                lines[:0] = _texts([other])
        return lines


def _is_in_ub(op: Op) -> bool:
    return any(ref.memory.space != "gm" for ref in op.reads + op.writes)


def may_order_copies(run: Run) -> bool:
    """The scalar pipe issues the copies, so its wait for the chain may be all that keeps one of them back."""
    kernel, first = run.launched.kernel, run.events[0]
    if any(op.event and op.event[0] != "V" and op.event[1] == "S" for op in kernel.ops(OpKind.WAIT_FLAG)):
        return True
    takes = {op.result.memory: op for op in kernel.ops(OpKind.ALLOC, OpKind.DEQUEUE) if isinstance(op.result, Ref)}
    for op in kernel.ops(OpKind.LOAD, OpKind.STORE):
        shared = [loop for loop in op.loops if first.is_inside(loop)]
        memories = (each for ref in op.reads + op.writes if ref.memory.space != "gm" for each in ref.memory.candidates)
        is_queued = all(each in takes and all(map(takes[each].is_inside, shared)) for each in memories)
        if not is_queued and (shared or op.order > first.order):
            return True
    return False


def _waiting_pipe(other: Other) -> str:
    return "".join({op.event[1] for op in other.ops if op.event})


def _texts(others: Sequence[Other]) -> list[str]:
    lines: list[str] = []
    for each in others:
        statement = each.statement
        lines += (comment.text.rstrip() for comment in each.comments if comment.start < statement.start)
        lines += copied(statement.file, statement.start, end_of_line(statement.file, statement.end))
    return lines


def _check_order(others: Sequence[Other]) -> None:
    given: set[object] = set()
    raised: Counter[object] = Counter()
    for other in others:
        for op in other.ops:
            if op.kind in (OpKind.ALLOC, OpKind.DEQUEUE) and op.receiver in given:
                raise Refusal(f"line {op.span.line} takes a buffer that the chain has just given back")
            if op.kind in (OpKind.ENQUEUE, OpKind.FREE):
                given.add(op.receiver)
            if op.kind in (OpKind.SET_FLAG, OpKind.WAIT_FLAG):
                raised[op.event] += 1 if op.kind is OpKind.SET_FLAG else -1
                if raised[op.event] < 0:
                    raise Refusal(f"line {op.span.line} waits for a flag that is set outside the chain")
    if any(raised.values()):
        raise Refusal("the chain sets a flag that it does not wait for")


def mentioned(lines: Sequence[str]) -> frozenset[str]:
    return Tokens("\n".join(line.partition("//")[0] for line in lines)).distinct
