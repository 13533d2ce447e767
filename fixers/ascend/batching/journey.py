"""The way that each row takes through its queue, checked to be the queue's only use."""

from __future__ import annotations

import re

from kernlint.analyzer.ascend.api import QUEUE_METHODS, Kind, Pipe
from kernlint.analyzer.ascend.events import Call, Op
from kernlint.analyzer.ascend.row_copies import RowCopy
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.ascend.users import users_of
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.source import SourceError
from kernlint.fixers.ascend.batching.call_site import CopySite, flat, statement_of
from kernlint.fixers.registry import Refusal

# The pipes that a queue orders, by its positions: the writer, then the reader.
_ORDERED = {
    ("VECIN",): (Pipe.MTE2, Pipe.V),
    ("VECOUT",): (Pipe.V, Pipe.MTE3),
    ("VECIN", "VECOUT"): (Pipe.MTE2, Pipe.MTE3),
}


class Journey:
    """`AllocTensor`, `EnQue`, `DeQue` and `FreeTensor`, once each in every pass, or a refusal."""

    def __init__(self, found: RowCopy, unit: Unit) -> None:
        self.found, self.unit = found, unit
        owner = found.copy.ub.memory.owner
        queue = next((each for each in found.kernel.queues if each.object is owner), None)
        if queue is None or len(queue.allocations) != 1 or not queue.object.is_tracked:
            raise Refusal("the row does not pass through one queue whose every use can be followed")
        self.queue, self.allocation = queue, queue.allocations[0]
        calls = [op for op in queue.ops_of(*QUEUE_METHODS.values()) if op.is_inside(found.loop)]
        if [op.kind for op in calls] != list(QUEUE_METHODS.values()) or not all(map(self._in_every_pass, calls)):
            raise Refusal(f"`{queue.name}` is not allocated, enqueued, dequeued and freed just once in each pass")
        self.alloc, self.enqueue, self.dequeue, self.free = self.calls = calls
        self.site = CopySite(found, unit)
        self.statements = {op: statement_of(op, unit) for op in (*calls, self.allocation.op)}
        self.element = self._element()
        try:
            self.users = users_of(unit, [self.allocation.op.span])
        except SourceError as error:
            raise Refusal(str(error)) from None
        self._check_accesses()
        self._check_sole_use()

    @property
    def is_in_one_function(self) -> bool:
        return all(op.call is self.found.loop.call for op in (*self.calls, self.site.event))

    def _in_every_pass(self, op: Op) -> bool:
        loop = self.found.loop
        return op.loops[0] is loop and not any(arm.is_inside(loop) for arm in op.guards)

    def _element(self) -> str:
        callees = [op.node.callee for op in (self.alloc, self.dequeue) if isinstance(op.node, syntax.Call)]
        written = [each.member.template_args or () for each in callees if isinstance(each, syntax.Member)]
        names = {flat(args[0]) if len(args) == 1 else "" for args in written}
        if len(names) != 1 or "" in names or self.alloc.args or self.dequeue.args:
            raise Refusal(f"`{self.queue.name}` is used in place, or with differing types or positions")
        return names.pop()

    def _check_accesses(self) -> None:
        found, name = self.found, self.queue.name
        accesses = [op for op in self.queue.ops if op.pipe and op.is_inside(found.loop)]
        before = [op for op in accesses if op.order < self.enqueue.order]
        after = [op for op in accesses if op.order > self.dequeue.order]
        own_side, other_side = (after, before) if self.site.storing else (before, after)
        if own_side != [found.op] or len(before) + len(after) < len(accesses) or not found.copy.ub.offset.is_exactly(0):
            raise Refusal(f"the tensor from `{name}` is not copied whole, by that one call")
        writer, reader = _ORDERED.get(self.queue.object.positions, (None, None))
        ordered = (Pipe.S, writer if self.site.storing else reader)
        if found.op.pipe is not (reader if self.site.storing else writer) or any(
            op.pipe not in ordered for op in other_side
        ):
            raise Refusal(f"`{name}` does not order the pipes that use its tensor")
        if not self.site.storing and any(op.pipe is Pipe.S for op in other_side):
            self._check_scalar_reads_wait()
        if self.site.storing and (not before or any(ref.memory.owner is self.queue.object for ref in before[0].reads)):
            raise Refusal(f"the tensor from `{name}` is read before it is written, so it may rely on its old contents")
        if any(op.order > self.free.order for op in accesses):
            raise Refusal(f"the tensor from `{name}` is used after it is freed")

    def _check_scalar_reads_wait(self) -> None:
        """The batch is loaded where the row was, so a wait that followed the load still does."""
        waits = self.found.loop.ops(Kind.WAIT_FLAG, Kind.BARRIER)
        if self.unit.options.auto_sync is False and not any(op.order > self.found.op.order for op in waits):
            raise Refusal("the scalar unit reads the row without waiting for it")

    def _check_sole_use(self) -> None:
        """By text, since a trace leaves out what its template arguments or its entry point do not reach."""
        ops = (*self.calls, self.site.event)
        helpers = {region for op in ops for region in op.ancestors() if region.is_inside(self.found.loop)}
        expected = {self.queue.name: len(self.calls) + 2}
        for helper in helpers:
            if not isinstance(helper, Call) or helper.function is None or helper.this is not self.queue.object.parent:
                raise Refusal("the rows pass through a helper that is no method of the kernel's class")
            if helper.this is None or not helper.certain or helper.function.template:
                raise Refusal(f"`{helper.function.name}` is overloaded, a template, or no method")
            expected[helper.function.name] = len(self.unit.symbols.twins(helper.function)) + 1
        for name, count in expected.items():
            if self._mentions(name) != count:
                raise Refusal(f"`{name}` is also used outside this loop")

    def _mentions(self, name: str) -> int:
        """Within the class or function that the queue belongs to, and in every other file that builds on it."""
        unit, holder = self.unit, self.queue.object.parent
        word = re.compile(rb"\b%b\b" % re.escape(name.encode()))
        others = sum(len(word.findall(each.file.code)) for each in self.users.units if each is not unit)
        if holder is None:
            call = self.allocation.op.call
            extents = [call.function.extent] if call and call.function else []
        else:
            record = holder.classes[0].record
            extents = [
                record.extent,
                *(each.extent for each in unit.symbols.methods(record) if not record.extent.contains(each.span)),
            ]
            derived = [
                each for each in unit.symbols.outline.records if record.name in (base.name for base in each.bases)
            ]
            if derived or any(extent.path != unit.source.path for extent in extents):
                return -1
            outside = re.compile(rb"(?:\.|->)\s*%b\b" % re.escape(name.encode()))
            others += sum(
                not any(each.start <= match.start() < each.end for each in extents)
                for match in outside.finditer(unit.file.code)
            )
        if any(unit.file.hides_code_in(extent.start, extent.end) for extent in extents):
            return -1
        return others + sum(len(word.findall(unit.file.code, extent.start, extent.end)) for extent in extents)
