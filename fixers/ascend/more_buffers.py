"""Gives streamed queues more buffers: outright where that provably fits, with smaller tiles, or else under a guard."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.analyses.streams import Stream, streams_of
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.host.declared_ub import reserved_bytes
from kernlint.analyzer.ascend.ir.buffers import Allocation, exclusive, whole_blocks
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.analyzer.symbolic.facts import proved
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Range
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.buffer_guard import BufferGuard
from kernlint.fixers.ascend.deeper_queues import QueueObligations
from kernlint.fixers.ascend.guard_check import check_guard
from kernlint.fixers.ascend.host_sizes import HostSizes, by_pipe
from kernlint.fixers.ascend.one_buffer_hazards import reliance_on_one_buffer
from kernlint.fixers.ascend.pass_ordering import barriers_between_stores
from kernlint.fixers.ascend.proving.prover import Outcome, Prover
from kernlint.fixers.ascend.tuning.room import counts_by_constant, room_for
from kernlint.fixers.ascend.tuning.settings import Setting
from kernlint.fixers.ascend.users import Users, place, users_of
from kernlint.fixers.registry import Candidate, Proof, Refusal
from kernlint.verifier.ascend import CountedLoop, Fallback, Measure, speed_verifier, tuning_verifier

_NAMES_SHOWN = 4


@dataclass
class Deepening:
    """Gives some streams `count` buffers: outright, with smaller tiles, or under a guard."""

    unit: TracedUnit
    users: Users
    obligations: QueueObligations
    streams: Sequence[Stream]
    count: int
    _tiles_stay: str = ""
    """Why the host's tiles cannot be made smaller."""

    def candidates(self) -> list[Candidate]:
        for budget in self._budgets:
            self._check(budget)
        bounds = self.unit.options.bounds
        totals = [budget.most_bytes(bounds) for budget in self._budgets]
        if all(total is not None and total <= self._limit for total in totals):
            return [self._outright(max(filter(None, totals)), "")]
        launched = proved(self._host.total_bytes())
        is_tight = launched is None or launched.high > self._limit
        if is_tight and self._fewer == 1 and (retiled := self._with_smaller_tiles()):
            return retiled
        return [self._with_the_same_tiles(totals, launched)]

    def _with_the_same_tiles(self, totals: Sequence[int | None], launched: Range | None) -> Candidate:
        for budget, total in zip(self._budgets, totals, strict=True):
            is_constant = all(each.bytes is not None for each in budget.allocations)
            if (needed := (is_constant and total) or budget.least_bytes) > self._limit:
                raise self._no_room(f"the kernel would take {needed:,} bytes of UB, and may use {self._limit:,}")
        if launched is not None:
            if launched.high <= self._limit:
                source = f", by the host's tiling at {self._host_line()}" if self._host.origin else ""
                return self._outright(int(launched.high), source)
            if launched.low > self._limit:
                raise self._no_room(
                    f"with the host's tiles the kernel would take at least {launched.low:,} bytes of UB, "
                    f"and may use {self._limit:,}"
                )
        fit = self.obligations.fit(self.count, self._limit)
        if not fit.open and fit.proofs:
            return self._judged(self._new_counts, "", [], None, fit)
        guard = self._guard()

        def fallback(limit: int) -> Mapping[Path, bytes]:
            return apply_edits([*guard.edits(limit), *self._barriers])

        return self._judged(guard.edits(self._guard_limit), " where they fit", list(self._reach()), fallback, fit)

    def _with_smaller_tiles(self) -> list[Candidate]:
        try:
            settings = room_for(self.unit, dict.fromkeys(self.obligations.places, self.count))
        except Refusal as refusal:
            self._tiles_stay = str(refusal)
            return []
        proved_for = [(each, proofs) for each in settings if (proofs := self._proofs_under(each))]
        edits = [*counts_by_constant(self.streams, self.count, self.unit), *self._barriers] if proved_for else []
        title = f"give {self._listed} {self.count} buffers, and "
        retilings = [replace(each.retiling(edits), title=title + each.title) for each, _ in proved_for]
        region = [stream.allocation.op.span for stream in self.streams]
        verify = tuning_verifier(region, retilings, [_passes(stream) for stream in self.streams if stream.is_main])
        return [
            Candidate(title + each.title, [*each.edits, *edits], verify, proofs=proofs) for each, proofs in proved_for
        ]

    def _proofs_under(self, setting: Setting) -> list[Proof]:
        """What was proved from the host's tiling must hold for the new one. Empty if it does not."""
        streams = self._streams_in(setting.rewritten)
        spans = {stream.allocation.op.span for stream in streams}
        obligations = QueueObligations(Prover(setting.rewritten), users_of(setting.rewritten, spans), streams)
        proofs = [*setting.proofs, *obligations.required, *obligations.stores.proofs]
        return proofs if len(obligations.stores.open) <= len(self.obligations.stores.open) else []

    def _streams_in(self, rewritten: TracedUnit) -> list[Stream]:
        kernel = rewritten.kernels[self.unit.kernels.index(self.streams[0].kernel)]
        lines = {(stream.name, stream.allocation.op.span.line) for stream in self.streams}
        found = [each for each in streams_of(kernel) if (each.name, each.allocation.op.span.line) in lines]
        if not found:
            raise Refusal("the queues could not be found again with the new tiles")
        return found

    @property
    def _listed(self) -> str:
        names = list(dict.fromkeys(f"`{stream.name}`" for stream in self.streams))
        return ", ".join(names[:_NAMES_SHOWN]) + f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)

    @cached_property
    def _barriers(self) -> list[Edit]:
        return barriers_between_stores(self.obligations.stores.open, self.unit)

    @property
    def _new_counts(self) -> list[Edit]:
        return [Edit.replace(stream.allocation.op.argument(1).span, str(self.count)) for stream in self.streams]

    def _outright(self, most: int, source: str) -> Candidate:
        note = f"the kernel now takes at most {most:,} of {self._limit:,} bytes of UB{source}"
        return self._judged(self._new_counts, "", [note], None, Outcome())

    def _guard(self) -> BufferGuard:
        refusals, reserve = [], self._host.reserve * (self._guard_limit < self._limit)
        for moves_calls in (False, True):
            guard = BufferGuard(self.unit, self._own_budget, self._fewer, self.count, moves_calls, reserve)
            try:
                project = self.unit.project.with_changes(apply_edits(guard.edits(self._guard_limit)))
                check_guard(project, self.users, self._budgets, self._fewer, self._limit)
            except Refusal as refusal:
                refusals.append(str(refusal))
            else:
                return guard
        raise self._no_room(refusals[0])

    @property
    def _fewer(self) -> int:
        return self.streams[0].count.integer or 1

    @cached_property
    def _budgets(self) -> list[Budget]:
        """One for each time that a kernel sets the queues up."""
        places = self.obligations.places
        found = []
        for kernel in self.users.kernels:
            for anchors in by_pipe(each for each in kernel.allocations if place(each) in places):
                found.append(Budget(kernel, anchors, dict.fromkeys(anchors, self.count)))
        return found

    @property
    def _own_budget(self) -> Budget:
        return next(budget for budget in self._budgets if self.streams[0].allocation in budget.anchors)

    @cached_property
    def _limit(self) -> int:
        return self.users.ub_limit - max(reserved_bytes(budget) for budget in self._budgets)

    @property
    def _guard_limit(self) -> int:
        """A second budget in the kernel must not spend what the host's keeps free."""
        return min(self._limit, self.users.ub_limit - self._host.reserve)

    def _check(self, budget: Budget) -> None:
        kernel, bounds = budget.kernel, self.unit.options.bounds
        where = "" if kernel.unit is self.unit else f" (in `{kernel.name}`, {kernel.unit.source.path.name})"
        streams = {stream.allocation: stream for stream in streams_of(kernel)}
        names = {stream.name for stream in self.streams}
        for anchor in budget.anchors:
            if anchor.op.call is None or anchor.op.call.function is None:
                raise Refusal(f"`{anchor.buffer.name}` is set up inside a macro or lambda")
            if not anchor.count.is_exactly(self._fewer) or anchor.buffer.name not in names:
                raise Refusal(f"the call on line {anchor.op.span.line} also sets up other queues or counts{where}")
            if not anchor.buffer.is_tracked:
                raise Refusal(f"`{anchor.buffer.name}` is used by code that cannot be followed{where}")
            if anchor in streams and (reason := reliance_on_one_buffer(streams[anchor])):
                raise Refusal(reason + where)
            if anchor not in streams and _refills(kernel, anchor) > 1:
                raise Refusal(f"`{anchor.buffer.name}` is also used as something other than a stream{where}")
        if budget.blind_spot:
            raise Refusal(f"the kernel's UB use cannot be added up: {budget.blind_spot}{where}")
        if reason := budget.excess_buffers(bounds):
            raise Refusal(reason + where)

    @cached_property
    def _size_inputs(self) -> set[str]:
        return _input_names(each.size for budget in self._budgets for each in budget.allocations)

    @cached_property
    def _host(self) -> HostSizes:
        launched = self.obligations.prover.launches_reaching(self.streams[0].allocation.op)
        return HostSizes(launched, self.obligations.places, self.count)

    def _host_line(self) -> str:
        assert self._host.origin is not None
        path, root = self._host.origin.span.path, self.unit.project.root
        return f"{path.relative_to(root) if path.is_relative_to(root) else path}:{self._host.origin.span.line}"

    def _no_room(self, reason: str) -> Refusal:
        times = self.count - self._fewer
        sizes = [stream.allocation.size.integer for stream in self.streams]
        if None in sizes:
            terms = [" ".join(stream.allocation.op.argument(2).text.split()) for stream in self.streams]
            extra = f"`{' + '.join(terms)}`" if times == 1 else f"{times} times `{' + '.join(terms)}`"
        else:
            extra = f"{times * sum(whole_blocks(size or 0) for size in sizes):,}"
        advice = "make the tiles smaller" + ", or declare `bounds` for the sizes" * bool(self._size_inputs)
        if self._host.origin:
            advice = f"leave room for them in the host's tiling, at {self._host_line()}"
        if self._tiles_stay:
            advice += f" (that is not done for you, since {self._tiles_stay})"
        if self.users.ub_limit < self.unit.ub.largest:
            advice += (
                f"; the budget is for the smallest chip ({self.users.ub_limit // KIB} KiB), unless `--target` says"
            )
        return Refusal(f"{reason}; the new buffers need {extra} more bytes: {advice}")

    def _reach(self) -> Iterator[str]:
        """Up to which size the guard helps."""
        budget = self._own_budget
        sizes = [each.size for each in budget.allocations]
        names = _input_names(sizes)
        elements = {part.name: 4 for size in sizes for part in size.walk() if is_element_size(part)}
        room = self._guard_limit - BLOCK_BYTES * budget.buffer_total({})

        def needed(size: int) -> int:
            return budget.most_bytes({**elements, **dict.fromkeys(names, size)}) or room + 1

        if len(names) == 1 and (largest := bisect_right(range(1, 1 << 20), room, key=needed)):
            kind = " with 4-byte elements" * bool(elements)
            yield f"it helps up to `{names.pop()}` = {largest:,}{kind}; above that the kernel runs as before"
        else:
            share = f"1/{self.count}" if self.count > 2 else "half"
            yield (
                f"it helps while one buffer of each streamed queue takes at most {share} of what the other buffers "
                f"leave of {self._guard_limit:,} bytes; above that the kernel runs as before"
            )
        if self._tiles_stay:
            yield f"the tiles stay as they are, since {self._tiles_stay}"
        if self._host.origin and self._host.origin.divides_ub:
            yield f"the host sizes tiles from UB at {self._host_line()}, so shapes that fill UB do not gain"

    def _judged(
        self, edits: Sequence[Edit], suffix: str, notes: list[str], fallback: Fallback | None, fit: Outcome
    ) -> Candidate:
        proofs = [*self.obligations.required, *fit.proofs, *self.obligations.stores.proofs]
        notes = [
            *notes,
            *(
                f"a barrier is added, since nothing proves that {each.claim}"
                for each in self.obligations.stores.open[:1]
            ),
        ]
        guarded = dict.fromkeys(each.events[-1].span for each in self.obligations.stores.open)
        verify = speed_verifier(
            # A barrier that no launch meets would cost nothing there.
            [*(stream.allocation.op.span for stream in self.streams), *guarded],
            measure=Measure.KERNEL,
            repeated=[_passes(stream) for stream in self.streams if stream.is_main],
            fallback=fallback,
            notes=notes,
            probes=self.obligations.stores.probes,
        )
        return Candidate(
            f"give {self._listed} {self.count} buffers{suffix}", [*edits, *self._barriers], verify, proofs=proofs
        )


def _input_names(values: Iterable[Value]) -> set[str]:
    """The parameters and tiling fields that some values are computed from."""
    return {each.name.rpartition(".")[2] for each in walk_all(values) if each.op in (Opcode.INPUT, Opcode.FIELD)}


def _refills(kernel: Kernel, allocation: Allocation) -> int:
    """How many buffers the queue hands out, counting a loop as two."""
    ops = (op for queue in kernel.queues if queue.object is allocation.buffer for op in queue.ops_of(OpKind.ALLOC))
    return sum(2 if op.loops else 1 for op in ops)


def _passes(stream: Stream) -> CountedLoop:
    refills = [op for op in stream.queue.ops_of(OpKind.ALLOC) if op.loops]
    alike = [op for op in stream.loop.ops(OpKind.ALLOC) if op.node is stream.refill.node]
    sharers = {op.receiver for op in alike if not exclusive(op, stream.refill)}
    # A launch may run another class on the same base, which takes its buffers elsewhere but frees them here.
    frees = stream.loop.ops(OpKind.FREE)
    shared = {op.node for op in frees if op.receiver is not stream.queue.object}
    own = [op for op in frees if op.node not in shared]
    return CountedLoop(tuple(dict.fromkeys(op.span for op in (*refills, *own))), len(sharers))
