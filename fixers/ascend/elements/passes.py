"""What one pass of an element loop leaves behind: a value for each element that it stores, and its running results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernlint.analyzer.ascend.analyses.element_loops import ends_early
from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of, is_consecutive
from kernlint.analyzer.ascend.analyses.row_copies import may_be_skipped
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import whole_blocks
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Event, Jump, Loop, Op, Region
from kernlint.analyzer.ascend.ir.objects import Cell
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import MIRRORED, Opcode
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.analyzer.symbolic.values import Carried, Value, cast, walk_all
from kernlint.fixers.ascend.conversions import lossy_conversions, start_as_held
from kernlint.fixers.ascend.elements.guarded import check_guarded_accesses
from kernlint.fixers.ascend.elements.reading import Reading
from kernlint.fixers.ascend.elements.spelling import Spelling, converted
from kernlint.fixers.ascend.elements.streams import Extent, Stream, Stride, Walk
from kernlint.fixers.ascend.statements import named_by_macros
from kernlint.fixers.ascend.writing import uses_name, words
from kernlint.fixers.registry import Refusal

_CHOICES = (Opcode.SELECT, Opcode.AND, Opcode.OR)
_OF_AN_INDEX = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL, Opcode.NEG)


class Pass:
    def __init__(self, reading: Reading, peeled: int = 0) -> None:
        """With `peeled`, the scalar loop keeps the passes whose counter is below it."""
        self._reading, self.loop, self.peeled = reading, reading.loop, peeled
        self.spelling = Spelling(reading)
        if ends_early(self.loop) or any(isinstance(each, Loop) for each in self.loop.walk()):
            raise Refusal("the loop may end early, or holds another loop")
        self.spelling.walks = dict(self._walks())
        self.extent = self._extent()
        self.streams: dict[Op, Stream] = {}
        self.types: dict[Stream, ScalarType] = {}
        self.elements: dict[Value, Stream] = {}
        """The values that are what an element held before the loop."""
        self.forwarded: dict[Value, Value] = {}
        """The loads of what the same pass has stored."""
        self._by_address: dict[object, Stream] = {}
        self._unchanged: dict[Stream, Value] = {}
        self.stores = self._run(self.loop.events, {})
        self.running = self._running()
        self._check_divisions()
        check_guarded_accesses(self.loop, self.streams, self.spelling)

    def peel(self) -> Pass | None:
        """For a loop that starts from a number such as 1: the same from the next boundary of a block on."""
        start = self.loop.counter.args[0].integer if self.loop.counter else None
        if self.peeled or not start or start < 0 or not isinstance(self.loop.node.init, syntax.Declaration):
            return None
        return Pass(self._reading, whole_blocks(start))

    def _extent(self) -> Extent:
        loop, counter = self.loop, self.loop.counter
        if counter is None or loop.condition is None or counter.step is None or not counter.step.is_exactly(1):
            raise Refusal("the loop does not count up in steps of 1")
        test = loop.condition.bare
        is_left = test.args[0].bare is counter
        op, bound = (test.op, test.args[1]) if is_left else (MIRRORED.get(test.op, test.op), test.args[0])
        if op not in (Opcode.LT, Opcode.LE, Opcode.NE) or counter.type is None or not counter.type.wraps:
            raise Refusal("the loop does not count up to a limit")
        start = counter.args[0]
        if start.const is not None and start.bare.op is Opcode.CONST and loop.node.init is None:
            first = str(start.integer)
        else:
            is_given = loop.node.init and start.args
            first = start_as_held(counter, self.spelling.of(start.args[0]), bound) if is_given else counter.name
        first = "0" if start.is_exactly(0) and first.rstrip("uUlL") == "0" else first
        first, end = str(self.peeled or first), self.spelling.of(bound)
        return Extent(counter.name, counter.type, first, end, op is Opcode.LE, tuple(self.spelling.walks.values()))

    def _walks(self) -> Iterator[tuple[Value, Walk]]:
        loop = self.loop
        for cell, carried in loop.carried.items():
            is_index = isinstance(cell.value, Value) and (carried.bits or 0) >= 32 and carried is not loop.counter
            last = loop.following[carried].bare
            if not is_index or carried.step is None or last.op not in (Opcode.ADD, Opcode.SUB) or not carried.type:
                continue
            own, step = last.args if loop.changes(last.args[0]) else last.args[::-1]
            if own.bare is carried and step.bits:
                declared = cell.declaration.start if cell.declaration else 0
                if loop.node.start < declared < loop.node.body.start:
                    self._follow_the_counter(carried, step, last.op)
                    continue
                is_kept = not is_temporary(self._reading, cell) or any(
                    each.node.start > declared for each in loop.loops
                )
                step_text = "1" if step.op is Opcode.CONST and step.is_exactly(1) else self.spelling.of(step)
                yield carried, Walk(self._target(cell), carried.type, step_text, last.op is Opcode.SUB, is_kept)

    def _follow_the_counter(self, offset: Carried, step: Value, op: Opcode) -> None:
        """A second variable of the header has no name in the rewrite."""
        counter = self.loop.counter
        if self.peeled or counter is None or not counter.args[0].is_exactly(0) or not offset.args[0].args:
            raise Refusal(f"`{offset.name}` is declared in the header of a loop that does not start from 0")
        assert offset.type is not None
        passes = counter if counter.type is offset.type else cast(counter, offset.type)
        is_one = step.op is Opcode.CONST and step.is_exactly(1)
        distance = passes if is_one else CPP.binary(Opcode.MUL, passes, step)
        self.spelling.equals[offset] = CPP.binary(op, offset.args[0], distance)

    def _run(self, events: Sequence[Event], state: dict[Stream, Value]) -> dict[Stream, Value]:
        for index, event in enumerate(events):
            if isinstance(event, Op):
                self._access(event, state)
            elif isinstance(event, Branch):
                arms = [arm.events for arm in event.events if isinstance(arm, Arm)]
                if skips := any(jump.is_inside(event) for jump in self.loop.jumps):
                    # What follows a `continue` belongs to the other arm.
                    leaves = [bool(arm) and arm[-1] in self.loop.jumps for arm in arms]
                    if not any(leaves):
                        raise Refusal(f"the `continue` under line {event.span.line} cannot be followed")
                    arms = [
                        arm if left else [*arm, *events[index + 1 :]] for arm, left in zip(arms, leaves, strict=True)
                    ]
                then, otherwise = (self._run(arm, dict(state)) for arm in arms)
                for stream in {**then, **otherwise}:
                    sides = [side.get(stream) or self.unchanged(stream) for side in (then, otherwise)]
                    choice = Value(Opcode.SELECT, (event.condition, *sides), self.types[stream])
                    state[stream] = sides[0] if sides[0] is sides[1] else choice
                if skips:
                    break
            elif isinstance(event, Region):
                is_cut_short = any(isinstance(each, Jump) for each in event.walk())
                if (is_cut_short and event.ops(OpKind.SET_VALUE)) or (isinstance(event, Call) and not event.certain):
                    raise Refusal(f"what line {event.span.line} calls cannot be followed")
                self._run(event.events, state)
        return state

    def _access(self, op: Op, state: dict[Stream, Value]) -> None:
        if op.kind not in SCALAR_ACCESSES:
            raise Refusal(f"`{op.spelling}` on line {op.span.line} has no vector form")
        tensor, ref = self.spelling.tensor(op), address_of(op)
        if not op.writes and not self.spelling.varies(ref.offset):
            return
        if ref.element.scalar is None:
            raise Refusal(f"the type of `{tensor}`'s elements is not known")
        index = scalar(op.args[0])
        if any(map(self.spelling.varies, lossy_conversions([index], {}))):
            raise Refusal(f"the index on line {op.span.line} is cut to under 32 bits")
        first, current = (self.spelling.index(index, each) for each in (self._start_in(index), self.extent.counter))
        if polynomial_of(index) == polynomial_of(self.loop.iteration) and not self.peeled:
            first = "0"
        stream = Stream(tensor, first, current, ref.memory.space == "gm", self._stride(op, index))
        stream = self._by_address.setdefault((tensor, polynomial_of(ref.offset)), stream)
        self.streams[op], self.types[stream] = stream, ref.element.scalar
        if op.reads and isinstance(op.result, Value):
            self.forwarded[op.result] = state.get(stream) or self.unchanged(stream)
        if op.writes:
            state[stream] = cast(scalar(op.args[-1]), ref.element.scalar)

    def _stride(self, op: Op, index: Value) -> Stride | None:
        if is_consecutive(op, self.loop):
            return None
        in_gm, slope = address_of(op).memory.space == "gm", self.loop.stride(index)
        stride = self.spelling.stride(index) if slope is not None and slope != 0 else None
        if stride is None or (stride.is_backward if in_gm else op.writes):
            raise Refusal(f"no call moves through `{self.spelling.tensor(op)}` as line {op.span.line} does")
        return stride

    def _start_in(self, index: Value) -> str:
        """In an index of 64 bits, the counter's type decides which of its parts wrap at 32."""
        extent, counter = self.extent, self.loop.counter
        assert counter is not None
        parts = walk_all([index, *self.spelling.equals.values()])
        sums = [each for each in parts if each.op in _OF_AN_INDEX and self.spelling.varies(each)]
        given = counter.args[0].args[0] if counter.args[0].args and not extent.start.isdigit() else None
        is_alike = given.type is extent.kind if given else extent.kind.bits <= 32
        only_adds_to_zero = extent.start == "0" and all(
            each.op is Opcode.ADD or (each.op is Opcode.MUL and counter in (arg.bare for arg in each.args))
            for each in sums
        )
        is_cast = extent.start == extent.counter or extent.start.startswith(f"static_cast<{extent.kind}>")
        if is_alike or only_adds_to_zero or is_cast or all((each.bits or 64) <= 32 for each in sums):
            return extent.start
        return converted(extent.start, extent.kind)

    def _check_divisions(self) -> None:
        """Vector code works out both sides of a choice, and every address."""
        results = [*self.stores.values(), *(self.loop.following[each] for each in self.running)]
        choices = (each for each in walk_all([*results, *self.forwarded.values()]) if each.op in _CHOICES)
        optional = [arg for each in choices if self.spelling.varies(each.args[0]) for arg in each.args[1:]]
        optional += (address_of(op).offset for op in self.streams if may_be_skipped(op, self.loop))
        is_sure = self._surely_computed(results)
        for value in walk_all(optional):
            if value in self._reading.divisions and value not in is_sure and Ranges().of(value.args[1]).low <= 0:
                divisor = value.node.right.text if isinstance(value.node, syntax.Binary) else "a number"
                raise Refusal(f"only some elements divide by `{divisor}`, which may be 0; divide before the loop")

    def _surely_computed(self, results: list[Value]) -> set[Value]:
        pending, found = list(results), set[Value]()
        while pending:
            if (value := pending.pop()) not in found:
                found.add(value)
                pending += value.args[:1] if value.op in _CHOICES else value.args
        return found

    def unchanged(self, stream: Stream) -> Value:
        if stream not in self._unchanged:
            value = Value(Opcode.LOAD, (), self.types[stream], traits=self.loop.iteration.traits)
            self._unchanged[stream], self.elements[value] = value, stream
        return self._unchanged[stream]

    def _running(self) -> dict[Carried, str]:
        """The variables that build up a result, as they are spelled. All others must be of no use after the loop."""
        found = {}
        for cell in sorted(self._reading.assigned, key=lambda each: (each.born, each.name)):
            carried = self.loop.carried.get(cell)
            if carried in self.spelling.walks or carried in self.spelling.equals:
                continue
            if (
                carried is not None
                and carried is not self.loop.counter
                and carried in self.loop.following[carried].walk()
            ):
                found[carried] = self._target(cell)
            elif not is_temporary(self._reading, cell):
                raise Refusal(f"`{cell.name}` may be used after the loop")
        return found

    def _target(self, cell: Cell) -> str:
        if (name := self._reading.names.get(cell)) is None:
            raise Refusal(f"`{cell.name}` is set in the loop's header, or has no name outside the loop")
        targets = {each.target.text for each in self.loop.node.walk() if isinstance(each, syntax.Assign)}
        return f"this->{name}" if f"this->{name}" in targets and name not in targets else name


def is_temporary(reading: Reading, cell: Cell) -> bool:
    """Whether nothing after the loop reads a variable that it assigns."""
    loop = reading.loop
    node, declared = loop.node, cell.declaration
    function = loop.call.function if loop.call else None
    if function is None or declared is None or declared not in function.body.locals:
        return False
    if declared.static or declared.type.reference:
        return False
    if node.start <= declared.start < node.end:
        return True
    later = words(node.file, declared.end, function.extent.end)
    symbols = reading.symbols
    uses = [start for name, start, _ in later if cell.name in (name, *named_by_macros([name], symbols))]
    is_kept = loop.carried.get(cell) is loop.counter and node.init is None
    is_reused = is_kept and any(each.node.start > declared.start for each in loop.loops)
    homes = [node, *(each for each in function.body.loops if _starts_afresh(each, cell.name, node))]
    return not is_reused and all(any(each.start <= start < each.end for each in homes) for start in uses)


def _starts_afresh(loop: syntax.LoopStmt, name: str, beside: syntax.LoopStmt) -> bool:
    """Whether another loop begins with `name = …`, and so needs no earlier value."""
    first = loop.init.expr if isinstance(loop.init, syntax.ExprStmt) else None
    if not isinstance(first, syntax.Assign) or first.op or first.target.text != name:
        return False
    return not uses_name(first.value.text, name) and not loop.start <= beside.start < loop.end
