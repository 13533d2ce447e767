"""Adds the buffers that a rewrite needs to its kernel, where UB is proved to have room."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

from kernlint.analyzer.ascend.analyses.budget import Budget, starts_a_pipe
from kernlint.analyzer.ascend.api import BLOCK_BYTES, MAX_BUFFERS, MAX_BUFFERS_PER_POSITION, OBJECT_KINDS, OpKind
from kernlint.analyzer.ascend.host.declared_ub import reserved_bytes
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Event, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.tuning.tiled import hosted
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Record
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.fixers.ascend.buffer_guard import BufferGuard
from kernlint.fixers.ascend.elements.code import Style
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.proving.ub_fit import fits
from kernlint.fixers.ascend.statements import after
from kernlint.fixers.ascend.tuning.ub_fit import bytes_at_a_full_tile
from kernlint.fixers.ascend.waiting import may_run_together
from kernlint.fixers.ascend.writing import Names
from kernlint.fixers.registry import Proof, Refusal


class Room:
    """How much UB every kernel that runs some code leaves free."""

    def __init__(
        self, unit: TracedUnit, prover: Prover, event: Event, kernel: Kernel, user: Event | None = None
    ) -> None:
        """`event` sets buffers up, and `user` needs the new ones."""
        self._unit, self._prover, self._event, self._kernel = unit, prover, event, kernel
        self._users = prover.runs_of(user or event, kernel)
        runs = prover.runs_of(event, kernel)
        self._budgets = [(_budget(run, each.kernel), each) for run, each in runs]
        self._copies = max(sum(it is own and may_run_together(run, other) for other, it in runs) for run, own in runs)
        """Each object of a class gets buffers of its own."""
        for budget, _ in self._budgets:
            if not budget.kernel.is_entry_point:
                raise Refusal("the kernel's UB use cannot be added up: no entry point is known to run this code")
            if budget.blind_spot:
                raise Refusal(f"the kernel's UB use cannot be added up: {budget.blind_spot}")
        self.limit = unit.ub.smallest - max(reserved_bytes(budget) for budget, _ in self._budgets)

    @cached_property
    def _taken(self) -> float:
        return max(self._most_bytes(*each) for each in self._budgets)

    def _most_bytes(self, budget: Budget, launched: LaunchedKernel) -> float:
        if (most := budget.most_bytes(self._unit.options.bounds)) is not None and most < self.limit:
            return most
        cases = launched.cases if launched.fields else []
        reached = [case for case in cases if any(case.may_reach(each.op) for each in budget.anchors)]
        return max((budget.bytes_within(case).high for case in reached), default=0) if cases else inf

    def proof(self, extra: int, *, tries_hard: bool) -> list[Proof] | None:
        """That `extra` more bytes fit."""
        extra *= self._copies
        if self._taken + extra <= self.limit:
            claim = f"the kernel takes at most {int(self._taken) + extra:,} of {self.limit:,} bytes of UB"
            return [Proof.of(claim, [each.op.span for budget, _ in self._budgets for each in budget.allocations])]
        if not tries_hard or not all(budget.anchors for budget, _ in self._budgets):
            return None
        outcome = self._prover.decide(
            self._event, self._kernel, lambda run, kernel: fits(_budget(run, kernel), self.limit - extra, run)
        )
        return None if outcome.open else outcome.proofs

    def may_have(self, extra: int) -> bool:
        """Whether a test at run time could find that many more bytes."""
        if self._copies > 1 or any(budget.least_bytes + extra > self.limit for budget, _ in self._budgets):
            return False
        # One that the host's own full tile fails would leave all large inputs to the scalar loop.
        tilings = ((tiled, run) for run, launched in self._users for tiled in hosted([launched]))
        return all(bytes_at_a_full_tile(*each) + extra <= self.limit for each in tilings)

    def require_guarded(self, edits: Sequence[Edit], buffer: str) -> list[Proof]:
        """Traces the rewritten code: wherever a new buffer is set up, all buffers must fit."""
        changed = self._unit.with_changes(apply_edits(edits))
        found = [(each.op, k) for k in changed.kernels for each in k.allocations if each.buffer.name == buffer]
        if not found:
            raise Refusal("the test could not be checked")
        return Prover(changed).require(*found[0], lambda run, kernel: fits(_budget(run, kernel), self.limit, run))

    def has_events(self, loads: int, stores: int, others: int) -> bool:
        """Whether the pipe takes that many more buffers."""
        bounds = self._unit.options.bounds
        loads, stores, others = (each * self._copies for each in (loads, stores, others))
        for budget, _ in self._budgets:
            used = budget.buffers_by_position(bounds)
            if max(used["VECIN"] + loads, used["VECOUT"] + stores) > MAX_BUFFERS_PER_POSITION:
                return False
        return all(each.buffer_total(bounds) + loads + stores + others <= MAX_BUFFERS for each, _ in self._budgets)


def _budget(event: Event, kernel: Kernel) -> Budget:
    """Code that a pipe's reset separates from the event is counted too, which errs on the safe side."""
    beside = [each for each in kernel.allocations if each.buffer.in_ub and not exclusive(each.op, event)]
    pipes = {id(each.peers) for each in beside if each.op.call and event.call and each.op.call.this is event.call.this}
    return Budget(kernel, [each for each in beside if id(each.peers) in pipes] or beside)


class SetUp:
    """Where a kernel's buffers are declared and given their memory."""

    def __init__(self, unit: TracedUnit, prover: Prover, loop: Loop, kernel: Kernel) -> None:
        assert loop.call is not None and loop.call.function is not None
        self._unit, self._function = unit, loop.call.function
        self._record = unit.symbols.owner(self._function) if loop.call.this else None
        self._kernel = kernel
        self.anchor, self._statement = self._anchor(loop, kernel)
        self.proofs = prover.require(loop, kernel, self._comes_first)
        self._kernels = [each.kernel for _, each in prover.runs_of(loop, kernel)]

    def _anchor(self, loop: Loop, kernel: Kernel) -> tuple[Op, syntax.Stmt]:
        """The last statement that sets up a buffer, or else GM, once and wherever the loop runs."""
        assert loop.call is not None
        for kind in (OpKind.INIT_BUFFER, OpKind.BIND):
            for op in reversed(kernel.ops(kind)):
                call, is_sure = op.call, set(op.guards) <= set(loop.guards) and not op.loops
                if call is None or call.function is None or not is_sure or op.order > loop.order:
                    continue
                is_visible = call.this is loop.call.this and self._unit.symbols.owner(call.function) is self._record
                if op.node.file is loop.node.file and (is_visible if self._record else call is loop.call):
                    statements = call.function.body.block.statements
                    if own := next((each for each in statements if getattr(each, "expr", None) is op.node), None):
                        return op, own
        raise Refusal("the rewrite needs a buffer, and there is no place to set one up that the loop can see")

    def _comes_first(self, loop: Loop, kernel: Kernel) -> Iterator[Obligation]:
        this = loop.call and loop.call.this
        own = [op for op in kernel.ops() if op.span == self.anchor.span and op.call and op.call.this is this]
        own = [op for op in own if not exclusive(op, loop) and (this or op.call is loop.call)]
        claim = f"line {self.anchor.span.line} runs once, before the loop"
        is_once = len(own) == 1 and not own[0].loops and own[0].order < loop.order
        resets = [*kernel.ops(OpKind.RESET), *filter(starts_a_pipe, kernel.ops(OpKind.UNKNOWN))]
        if not is_once or any(own[0].order < op.order < loop.order or op.loops for op in resets):
            yield Obligation(claim, [loop], Scene.never)
            return

        def goal(scene: Scene) -> object:
            scene.at(loop)
            return scene.surely_runs(own[0], loop)

        yield Obligation(claim, own, goal)

    def room_test(self, names: Names, flag: str, extra: int, limit: int) -> list[str]:
        """Statements that leave in `flag` whether `extra` more bytes fit."""
        budget, call = _budget(self.anchor, self._kernel), self.anchor.call
        assert call is not None and call.function is not None
        guard, taken = BufferGuard(self._unit, budget, 1, 1), names.fresh("taken", "bytes")
        rounding = f" - {guard.padded} * {BLOCK_BYTES}" * bool(guard.padded)
        return [
            "// The vector calls need scratch. Where UB has no room for it, the scalar loop runs.",
            f"const uint64_t {taken} = {guard.total(call.function, self._statement.end)};",
            f"{flag} = {taken} + {extra} <= {limit}{rounding};",
        ]

    def edits(
        self, style: Style, names: Names, declared: Sequence[str], given: Sequence[str], test: Sequence[str] = ()
    ) -> list[Edit]:
        """`given` are the arguments of each `InitBuffer`. A `test` sets the style's flag, which they then depend on."""
        printer, (pipe, made) = style.printer, self._pipe(names, style.prefix)
        calls = [f"{pipe}InitBuffer({each});" for each in given]
        if test:
            declared = [*declared, f"bool {style.room_flag} = false;"]
            calls = [*test, *printer.block(f"if ({style.room_flag})", calls)]
        if self._record is None:
            return [after(self._statement, [*made, *declared, *calls])]
        members = [f"static {line}" if line.startswith("constexpr") else line for line in (*made, *declared)]
        return [after(self._statement, calls), after(self._last_member(self._record), members)]

    def flag_edits(self, flag: str, test: Sequence[str]) -> list[Edit]:
        """For a `room_test` that no new buffer depends on."""
        declared = f"bool {flag} = false;"
        if self._record is None:
            return [after(self._statement, [*test[:-1], f"const bool {test[-1]}"])]
        return [after(self._statement, test), after(self._last_member(self._record), [declared])]

    def _pipe(self, names: Names, prefix: str) -> tuple[str, list[str]]:
        """How to reach the kernel's pipe, and its declaration if the kernel has none."""
        node = self.anchor.node
        if self.anchor.kind is OpKind.INIT_BUFFER and isinstance(node, syntax.CallExpr):
            assert isinstance(node.callee, syntax.Member)
            return node.file.source.decode(node.start, node.callee.member.start), []
        members = [each.variable for each in self._record.members] if self._record else []
        earlier = [each for each in self._function.body.locals if each.start < node.start and not self._record]
        for variable in (each for each in (*members, *earlier) if each.type.name == "TPipe" and not each.type.pointer):
            return f"{variable.name}.", []
        files = {each.file for kernel in self._kernels for each in kernel.unit.symbols.outlines}
        if any(b"TPipe" in file.code and "TPipe" in Tokens(file.code).distinct for file in files):
            raise Refusal("the rewrite needs a buffer, and the kernel's `TPipe` is not in sight")
        name = self.named(names, "pipe")
        return f"{name}.", [f"{prefix}TPipe {name};"]

    def named(self, names: Names, *words: str) -> str:
        """With the trailing underscore that most of the class's members have."""
        members = [each.name for each in self._record.members if not each.variable.static] if self._record else []
        has_suffix = 2 * sum(name.endswith("_") for name in members) > len(members)
        while (name := names.fresh(*words) + "_" * has_suffix) in members:
            pass
        return name

    def _last_member(self, record: Record) -> syntax.Stmt:
        """After the last queue or buffer, if there is one."""
        file = self._function.file
        arms = [arm for group in file.conditionals_in(record.extent.start, record.extent.end) for arm in group]
        plain = [each.variable for each in record.members if not any(a.start <= each.span.start < a.end for a in arms)]
        if record.file is not file or not plain:
            raise Refusal("the rewrite needs a buffer, and the class is declared in another file")
        buffers = [each for each in plain if OBJECT_KINDS.get(each.type.name) in ("queue", "buffer")]
        last = (buffers or plain)[-1]
        return syntax.Stmt(file, last.statement_start, file.code.index(b";", last.end) + 1)
