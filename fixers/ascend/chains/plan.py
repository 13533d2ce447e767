"""Proves what a chain's vector function needs, and decides what it stores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.api.register_forms import READERS_OF_LAST_REDUCTION
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.fixers.ascend.chains.dataflow import Dataflow
from kernlint.fixers.ascend.chains.element_types import bindings_of, size_of
from kernlint.fixers.ascend.chains.paths import paths_of
from kernlint.fixers.ascend.chains.placement import Buffers, counts, has_elements
from kernlint.fixers.ascend.chains.schedule import Action, Stage, meetings, schedule
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.chains.values import Operand, Write
from kernlint.fixers.ascend.proving.prover import Obligation, Outcome, Prover
from kernlint.fixers.registry import Proof, Refusal


class Plan:
    def __init__(self, site: Site, prover: Prover) -> None:
        self._prover = prover
        every = [Dataflow(path) for path in paths_of(site)]
        self.bindings = {flow: found for flow in every if (found := bindings_of(flow))}
        """For each way through each run that can be built."""
        self.flows = list(self.bindings)
        if not self.flows:
            raise Refusal("the 950 does not take the chain's calls with any type that it may get")
        self._proofs: dict[str, Proof] = {}
        self.needs_elements = False
        """Whether the function must not run with a count of 0, which leaves a reduction's destination as it is."""
        kernels = dict.fromkeys(flow.path.run.launched.kernel for flow in self.flows)
        self._buffers = {kernel: self._buffers_of(kernel) for kernel in kernels}
        for flow in self.flows:
            steps = (each.op for each in flow.counted)
            self._require(flow, [*counts(flow, steps, may_be_longer=True), *self._hand_overs(flow)])
        # What one run needs in UB, all store.
        kept = {
            (f.path.truths, each.step.position) for f in self.flows for each in f.writes if self._is_needed(f, each)
        }
        self.stages: dict[Dataflow, list[Stage]] = {}
        for flow in self.flows:
            stored = [each for each in flow.writes if (flow.path.truths, each.step.position) in kept]
            self._check_stores(flow, stored)
            self.stages[flow] = schedule(flow, stored)
            self._require(flow, list(self._accesses(flow)))

    @property
    def proofs(self) -> list[Proof]:
        return list(self._proofs.values())

    @property
    def reorders_sums(self) -> bool:
        return any(op.has(Trait.REDUCES) and op.has(Trait.ADDS) for flow in self.flows for op in flow.forms)

    def _buffers_of(self, kernel: Kernel) -> Buffers:
        flows = [each for each in self.flows if each.path.run.launched.kernel is kernel]
        if any(op.has(Trait.REDUCES) for flow in flows for op in flow.forms):
            texts = (kernel.unit.project.source(path).data for path in kernel.unit.symbols.paths)
            if any(mentions(text, *READERS_OF_LAST_REDUCTION) for text in texts):
                raise Refusal("the kernel reads a reduction's result from a special register")
        return Buffers(kernel, [read for flow in flows for read in flow.reads])

    def _decide(self, flow: Dataflow, obligations: Sequence[Obligation]) -> Outcome:
        run = flow.path.run
        first, kernel = run.events[0], run.launched.kernel
        assert any(each is first for each, _ in self._prover.runs_of(first, kernel))
        return self._prover.decide(first, kernel, lambda event, _: obligations if event is first else ())

    def _require(self, flow: Dataflow, obligations: Sequence[Obligation]) -> None:
        run = flow.path.run
        first, kernel = run.events[0], run.launched.kernel
        assert any(each is first for each, _ in self._prover.runs_of(first, kernel))
        self._note(self._prover.require(first, kernel, lambda event, _: obligations if event is first else ()))

    def _note(self, proofs: Sequence[Proof]) -> None:
        for proof in proofs:
            earlier = self._proofs.get(proof.claim, proof).lines
            self._proofs[proof.claim] = Proof(proof.claim, tuple(sorted({*earlier, *proof.lines})))

    def _apart(self, flow: Dataflow, one: Operand, other: Operand) -> Obligation:
        return self._buffers[flow.path.run.launched.kernel].apart(one, other)

    def _is_as_wide(self, flow: Dataflow, one: Operand, other: Operand) -> bool:
        if one.holds_bits or other.holds_bits:
            return other.holds_bits
        return all(size_of(each[one.kind]) >= size_of(each[other.kind]) for each in self.bindings[flow])

    def _hand_overs(self, flow: Dataflow) -> Iterator[Obligation]:
        """That each step gets just what the dataflow says."""
        targets = {each.step.op: each.tensor for each in flow.writes if not each.step.op.has(Trait.REDUCES)}
        for read in flow.reads:
            yield from (self._apart(flow, read.tensor, each.tensor) for each in read.passed)
            if (target := targets.get(read.tensor.op)) is None:
                continue
            if not target.starts_with(read.tensor):
                yield self._apart(flow, read.tensor, target)
            elif not self._is_as_wide(flow, read.tensor, target) or (read.tensor.count is None) != (
                target.count is None
            ):
                raise Refusal(f"line {target.op.span.line} overwrites its source while it still reads it")

    def _is_needed(self, flow: Dataflow, write: Write) -> bool:
        tensor = write.tensor
        for later in (each.tensor for each in flow.writes[flow.writes.index(write) + 1 :]):
            if (
                later.starts_with(tensor)
                and self._is_as_wide(flow, later, tensor)
                and self._covers(flow, later, tensor)
            ):
                return False
        obligations = self._buffers[flow.path.run.launched.kernel].unread(write)
        outcome = self._decide(flow, obligations) if obligations else None
        if outcome is None or outcome.open:
            return True
        self._note(outcome.proofs)
        return False

    def _covers(self, flow: Dataflow, later: Operand, tensor: Operand) -> bool:
        if tensor.count is None or later.count is None or equal(later.count, tensor.count):
            return tensor.count is None or later.count is not None
        return not self._decide(flow, list(counts(flow, [tensor.op, later.op]))).open

    def _check_stores(self, flow: Dataflow, stored: Sequence[Write]) -> None:
        if not stored:
            raise Refusal("nothing reads what the chain computes")
        for write in stored:
            tensor = write.tensor
            if tensor.holds_bits:
                raise Refusal(f"the bits that line {tensor.op.span.line} leaves in `{tensor.text}` may be read later")
            later = (each.tensor for each in stored[stored.index(write) + 1 :] if each.tensor.count is not None)
            if tensor.count is None and any(each.starts_with(tensor) for each in later):
                raise Refusal(f"the chain overwrites a part of what line {tensor.op.span.line} leaves")
        whole = [each.step.op for each in stored if each.tensor.count is not None]
        self._require(flow, list(counts(flow, [*whole, *(op for op in flow.forms if op.has(Trait.REDUCES))])))
        singles = [each.step.op for each in stored if each.tensor.count is None]
        if not all(op.has(Trait.REDUCES) for op in singles):
            self._require(flow, [has_elements(flow)])
        elif singles:
            self.needs_elements |= bool(self._decide(flow, [has_elements(flow)]).open)

    def _accesses(self, flow: Dataflow) -> Iterator[Obligation]:
        """In one loop, a pass must touch only its own elements. Barriers order the rest."""
        for earlier, later, together in meetings(self.stages[flow]):
            one, other = earlier.tensor, later.tensor
            assert one is not None and other is not None
            if not one.starts_with(other):
                yield self._apart(flow, one, other)
            elif together and one.count is not None and other.count is not None:
                is_alike = self._is_as_wide(flow, one, other) and self._is_as_wide(flow, other, one)
                if not is_alike or earlier.action is not Action.LOAD:
                    lines = f"{one.op.span.line} and {other.op.span.line}"
                    raise Refusal(f"lines {lines} use one place in two ways, which one loop cannot keep in order")
