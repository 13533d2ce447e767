"""What is proved about a loop's memory and count, in every run of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import permutations
from math import inf

from kernlint.analyzer.ascend.analyses.element_loops import is_on_a_cube_core, only_hands_on_totals
from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of, first_offset, is_on_a_block
from kernlint.analyzer.ascend.api import BLOCK_BYTES, VECTOR_BYTES, OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Call, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.solver import Term, all_of, any_of
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.elements.addresses import (
    apart,
    bytes_touched,
    fixed_part,
    in_a_pass,
    is_whole_blocks,
    starts_on_a_block,
)
from kernlint.fixers.ascend.elements.passes import Pass
from kernlint.fixers.ascend.elements.placing import Freedoms
from kernlint.fixers.ascend.elements.renaming import may_rename
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.ascend.one_buffer_hazards import buffers_are_interchangeable
from kernlint.fixers.ascend.proving.prover import Obligation, Prover, Statement
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.waiting import runs_with
from kernlint.fixers.registry import Proof, Refusal

Key = tuple[Span, ...]
"""What identifies an access across traces: its place, and those of the calls in the loop that lead to it."""


def key_of(op: Op, loop: Loop) -> Key:
    return op.span, *(each.span for each in op.ancestors() if isinstance(each, Call) and each.is_inside(loop))


class Facts:
    def __init__(self, prover: Prover, loop: Loop, kernel: Kernel, streams: Mapping[Key, Stream]) -> None:
        self._prover, self._loop, self._kernel, self._streams = prover, loop, kernel, streams
        self._answers: dict[object, bool] = {}
        self.skipped = 0
        """How many of the first passes the rewrite leaves to the scalar loop."""
        self.proofs: list[Proof] = []

    def after(self, rest: Pass) -> Facts:
        """The same for what is left of a loop whose first passes are peeled off."""
        assert rest.loop.counter is not None
        streams = {key_of(op, rest.loop): stream for op, stream in rest.streams.items()}
        found = Facts(self._prover, self._loop, self._kernel, streams)
        found.skipped, found.proofs = rest.peeled - (rest.loop.counter.args[0].integer or 0), self.proofs
        return found

    @cached_property
    def runs(self) -> list[tuple[Loop, LaunchedKernel]]:
        return self._prover.runs_of(self._loop, self._kernel)

    @property
    def freedoms(self) -> Freedoms:
        return Freedoms(self.may_be_same, self.is_dead, self.has_whole_repeats, self.has_whole_blocks, self.may_rename)

    @property
    def open_types(self) -> dict[Stream, str]:
        """The streams whose elements have a macro's type."""
        accesses = ((self.stream_of(op, loop), op) for loop, _ in self.runs for op in loop.ops(*SCALAR_ACCESSES))
        kinds = ((stream, address_of(op).element) for stream, op in accesses)
        return {stream: kind.name for stream, kind in kinds if stream and not kind.is_arithmetic}

    def stream_of(self, op: Op, loop: Loop) -> Stream | None:
        return self._streams.get(key_of(op, loop))

    def _accesses(self, stream: Stream, loop: Loop) -> list[Op]:
        """One is enough, since all are at one address. The least conditional one says most."""
        found = [op for op in loop.ops(*SCALAR_ACCESSES) if self.stream_of(op, loop) == stream]
        return sorted(found, key=lambda op: len(op.guards))[:1]

    def _holds(self, key: object, state: Statement[Loop]) -> bool:
        if key not in self._answers:
            outcome = self._prover.decide(self._loop, self._kernel, state)
            self._answers[key] = not outcome.open
            self.proofs += () if outcome.open else outcome.proofs
        return self._answers[key]

    def require_independent_passes(self) -> None:
        for loop, launched in self.runs:
            if is_on_a_cube_core(loop, launched.kernel):
                raise Refusal(f"`{launched.kernel.name}` runs the loop on a cube core, which has no vector unit")
            if loop.trips is None or not only_hands_on_totals(loop) or is_seen_through_a_reference(loop):
                raise Refusal("in one of the loop's runs, a pass may read a variable that the one before has set")
        self.proofs += self._prover.require(self._loop, self._kernel, self._independent)

    def _independent(self, loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
        ops = loop.ops(*SCALAR_ACCESSES)
        stored = {self.stream_of(op, loop) for op in ops if op.writes}
        each_once = {(self.stream_of(op, loop) or op, bool(op.writes)): op for op in ops}
        for first, second in permutations(each_once.values(), 2):
            one, other = self.stream_of(first, loop), self.stream_of(second, loop)
            if one != other and (first.writes or second.writes):
                claim = f"no pass touches on line {second.span.line} what an earlier one did on line {first.span.line}"
                yield from apart(claim, first, second, loop, kernel, across=True)
        for first, second in permutations(ops, 2):
            one, other = self.stream_of(first, loop), self.stream_of(second, loop)
            # A source may be the destination under another name, as long as it is read first.
            is_read_first = not second.writes and second.order < first.order and other is not None and len(stored) == 1
            is_read_first &= address_of(first).element == address_of(second).element
            if first.writes and one != other and not is_read_first:
                claim = f"line {second.span.line} misses what line {first.span.line} stores"
                yield from apart(claim, first, second, loop, kernel, across=False)
        yield Obligation("no pass needs another's elements", [loop.ops()[0]], None)

    def may_be_same(self, one: Stream, other: Stream) -> bool:
        def state(loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
            for first, second in zip(self._accesses(one, loop), self._accesses(other, loop), strict=False):
                claim = f"`{one.at(False)}` is not `{other.at(False)}`"
                yield from apart(claim, first, second, loop, kernel, across=False)

        return not self._holds(("apart", one, other), state)

    def is_dead(self, stream: Stream) -> bool:
        def state(loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
            for op in self._accesses(stream, loop):
                memory = address_of(op).memory
                is_dead = memory.origin is OpKind.DEQUEUE and self._is_only_freed(memory, stream, loop, kernel)
                yield Obligation(f"`{stream.tensor}` is not read again", [op], None if is_dead else Scene.never)
                for queue in (each for each in kernel.queues if is_dead and each.object is memory.owner):
                    yield from buffers_are_interchangeable(queue)

        return self._holds(("dead", stream), state)

    def may_rename(self, target: Stream, source: Stream) -> bool:
        def state(loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
            for store, load in zip(self._accesses(target, loop), self._accesses(source, loop), strict=False):
                yield from may_rename(target.tensor, store, load, loop, kernel)

        is_whole = target.tensor.isidentifier() and target.first == "0" and not (target.in_gm or source.in_gm)
        is_plain = is_whole and all(isinstance(each, Op) for loop, _ in self.runs for each in loop.events)
        return is_plain and self.is_aligned(source) and self.is_dead(source) and self._holds(("renamed", target), state)

    def _is_only_freed(self, memory: Memory, stream: Stream, loop: Loop, kernel: Kernel) -> bool:
        taken = next(
            op for op in kernel.ops(OpKind.DEQUEUE) if isinstance(op.result, Ref) and op.result.memory is memory
        )
        if taken.loops != loop.loops or memory.owner is None or not memory.owner.is_tracked:
            return False
        # One that outlives its pass, or is read from a list, goes by another name there.
        frees = (op for op in kernel.ops(OpKind.FREE) if op.order > loop.order and touches(op, memory))
        free = next((op for op in frees if op.loops == loop.loops and runs_with(op, loop)), None)
        between = (op for op in kernel.ops() if free and loop.order < op.order < free.order)
        others = (each for op in between for ref in op.reads for each in ref.memory.candidates)
        if free is None or any(each.space != "gm" and each.owner is None and not each.is_unset for each in others):
            return False
        for op in (each for each in kernel.ops() if each.order > taken.order and touches(each, memory)):
            is_own = op.is_inside(loop) and self.stream_of(op, loop) == stream
            if not is_own and op.kind is not OpKind.FREE and (op.order > loop.order or op.kind is not OpKind.COMPUTE):
                return False
        return True

    def _about(self, stream: Stream, claim: str, goal: Callable[[Op, Loop, Kernel, Scene], Term]) -> bool:
        def state(loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
            for op in self._accesses(stream, loop):
                yield Obligation(claim, [op], partial(goal, op, loop, kernel))

        return self._holds(claim, state)

    def is_aligned(self, stream: Stream) -> bool:
        def goal(op: Op, loop: Loop, kernel: Kernel, scene: Scene) -> Term:
            if not starts_on_a_block(address_of(op).memory, kernel):
                return scene.never()
            if not self.skipped and is_whole_blocks(first_offset(op, loop), kernel, set()):
                return scene.always()
            return bytes_touched(op, loop, scene, self.skipped).start % BLOCK_BYTES == 0

        return self._about(stream, f"`{stream.at(False)}` starts on a 32-byte boundary", goal)

    def is_mostly_unaligned(self, stream: Stream) -> bool:
        """Whether numbers in the source put it off a block, so that a test at run time would seldom pass."""
        accesses = ((op, loop) for loop, _ in self.runs for op in self._accesses(stream, loop))
        return not all(is_on_a_block(fixed_part(op, loop, self.skipped)) for op, loop in accesses)

    def has_stride_up_to(self, stream: Stream, most: int) -> bool:
        """A single element has no stride that matters."""

        def goal(op: Op, loop: Loop, _: Kernel, scene: Scene) -> Term:
            ref, top = address_of(op), in_a_pass(loop)
            now, later = scene.at(top), scene.in_later_pass(loop, top)
            scene.problem.assume(now.number(loop.iteration) == 0, later.number(loop.iteration) == 1)
            step, size = later.offset(ref.offset) - now.offset(ref.offset), now.number(size_of(ref.element))
            return all_of(step >= size, step <= size * most)

        return self._about(stream, f"a copy can step from `{stream.at(False)}` to the next element", goal)

    def has_aligned_tensor(self, stream: Stream) -> bool:
        """Whether its index alone decides."""

        def goal(op: Op, _: Loop, kernel: Kernel, scene: Scene) -> Term:
            ref, terms, index = address_of(op), scene.at(op), op.args[0]
            if not starts_on_a_block(ref.memory, kernel) or not isinstance(index, Value):
                return scene.never()
            return (
                terms.offset(ref.offset) - terms.offset(index) * terms.number(size_of(ref.element))
            ) % BLOCK_BYTES == 0

        return self._about(stream, f"`{stream.tensor}` itself starts on a 32-byte boundary", goal)

    def has_whole_blocks(self, stream: Stream) -> bool:
        def goal(op: Op, loop: Loop, _: Kernel, scene: Scene) -> Term:
            return bytes_touched(op, loop, scene, self.skipped).length % BLOCK_BYTES == 0

        return self._about(stream, f"the loop fills whole blocks of `{stream.tensor}`", goal)

    def has_whole_repeats(self, stream: Stream) -> bool:
        def goal(op: Op, loop: Loop, kernel: Kernel, scene: Scene) -> Term:
            (start, length), owner = bytes_touched(op, loop, scene, self.skipped), address_of(op).memory.owner
            sizes = [scene.problem.terms.number(each.size) for each in kernel.allocations if each.buffer is owner]
            # The elements themselves lie in the buffer, or else the original is wrong.
            rooms = ((size - start) % VECTOR_BYTES == 0 for size in sizes)
            end = start + (length + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES
            fits = all_of(*map(any_of, rooms, (end <= size for size in sizes))) if sizes else scene.never()
            return any_of(length % VECTOR_BYTES == 0, fits)

        return self._about(stream, f"`{stream.tensor}` has room for a comparison's whole repeats", goal)

    @cached_property
    def is_never_empty(self) -> bool:
        def state(loop: Loop, _: Kernel) -> Iterable[Obligation]:
            def goal(scene: Scene) -> Term:
                terms = scene.at(loop)
                is_later = terms.number(loop.iteration) != 0
                return any_of(is_later, terms.truth(loop.condition)) if loop.condition else scene.never()

            return [Obligation("the loop has at least one element", [loop.ops()[0]], goal)]

        return not self.skipped and self._holds("not empty", state)

    @cached_property
    def most_elements(self) -> float:
        most = 0.0
        for loop, launched in self.runs:
            if loop.trips is None:
                return inf
            own = Ranges(launched.kernel.unit.options.bounds).of(loop.trips).high
            is_hosted = loop.trips.const is None and not launched.fields.keys().isdisjoint(loop.trips.walk())
            cases = [case for case in launched.cases if case.may_reach(loop)] if is_hosted else []
            most = max(most, min(own, max((case.of(loop.trips).high for case in cases), default=inf)))
        return most


def is_seen_through_a_reference(loop: Loop) -> bool:
    """Whether a `const` reference is given a variable that the loop sets. The trace takes it for a copy."""
    names = {cell.name for cell, carried in loop.carried.items() if carried is not loop.counter}
    for call in (each for each in loop.ancestors() if isinstance(each, Call)):
        if call.function and isinstance(call.node, syntax.CallExpr):
            pairs = zip(call.function.parameters, call.node.args, strict=False)
            given = (arg for each, arg in pairs if each.type.reference and each.type.const)
            if any(arg.text.removeprefix("this->") in names for arg in given):
                return True
    return False


def touches(op: Op, memory: Memory) -> bool:
    refs = (each for each in (op.receiver, *op.args, *op.reads, *op.writes) if isinstance(each, Ref))
    return any(memory in ref.memory.candidates for ref in refs)
