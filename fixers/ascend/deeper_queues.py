"""The obligations of giving some queues more buffers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.analyses.streams import Stream
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.fixers.ascend.host_sizes import by_pipe
from kernlint.fixers.ascend.one_buffer_hazards import buffers_are_interchangeable
from kernlint.fixers.ascend.pass_ordering import loads_miss_stores, stores_stay_apart
from kernlint.fixers.ascend.proving.prover import Obligation, Outcome, Prover, Statement
from kernlint.fixers.ascend.proving.ub_fit import fits
from kernlint.fixers.ascend.users import Users, place
from kernlint.fixers.registry import Proof

_State = Callable[[Op, list[Allocation], Kernel], Iterable[Obligation]]
"""It is given a call that sets a queue up, and all that do so for the queues of its object."""


class QueueObligations:
    def __init__(self, prover: Prover, users: Users, streams: Sequence[Stream]) -> None:
        self.prover, self._users, self._first = prover, users, streams[0]
        set_ups = {place(stream.allocation): stream.allocation.op for stream in streams}
        self.places = set(set_ups)
        # A set-up in another arm of an `if` runs in other launches, which need the proofs too.
        self._others = list(set_ups.values())[1:]

    @cached_property
    def required(self) -> list[Proof]:
        """Those that no guard can stand in for. Raises `Refusal`."""
        first, state = self._first, self._each(lambda _, anchors, kernel: _required(anchors, kernel))
        return self.prover.require(first.allocation.op, first.kernel, state, self._users.kernels, self._others)

    @cached_property
    def stores(self) -> Outcome:
        return self._decide(lambda _, anchors, kernel: stores_stay_apart(kernel, {each.buffer for each in anchors}))

    def fit(self, count: int, limit: int) -> Outcome:
        """For sizes that fit only because they depend on each other, which ranges cannot show."""
        return self._decide(partial(_fits, count, limit))

    def _decide(self, state: _State) -> Outcome:
        first = self._first
        return self.prover.decide(
            first.allocation.op, first.kernel, self._each(state), self._users.kernels, self._others
        )

    def _each(self, state: _State) -> Statement[Op]:
        def for_one_run(op: Op, kernel: Kernel) -> Iterable[Obligation]:
            groups = by_pipe(each for each in kernel.allocations if place(each) in self.places)
            # The first in a block speaks for the rest.
            firsts = (next((each.op for each in anchors if each.op.parent is op.parent), None) for anchors in groups)
            own = (anchors for anchors, first in zip(groups, firsts, strict=True) if first is op)
            return (obligation for anchors in own for obligation in state(op, anchors, kernel))

        return for_one_run


def _required(anchors: list[Allocation], kernel: Kernel) -> Iterator[Obligation]:
    buffers = {each.buffer for each in anchors}
    for queue in (each for each in kernel.queues if each.object in buffers):
        yield from buffers_are_interchangeable(queue)
    yield from loads_miss_stores(kernel, buffers)


def _fits(count: int, limit: int, op: Op, anchors: list[Allocation], kernel: Kernel) -> Iterator[Obligation]:
    return fits(Budget(kernel, anchors, dict.fromkeys(anchors, count)), limit, op)
