"""Follows a row through its queue or `TBuf`, and refuses the uses of that buffer which a batch would break."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.accesses import queue_pipes
from kernlint.analyzer.ascend.analyses.row_copies import RowCopy, may_be_skipped
from kernlint.analyzer.ascend.api import QUEUE_KINDS, TENSOR_SPACES, OpKind, Role, Trait, spellings_with
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import definitions, reached_from
from kernlint.analyzer.cpp.tokens import Tokens, mentions
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.batching.call_site import CopySite, flat, statement_of
from kernlint.fixers.ascend.buffer_reuse import rides_on_hand_over, unordered_across, unordered_reuse
from kernlint.fixers.ascend.one_buffer_hazards import has_configuration
from kernlint.fixers.ascend.users import Users
from kernlint.fixers.registry import Refusal


class HandOver(NamedTuple):
    enqueue: Op
    dequeue: Op


def buffer_of(found: RowCopy) -> tuple[Object, Allocation]:
    buffer = found.copy.ub.memory.owner
    allocations = [each for each in found.kernel.allocations if each.buffer is buffer]
    if buffer is not None and len(allocations) > 1:
        raise Refusal(f"`{buffer.name}` is set up by several `InitBuffer` calls")
    if buffer is None or len(allocations) != 1 or not buffer.is_tracked:
        raise Refusal("the row does not lie in one queue or `TBuf` whose every use can be followed")
    if has_configuration(buffer):
        raise Refusal(f"`{buffer.name}` has a `TQueConfig`, which may fix the size of its buffers")
    return buffer, allocations[0]


class RowBuffer:
    """A row's buffer, which is one of three things, or a refusal:

    - a queue's, from `alloc` to `free` in each pass, with any number of `hand_overs` between;
    - a `TBuf`'s, from the `gets` of each pass;
    - either kind, taken before the loop and kept in the variable `held`.
    """

    def __init__(self, found: RowCopy, unit: TracedUnit, users: Users, *, is_general: bool) -> None:
        self.found, self.unit, self.users, self.loop = found, unit, users, found.op.loops[0]
        self.is_general = is_general
        """Whether the code also runs with other sizes, so that nothing may be assumed of them."""
        buffer, self.allocation = buffer_of(found)
        self.buffer, self.site = buffer, CopySite(found, unit, is_general=is_general)
        self.site.check_one_tensor()
        if any(map(found.loop.changes, found.copy.padding.values())):
            raise Refusal("the padding changes from row to row")
        self.accesses = [op for op in found.loop.ops() if any(map(self.owns, op.reads + op.writes))]
        self.alloc: Op | None = None
        self.free: Op | None = None
        self.hand_overs: list[HandOver] = []
        self.gets: list[Op] = []
        self.held = ""
        everywhere = [op for op in found.kernel.ops(OpKind.GET, *QUEUE_KINDS) if op.receiver is buffer]
        self.calls = [op for op in everywhere if op.is_inside(found.loop)]
        self.rewritten_calls = self.calls or self._taken_for_the_loop(everywhere)
        """The buffer's calls that the rewrite accounts for."""
        rewritten = {op.node for op in self.rewritten_calls}
        self.other_calls = [op for op in everywhere if op.node not in rewritten]
        """Those of other code, which go on taking the buffer from its start."""
        if not self.calls:
            self.held = self._variable_of(self.rewritten_calls)
        elif buffer.kind == "queue":
            self._follow_queue()
        else:
            self.gets = self.calls
        if any(op.node.file is not unit.file or not (op.call and op.call.function) for op in self.calls):
            raise Refusal(f"`{buffer.name}` is used in another file, a macro or a lambda")
        self.element = self._element(self.rewritten_calls)
        self._check_accesses()
        self.check_ordering([self])

    @property
    def is_in_one_function(self) -> bool:
        return all(event.call is self.found.loop.call for event in (*self.calls, self.site.event))

    @property
    def batched_hand_over(self) -> HandOver | None:
        """The `EnQue` and `DeQue` next to the copy, which a batch needs only once. The others stay in every pass."""
        if not self.hand_overs:
            return None
        nearest = self.hand_overs[-1 if self.site.storing else 0]
        first, last = sorted((self.found.op.order, nearest.enqueue.order))
        return None if any(first < op.order < last for op in self.accesses) else nearest

    def owns(self, ref: Ref) -> bool:
        return any(memory.owner is self.buffer for memory in ref.memory.candidates)

    def statement(self, op: Op) -> syntax.Stmt:
        return statement_of(op, self.unit)

    def _follow_queue(self) -> None:
        kinds = [op.kind for op in self.calls]
        expected = [OpKind.ALLOC, *[OpKind.ENQUEUE, OpKind.DEQUEUE] * (len(kinds) // 2 - 1), OpKind.FREE]
        if kinds != expected or any(op.loops[0] is not self.loop or may_be_skipped(op, self.loop) for op in self.calls):
            raise Refusal(f"`{self.buffer.name}` is not allocated, handed over and freed just once in each pass")
        self.alloc, *between, self.free = self.calls
        self.hand_overs = list(map(HandOver, between[::2], between[1::2]))

    def _taken_for_the_loop(self, calls: list[Op]) -> list[Op]:
        """Of several `Get` calls, the last that the loop's own function makes before it."""
        loop = self.found.loop
        own = [op for op in calls if op.kind is OpKind.GET and op.call is loop.call and op.order < loop.order]
        return own[-1:] or calls

    def _variable_of(self, calls: list[Op]) -> str:
        """The variable that keeps a tensor from before the loop."""
        kinds = [op.kind for op in calls]
        if kinds in ([OpKind.GET], [OpKind.ALLOC], [OpKind.ALLOC, OpKind.FREE]):
            statement = self.statement(calls[0])
            if isinstance(statement, syntax.Declaration) and not statement.variables[0].type.const:
                return statement.variables[0].name
            if isinstance(statement, syntax.ExprStmt) and isinstance(statement.expr, syntax.Assign):
                return flat(statement.expr.target).removeprefix("this->")
        raise Refusal(f"`{self.buffer.name}` is also used outside this loop, or its tensor is `const`")

    def _element(self, calls: list[Op]) -> str:
        takers = [op for op in calls if op.kind in (OpKind.ALLOC, OpKind.DEQUEUE, OpKind.GET)]
        callees = [op.node.callee for op in takers if isinstance(op.node, syntax.CallExpr)]
        written = [each.member.template_args or () for each in callees if isinstance(each, syntax.Member)]
        names = {flat(args[-1]) if args else "" for args in written}
        same_as_copied = all(
            isinstance(op.result, Ref) and str(op.result.element) == str(self.found.copy.ub.element) for op in takers
        )
        takes_whole_buffer = all(not op.args or op.api.operands == (Role.COUNT,) for op in takers)
        if len(names) != 1 or "" in names or not same_as_copied or not takes_whole_buffer:
            raise Refusal(f"`{self.buffer.name}` is used in place, at an offset, or with differing types")
        name, holder = names.pop(), self.buffer.parent
        of_the_class = {each.name for each in holder.classes[0].record.template} if holder and holder.classes else set()
        helpers = (op.call.function for op in takers if op.call and op.call is not self.found.loop.call)
        for function in filter(None, helpers):
            own = {each.name for each in function.template} | {each.name for each in function.body.aliases}
            if name in own - of_the_class:
                raise Refusal(f"the type `{name}` has that name only inside a helper")
        return name

    def _check_accesses(self) -> None:
        found, name = self.found, self.buffer.name
        at_the_end = self.accesses[-1 if self.site.storing else 0]
        if at_the_end is not found.op or not found.copy.ub.offset.is_exactly(0):
            raise Refusal(f"the tensor from `{name}` is not copied whole, by that one call")
        for op in self.accesses:
            in_the_queue = any(each.enqueue.order < op.order < each.dequeue.order for each in self.hand_overs)
            is_unowned = self.alloc and self.free and not self.alloc.order < op.order < self.free.order
            if in_the_queue or is_unowned or not op.is_inside(self.loop):
                raise Refusal(f"line {op.span.line} uses the tensor from `{name}` while the pass does not hold it")
            if any(ref.memory.alternatives for ref in op.reads + op.writes if self.owns(ref)):
                raise Refusal(f"line {op.span.line} may use `{name}` or another buffer")
        self.check_size_is_unused(self.accesses)

    def check_size_is_unused(self, accesses: Sequence[Op]) -> None:
        for op in accesses:
            numbers = (each for each in op.args if isinstance(each, Value) and not each.is_float)
            if op.kind is OpKind.COMPUTE and not any(numbers) and not any(isinstance(each, Object) for each in op.args):
                raise Refusal(f"`{op.spelling}` on line {op.span.line} has no count, so works on the whole tensor")
        symbols = self.unit.symbols
        holders = [self.found.loop.span, *(op.call.function.extent for op in accesses if op.call and op.call.function)]
        holders += (each.extent for each in self.unit.functions if self.other_calls)
        # A helper that only asks for the size leaves nothing in the trace.
        named = (each for span in holders for word in Tokens(span.text).distinct for each in definitions(symbols, word))
        takers = (
            each for each in named if any(one.type.name in TENSOR_SPACES or each.template for one in each.parameters)
        )
        spans = [*holders, *(each.extent for each in reached_from(symbols, takers))]
        if any(mentions(span.text.encode(), *spellings_with(Trait.READS_SIZE)) for span in spans):
            raise Refusal("the code asks a tensor for its size, which a batch changes")

    def check_ordering(self, batched: Sequence[RowBuffer]) -> None:
        """Refuses unless each row's pipes are already ordered, since a batch keeps that ordering and adds none."""
        copy, storing = self.found.op, self.site.storing
        ordered = {queue_pipes(each.enqueue) for each in self.hand_overs}
        ordered |= {op.event for op in self.loop.ops(OpKind.WAIT_FLAG)}
        drains = any(op.barrier_pipe == "ALL" for op in self.loop.ops(OpKind.BARRIER))
        others = [op for op in self.accesses if op is not copy]
        nearest = [op for op in others if op.writes and self.owns(op.writes[0])][-1:] if storing else others[:1]
        for op in nearest:
            is_automatic = op.pipe is Pipe.S and self.unit.options.auto_sync is not False
            if not (drains or is_automatic or ((op.pipe, copy.pipe) if storing else (copy.pipe, op.pipe)) in ordered):
                raise Refusal(f"`{self.buffer.name}` does not order the pipes that use its tensor, nor does a flag")
        buffers, refills = [each.buffer for each in batched], [each.alloc for each in batched if each.alloc]
        if self.alloc and (reason := next(unordered_reuse(self.found.kernel, copy.loops[-1], buffers), None)):
            raise Refusal(reason)
        if self.alloc and (reason := next(unordered_across(self.found.kernel, refills), None)):
            raise Refusal(reason)
        if self.batched_hand_over and (other := rides_on_hand_over(self.found.kernel, copy, buffers)):
            raise Refusal(f"the copy on line {other.span.line} relies on each row's `EnQue` too")
