"""Takes a loop's full barriers out one by one, and puts back only the waits that some pair of accesses then lacks.

A wait in a barrier's place runs whenever the barrier did, so the pairs that it serves need no further proof.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from kernlint.analyzer.ascend.analyses.streams import Stream
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.ordering.events import EventWriter, Pipes, declares, open_flags
from kernlint.fixers.ascend.ordering.hazards import Hazard, Hazards
from kernlint.fixers.ascend.ordering.other_cores import require_no_signals
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.proving.whole_runs import whole_runs
from kernlint.fixers.ascend.statements import has_braces, replacement, whole_statement
from kernlint.fixers.ascend.waiting import stand_in
from kernlint.fixers.registry import Candidate, Proof, Refusal
from kernlint.verifier.ascend import Measure, speed_verifier

_WAITS: tuple[Pipes, ...] = (
    ("MTE3", "MTE2"), ("V", "MTE2"), ("MTE2", "V"), ("MTE3", "V"), ("V", "MTE3"), ("MTE2", "MTE3"),
    ("V", "V"), ("MTE2", "MTE2"), ("MTE3", "MTE3"),
)  # fmt: skip
"""In the order in which they are tried and written: one that follows may then be implied by those before it."""
_MOST_EVENTS = 3
"""More of them hold up as much as the barrier does."""

Runs = Sequence[tuple[Op, LaunchedKernel]]


class _Trace:
    """One entry point's hazards, under the barriers as they stand so far."""

    def __init__(self, launched: LaunchedKernel, prover: Prover, barriers: Sequence[Op]) -> None:
        require_no_signals(launched.kernel)
        self.hazards = Hazards(launched, prover)
        self._links: dict[Hazard, list[Op] | None] = dict.fromkeys(self.hazards.across(barriers))

    def exposed(self, barriers: Sequence[Op]) -> list[Hazard]:
        """Takes some barriers out, and returns the hazards across them that nothing else orders."""
        self.hazards.waits.drop(barriers)
        suspects = [each for each, links in self._links.items() if links is None or not set(links).isdisjoint(barriers)]
        return self.unordered([each for each in suspects if any(map(each.passes, barriers))])

    def unordered(self, hazards: Sequence[Hazard]) -> list[Hazard]:
        self._links.update((each, self.hazards.links(each)) for each in hazards)
        return [each for each in hazards if self._links[each] is None and not self.hazards.is_apart(each)]

    def put(self, barriers: Sequence[Op], pipes: Pipes) -> list[Op]:
        is_barrier = pipes[0] == pipes[1]
        kinds = [OpKind.BARRIER] if is_barrier else [OpKind.SET_FLAG, OpKind.WAIT_FLAG]
        mode = f"PIPE_{pipes[0]}" if is_barrier else "_".join(pipes)
        links = [stand_in(barrier, None, kind, mode) for barrier in barriers for kind in kinds]
        for link in links:
            self.hazards.waits.add(link)
        return links

    def restore(self, barriers: Sequence[Op], links: Sequence[Op]) -> None:
        self.hazards.waits.drop(links)
        for barrier in barriers:
            self.hazards.waits.add(barrier)
        # What was found under the waits that are gone again must be found anew.
        self._links.update({each: None for each, used in self._links.items() if used and set(used) & set(links)})


def narrowed(stream: Stream, unit: TracedUnit) -> Candidate:
    prover, writer, reported = Prover(unit), EventWriter(unit), stream.full_barriers[0]
    inside = (op for op in stream.loop.ops(OpKind.BARRIER) if op.barrier_pipe == "ALL")
    barriers = list({op.span: op for op in inside if op.node.file is reported.node.file}.values())
    runs = {reported.span: whole_runs(prover, reported)}
    for barrier in (each for each in barriers if each.span not in runs):
        with suppress(Refusal):  # One that no entry point reaches stays.
            runs[barrier.span] = whole_runs(prover, barrier)
    everywhere = [run for each in runs.values() for run in each]
    traces = {
        kernel: _Trace(launched, prover, _runs_of(kernel, everywhere))
        for kernel, launched in {launched.kernel: launched for _, launched in everywhere}.items()
    }
    edits, kept, needed = [], [], list[Pipes]()
    for barrier in (each for each in barriers if each.span in runs):
        try:
            edit, waits = _narrow(barrier, runs[barrier.span], traces, writer)
        except Refusal as refusal:
            if barrier.span == reported.span:
                raise
            kept.append(str(refusal))
        else:
            edits.append(edit)
            needed += waits
    ordered = Proof.of("every two accesses that a barrier ordered are ordered still", (each.span for each in edits))
    proofs = dict.fromkeys([ordered, *(proof for each in traces.values() for proof in each.hazards.proofs)])
    verify = speed_verifier([reported.span], measure=Measure.KERNEL, repeated=[stream.copy.span], notes=kept[:3])
    return Candidate(_title(len(edits), needed), edits, verify, proofs=list(proofs))


def _runs_of(kernel: Kernel, runs: Runs) -> list[Op]:
    return [op for op, launched in runs if launched.kernel is kernel]


def _narrow(barrier: Op, runs: Runs, traces: dict[Kernel, _Trace], writer: EventWriter) -> tuple[Edit, list[Pipes]]:
    """The edit for one barrier, and the waits that it leaves. If this refuses, the traces are as they were."""
    statement, block = whole_statement(barrier)
    subject = f"the barrier on line {barrier.span.line}"
    for op, launched in runs:
        if flags := open_flags(launched.kernel, op):
            raise Refusal(f"{subject} may order the flag on line {flags[0].span.line}")
    places = {trace: ops for kernel, trace in traces.items() if (ops := _runs_of(kernel, runs))}
    exposed = {trace: trace.exposed(ops) for trace, ops in places.items()}
    added: dict[_Trace, list[Op]] = {trace: [] for trace in places}
    waits: list[Pipes] = []
    try:
        if fenced := next((each for found in exposed.values() for each in found if each.fence), None):
            lines = fenced.first.span.line, fenced.last.span.line
            raise Refusal(f"{subject} orders {fenced.fence} (line {lines[0]} before line {lines[1]})")
        for pipes in _WAITS:
            if any(_pipes(each) == pipes for found in exposed.values() for each in found):
                waits.append(pipes)
                for trace, ops in places.items():
                    added[trace] += trace.put(ops, pipes)
                    exposed[trace] = [each for each in trace.unordered(exposed[trace]) if _pipes(each) != pipes]
        if any(exposed.values()) or sum(source != target for source, target in waits) > _MOST_EVENTS:
            raise Refusal(f"{subject} is needed between nearly all pipes")
        lines_by_wait = [writer.lines(pipes, [(op, each.kernel) for op, each in runs]) for pipes in waits]
        if None in lines_by_wait:
            raise Refusal(f"no event ID is known to be free in place of {subject}")
    except Refusal:
        for trace, ops in places.items():
            trace.restore(ops, added[trace])
        raise
    code = [line for each in lines_by_wait for line in each or ()]
    if declares(code) and not has_braces(block):
        code = ["{", *Printer.following(statement.file.code).indented(code), "}"]
    return replacement(statement, code), waits


def _pipes(hazard: Hazard) -> Pipes:
    return str(hazard.first.pipe), str(hazard.last.pipe)


def _title(count: int, waits: Sequence[Pipes]) -> str:
    barriers = "the full barrier" if count == 1 else f"{count} full barriers"
    names = dict.fromkeys(f"`PIPE_{one}`" if one == other else f"`{one}_{other}`" for one, other in waits)
    return f"narrow {barriers} to {', '.join(names)}" if waits else f"remove {barriers}"
