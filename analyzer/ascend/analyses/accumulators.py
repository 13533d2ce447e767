"""Finds vector loops in which each pass must wait for the previous pass to update one register."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.api import Combine, OpKind, Role, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Call, Event, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.facts import proved
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.ranges import upper_bound

SHORTEST_CHAIN = 4
"""Fewer passes than this leave nothing to overlap."""

_SELECT_LATENCY = 2
_WORTH_REPORTING = 1.2
_TRUE_UP_TO = {Opcode.LT: -1, Opcode.LE: 0, Opcode.EQ: 0}
_FALSE_UP_TO = {Opcode.GT: 0, Opcode.GE: -1, Opcode.NE: 0}


@dataclass(eq=False, repr=False)
class Accumulation:
    """`register = op(register, term)` in a loop that carries no other register and reads it nowhere else."""

    loop: Loop
    register: Object
    updates: list[Op]
    """One, unless a pass has several or `if constexpr` chooses."""
    commits: Mapping[Op, Op]
    """For an update that computes into a temporary, the `Move` or `Select` that puts the result in the register."""

    @property
    def steps(self) -> list[Op]:
        """The updates and their commits, in order."""
        return sorted((*self.updates, *self.commits.values()), key=lambda op: op.order)

    def merges(self, update: Op) -> bool:
        """Whether the register's lanes outside the update's mask keep their contents."""
        return self.commits[update].mask is not None if update in self.commits else registers.merges(update)

    def mask_of(self, update: Op) -> Object | None:
        return self.commits.get(update, update).mask or update.mask

    @property
    def span(self) -> Span:
        """The first update, or the call in the loop that leads to it."""
        return self.written_in_loop(self.updates[0]).span

    def written_in_loop(self, op: Op) -> Event:
        calls = (region for region in op.ancestors() if isinstance(region, Call) and region.is_inside(self.loop))
        return [op, *calls][-1]

    @property
    def name(self) -> str:
        return self.register.name

    @cached_property
    def operations(self) -> set[Combine]:
        """How partial results combine."""
        return {update.api.combines for update in self.updates if update.api.combines}

    @cached_property
    def element(self) -> Type:
        """The type that the updates compute in, which a reference cast may make differ from the register's."""
        written = self.updates[0].argument(0)
        if isinstance(written, syntax.Cast) and written.type.template_args:
            return Type(written.type.template_args[0].text)
        return self.register.type.element

    @cached_property
    def is_row_sum(self) -> bool:
        """Whether the lanes of the sum are then added up."""
        if self.operations != {Combine.ADD}:
            return False
        holders = {self.register}
        for op in self._after:
            if not holders.isdisjoint(op.sources):
                if op.api.operation is not Combine.ADD and not op.has(Trait.PASSES_ON):
                    return _sums_lanes(op)
                holders.update(op.targets)
            else:
                holders.difference_update(op.targets)
        return False

    @cached_property
    def _after(self) -> list[Op]:
        function = registers.function_of(self.loop)
        return [op for op in function.ops() if op.order > self.loop.order and not op.is_inside(self.loop)]

    @cached_property
    def cycles_by_path(self) -> list[tuple[int, float]]:
        """For each path that updates the register: the updates' latency, and the cycles to issue the path."""
        found = []
        for path in registers.paths(self.loop.events):
            chain = sum(op.api.latency + _SELECT_LATENCY * self.merges(op) for op in path if op in self.updates)
            found += [(chain, registers.issue_cycles(path))] if chain else []
        return found

    @property
    def is_latency_bound(self) -> bool:
        """Whether the latency of the updates, and not the rest of the body, limits how fast the loop runs."""
        return any(chain >= _WORTH_REPORTING * issue for chain, issue in self.cycles_by_path)

    @cached_property
    def is_folded(self) -> bool:
        """Whether each pass already combines several terms before it touches the register."""
        results: set[Object] = set()
        for op in self.loop.ops(OpKind.REGISTER):
            if op in self.updates:
                if not results.isdisjoint(op.sources):
                    return True
            elif (op.name == self.updates[0].name and self._combines_like_terms(op)) or (
                op.has(Trait.PASSES_ON) and not results.isdisjoint(op.args[1:2])
            ):
                results.update(op.targets)
            else:
                results.difference_update(op.targets)
        return False

    def _combines_like_terms(self, op: Op) -> bool:
        """Whether both operands come from one buffer: `x[i] + x[i + 1]` is a fold, but `x[i] + bias[i]` is one term."""
        memories = [self._origins(op, source) for source in op.sources if source.kind == "register"]
        return len(memories) == 2 and bool(memories[0] & memories[1])

    def _origins(self, reader: Op, register: Object) -> set[object]:
        wanted, found = {register}, set[object]()
        for op in reversed(self.loop.ops(OpKind.REGISTER)):
            if op.order < reader.order and not wanted.isdisjoint(op.targets):
                wanted.update(source for source in op.sources if source.kind == "register")
                found.update(ref.memory for ref in op.reads)
        return found

    @cached_property
    def is_remainder(self) -> bool:
        """Whether it only runs the passes left over by a neighbouring loop that is unrolled or folded."""
        name, function = self.updates[0].name, registers.function_of(self.loop)
        own = sum(op.name == name for op in self.loop.ops())
        for loop in (self.loop, *(outer for outer in self.loop.loops if outer.is_inside(function))):
            for previous, event in pairwise([None, *(loop.parent.events if loop.parent else ())]):
                if isinstance(event, Loop) and (event.order < loop.order or previous is self.loop):
                    combining = [op for op in event.ops(OpKind.REGISTER) if op.name == name]
                    if len(combining) > own and any(self.register in op.args for op in combining):
                        return True
        return False

    @property
    def is_fallback(self) -> bool:
        """Whether it is the plain arm of a branch whose other arm folds a sum by hand."""
        function = registers.function_of(self.loop)
        branches = (arm.parent for arm in self.loop.guards if arm.parent and arm.is_inside(function.call or function))
        others = (each for branch in branches for each in branch.walk() if exclusive(each, self.loop))
        chains = (accumulation_in(each) for each in others if isinstance(each, Loop))
        return self.operations == {Combine.ADD} and any(chain and chain.is_folded for chain in chains)

    def is_last_stage(self, kernel: Kernel) -> bool:
        """Whether it is the end of a pairwise sum, where only a few partial results are left to add."""
        if self.operations != {Combine.ADD}:
            return False
        memories = {ref.memory for op in self.loop.ops(OpKind.REGISTER) for ref in op.reads}
        stored = next((op.writes for op in self._after if self.register in op.sources), ())
        earlier = registers.writers(registers.function_of(self.loop), self.register)
        loaded = next((op.reads for op in reversed(earlier) if op.order < self.loop.order), ())
        is_new_level = any(ref.memory not in memories for ref in loaded) or any(map(self._follows_terms, stored))
        if loaded and is_new_level and any(ref.memory in memories for ref in stored):
            return True
        reduced: set[Object] = set()
        for op in kernel.ops(OpKind.REGISTER):
            if op.order > self.loop.order:
                break
            if _sums_lanes(op):
                reduced.update(op.targets)
            elif not reduced.isdisjoint(op.sources) and any(ref.memory in memories for ref in op.writes):
                return True
            else:
                reduced.difference_update(op.targets)
        return False

    def _follows_terms(self, place: Ref) -> bool:
        """Whether a place lies right after the terms, where one more pass of the loop would read."""
        loop = self.loop
        for read in (ref for op in loop.ops(OpKind.REGISTER) for ref in op.reads):
            if loop.trips is not None and (stride := loop.stride(read.offset)) is not None:
                to_go = polynomial_of(loop.trips) - polynomial_of(loop.iteration)
                return polynomial_of(place.offset) == polynomial_of(read.offset) + stride * to_go
        return False

    def most_trips(self, declared: Mapping[str, int]) -> int | None:
        """An upper bound on the trip count, from constants, declared bounds and the conditions around the loop."""
        trips = self.loop.trips
        if trips is None:
            return None
        limits = [proved(upper_bound(trips, declared)), _remainder_bound(polynomial_of(trips))]
        for guard in self.loop.guards:
            test = guard.condition.bare
            slack = (_TRUE_UP_TO if guard.taken else _FALSE_UP_TO).get(test.op)
            if slack is not None and (limit := test.args[1].integer) is not None:
                gap = (polynomial_of(trips) - polynomial_of(test.args[0])).constant
                limits.append(None if gap is None else limit + slack + gap)
        return min((limit for limit in limits if limit is not None), default=None)


def _sums_lanes(op: Op) -> bool:
    return op.has(Trait.REDUCES_ALL_LANES) and "SUM" in op.modes


def _remainder_bound(trips: Polynomial[Atom]) -> int | None:
    """The largest value of a trip count of the form `n - n / k * k`, which is `k - 1`."""
    for atom in trips.atoms():
        divisor = atom.operands[1].constant if atom.op is Opcode.DIV else None
        if divisor is not None and trips == atom.operands[0] - Polynomial.of(atom) * divisor:
            return divisor - 1
    return None


def accumulation_in(loop: Loop) -> Accumulation | None:
    ops = []
    for event in loop.walk():
        if isinstance(event, Loop | Jump):
            return None
        if isinstance(event, Op):
            ops.append(event)
    if not any(op.kind is OpKind.REGISTER and op.api.combines for op in ops):
        return None
    written = {target for op in ops for target in op.targets if target.kind == "register"}
    carried = [register for register in registers.inherited(loop.events) & written if register.born < loop.order]
    chains = [register for register in carried if not _is_filled_by_unseen_code(ops, register)]
    if len(chains) != 1 or not any(op.reads or op.kind is OpKind.UNKNOWN for op in ops):
        return None
    register = chains[0]
    uses = [op for op in ops if register in op.args]
    commits = {update: commit for update, commit in pairwise(uses) if _commits(commit, update, register, ops)}
    updates = [op for op in uses if op not in commits.values()]
    if not all(op in commits or _is_update(op, register) for op in updates):
        return None
    return Accumulation(loop, register, updates, commits) if _takes_data(ops, uses, updates) else None


def _is_filled_by_unseen_code(ops: list[Op], register: Object) -> bool:
    return next((op.kind is OpKind.UNKNOWN for op in ops if register in op.args), False)


def _is_update(op: Op, register: Object) -> bool:
    if op.kind is not OpKind.REGISTER or not op.api.combines or len(op.args) != 4 or op.args[0] is not register:
        return False
    return sum(arg is register for arg in op.args[1:3]) == (op.api.operation is not None)


def _commits(commit: Op, update: Op, register: Object, ops: list[Op]) -> bool:
    """Whether these are `Add(sum, register, …)` and then `Move(register, sum)`, with no other use of `sum`."""
    if update.kind is not OpKind.REGISTER or update.api.operation is None or len(update.args) != 4:
        return False
    result = update.args[0]
    if not isinstance(result, Object) or result is register or sum(arg is register for arg in update.args[1:3]) != 1:
        return False
    expected = (register, result, register) if commit.api.operands.count(Role.SOURCE) == 2 else (register, result)
    if not commit.has(Trait.PASSES_ON) or tuple(arg for arg in commit.args if arg is not commit.mask) != expected:
        return False
    if commit.parent is not update.parent or registers.merges(update):
        return False
    if any(isinstance(op.argument(index), syntax.Cast) for op in (update, commit) for index in range(3)):
        return False
    between = (op for op in ops if update.order < op.order < commit.order)
    if any(result in op.args or update.mask in op.targets for op in between):
        return False
    is_full = update.mask is not None and registers.covers_all_lanes(update.mask, update, register.type.element)
    return (commit.mask in (None, update.mask) or is_full) and not registers.is_read_after(commit, result)


def _takes_data(ops: list[Op], uses: list[Op], updates: list[Op]) -> bool:
    """Whether each update adds a term computed in this pass. An index register only adds a fixed step."""
    fresh = {target for op in ops if op not in uses for target in registers.registers_of(op)[1]}
    return all(any(arg in fresh for arg in update.args[1:3] if isinstance(arg, Object)) for update in updates)


def serial_chains(unit: TracedUnit) -> list[Accumulation]:
    """The accumulations in a file that are worth breaking up, one for each loop as written."""
    if not any(word in unit.source.data for word in (b"RegTensor", b"MaskReg", b"__VEC_SCOPE__", b"__simd_")):
        return []
    found: dict[syntax.LoopStmt, Accumulation] = {}
    last_stages: set[syntax.LoopStmt] = set()
    for kernel, accumulation in _accumulations(unit):
        node = accumulation.loop.node
        if node in found or node in last_stages:
            continue
        if accumulation.is_last_stage(kernel):
            last_stages.add(node)
        elif accumulation.is_latency_bound and not (
            accumulation.is_folded or accumulation.is_remainder or accumulation.is_fallback
        ):
            most = accumulation.most_trips(unit.options.bounds)
            if most is None or most >= SHORTEST_CHAIN:
                found[node] = accumulation
    return list(found.values())


def _accumulations(unit: TracedUnit) -> Iterator[tuple[Kernel, Accumulation]]:
    for kernel in unit.kernels:
        for loop in kernel.loops:
            if loop.node.file is unit.file and (accumulation := accumulation_in(loop)) is not None:
                yield kernel, accumulation
