"""Puts a hoisting together: the same edits must be right for every run of the loop."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from kernlint.analyzer.ascend.analyses.invariant_loads import reloading_loop
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.auto_sync import is_auto_sync_off
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import as_text
from kernlint.fixers.ascend.every_run import agreed
from kernlint.fixers.ascend.hoisting.conditions import Hoist, copy_hoist, register_hoist
from kernlint.fixers.ascend.hoisting.first_pass import entry_test, is_harmless, makes_a_pass
from kernlint.fixers.ascend.hoisting.moving import Move
from kernlint.fixers.ascend.hoisting.variables import names_changed, names_in
from kernlint.fixers.ascend.ordering.events import vendor_namespace
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.proving.whole_runs import whole_runs
from kernlint.fixers.ascend.statements import after, before, has_braces, replacement, statement_around, whole_statement
from kernlint.fixers.ascend.writing import Names, copied, in_place_of, words
from kernlint.fixers.registry import Candidate, Proof, Refusal
from kernlint.verifier.ascend import Measure, speed_verifier

Runs = Sequence[tuple[Hoist, LaunchedKernel]]


def hoisted(load: Op, unit: TracedUnit) -> Candidate:
    prover, loop = Prover(unit), load.loops[0]
    runs: Runs
    if load.kind is OpKind.LOAD:
        runs = [(copy_hoist(op, launched, prover), launched) for op, launched in whole_runs(prover, load)]
    else:
        runs = _register_runs(load, prover, unit)
    _require_no_other_caller(runs, prover)
    proofs, test = _first_pass(runs, prover, unit)
    edits = None
    if all(hoist.conversions for hoist, _ in runs):
        with suppress(Refusal):
            edits = agreed(_Writer(hoist, unit, test).with_conversions(launched) for hoist, launched in runs)
    edits = edits or agreed(_Writer(hoist, unit, test).edits() for hoist, _ in runs)
    proofs += (proof for hoist, _ in runs for proof in hoist.proofs)
    loads = [op for op in runs[0][0].ops if op.kind is load.kind]
    what = ", ".join(f"`{op.targets[0].name if op.targets else op.writes[0].memory.name}`" for op in loads)
    measure = Measure.KERNEL if load.kind is OpKind.LOAD else Measure.VECTOR
    verify = speed_verifier([loop.span if loop.vector_region else load.span], measure=measure, repeated=[load.span])
    return Candidate(f"load {what} once, before the loop", edits, verify, proofs=list(dict.fromkeys(proofs)))


def _register_runs(load: Op, prover: Prover, unit: TracedUnit) -> Runs:
    """With the loop's other such loads, since one alone seldom frees a cycle."""
    runs = [(register_hoist(op, launched), launched) for op, launched in whole_runs(prover, load)]
    for other in (op for op in load.loops[0].ops(OpKind.REGISTER) if op is not load and reloading_loop(op)):
        with suppress(Refusal):
            more = [(register_hoist(op, launched), launched) for op, launched in whole_runs(prover, other)]
            if [hoist.loop for hoist, _ in more] == [hoist.loop for hoist, _ in runs]:
                _require_no_other_caller(more, prover)
                _Writer(more[0][0], unit, _first_pass(more, prover, unit)[1]).edits()
                for (hoist, _), (added, _) in zip(runs, more, strict=True):
                    hoist.ops = sorted(hoist.ops + added.ops, key=lambda op: op.order)
                    hoist.proofs += added.proofs
    return runs


def _require_no_other_caller(runs: Runs, prover: Prover) -> None:
    """Each run of the loop must hold one run of each call that moves, and there may be no others."""
    first, loops = runs[0][0], [hoist.loop for hoist, _ in runs]
    if [each for each, _ in whole_runs(prover, first.loop)] != loops:
        raise Refusal("the load also runs in another loop, or the loop also runs without it")
    for op in (*first.ops, *filter(None, [first.free]), *first.conversions):
        if [each.loops[:1] for each, _ in whole_runs(prover, op)] != [[loop] for loop in loops]:
            raise Refusal(f"line {op.span.line} also runs outside the loop, or more than once in a pass")


def _first_pass(runs: Runs, prover: Prover, unit: TracedUnit) -> tuple[list[Proof], str | None]:
    """The proofs that need no guard, or else the guard's condition."""
    proofs: list[Proof] = []
    for hoist, launched in runs:
        loop, region = hoist.loop, hoist.loop.vector_region
        proof = makes_a_pass(loop, launched, prover)
        found = [proof] if proof else is_harmless(hoist.ops, loop, launched, prover) if region else None
        if found is None and region and any(each.is_inside(region) for each in loop.loops):
            raise Refusal("nothing proves that the loop makes a pass, and a test would slow the loop around it")
        if found is None:
            return [], entry_test(loop, unit)
        proofs += found
    return proofs, None


class _Writer:
    def __init__(self, hoist: Hoist, unit: TracedUnit, test: str | None) -> None:
        self._hoist, self._unit, self._test = hoist, unit, test
        self._barrier = f"{vendor_namespace(unit.file)}PipeBarrier<PIPE_V>();"

    def with_conversions(self, launched: LaunchedKernel) -> list[Edit]:
        """Nothing of the queue stays in the loop."""
        hoist = self._hoist
        assert hoist.free is not None
        lines, edits = Move(hoist.loop, [*hoist.ops, *hoist.conversions, hoist.free], self._unit).written()
        if self._orders_vector_calls_itself:
            raise Refusal("the conversion would need barriers of its own")
        is_explicit = any(op.barrier_pipe == "V" for op in launched.kernel.ops(OpKind.BARRIER))
        return self._around_loop(lines + [self._barrier] * is_explicit, edits, [])

    def edits(self) -> list[Edit]:
        hoist = self._hoist
        move = Move(hoist.loop, hoist.ops, self._unit)
        if hoist.free is None:
            return self._around_loop(*move.written(), [])
        dequeue, freeing = hoist.ops[-1], whole_statement(hoist.free)[0]
        part, taking = move.part_of(dequeue), whole_statement(dequeue)[0]
        cell = hoist.free.cells[0]
        if move.part_of(hoist.free) is not part or cell is None or hoist.free.argument(0).text != cell.name:
            raise Refusal("the tensor is freed in another function than the one that takes it")
        if not names_in(freeing) <= names_in(taking) | {"this"}:
            raise Refusal("the tensor is freed under another name")
        # A pass's vector work no longer waits for the last one's by way of the queue.
        edits = [replacement(freeing, [self._barrier] * self._orders_vector_calls_itself)]
        if part is move.own:
            lines, removals = move.written([freeing])
            return self._around_loop(lines, edits + removals, copied(freeing.file, freeing.start, freeing.end))
        member, declaring = self._member(dequeue, taking, part.block, freeing)
        move.require_same_meaning(part, names_in(taking) - {cell.name})
        lines, removals = move.written([freeing], (dequeue, member))
        last = copied(freeing.file, freeing.start, freeing.end, {cell.name: member}, comments=False)
        return self._around_loop(lines, edits + removals + declaring, last)

    @property
    def _orders_vector_calls_itself(self) -> bool:
        unit = self._unit
        return is_auto_sync_off(unit.source.path, unit.project, unit.options, unit.target)

    def _member(
        self, dequeue: Op, taking: syntax.Stmt, block: syntax.Block, freeing: syntax.Stmt
    ) -> tuple[str, list[Edit]]:
        """Turns the helper's tensor into a member beside its queue."""
        queue, file, call = dequeue.receiver, taking.file, dequeue.call
        assert isinstance(queue, Object) and call is not None and call.function is not None
        record = self._unit.symbols.owner(call.function)
        is_beside = record and queue.node and any(each.variable.span == queue.node.span for each in record.members)
        if not isinstance(taking, syntax.Declaration) or record is None or queue.node is None or not is_beside:
            raise Refusal(f"no class that holds `{queue.name}` could keep its tensor through the loop")
        (variable,), owner_args = taking.variables, call.function.owner_args
        declared = sum(each.name == variable.name for each in call.function.body.locals)
        if declared > 1 or variable.name in names_changed(block, self._unit.symbols):
            raise Refusal(f"`{call.function.name}` may change `{variable.name}`")
        if queue.node.file is not file or owner_args not in ((), tuple(each.name for each in record.template)):
            raise Refusal(f"`{queue.name}` is declared in another file, or under other template parameters")
        kind = variable.type.text
        if variable.type.name == "auto":
            element = dequeue.node.text.partition("<")[2].rpartition(">")[0]
            kind = f"{vendor_namespace(file)}LocalTensor<{element}>"
        # Other functions may go on using the name for tensors of their own, so the member gets a new one.
        names, stem = Names(self._unit), variable.name.removesuffix("_")
        member = names.like(f"{stem}_") if queue.name.endswith("_") else names.fresh(stem, "held")
        uses = (each for each in words(file, taking.end, block.end) if each[0] == variable.name)
        spans = (file.span(start, end) for _, start, end in uses if not freeing.start <= start < freeing.end)
        end = file.code.index(b";", queue.node.end) + 1
        declaration = after(syntax.Stmt(file, queue.node.start, end), [f"{kind} {member};"])
        return member, [declaration, *(Edit.replace(span, member) for span in spans)]

    def _around_loop(self, first: list[str], edits: list[Edit], last: list[str]) -> list[Edit]:
        loop: Loop = self._hoist.loop
        node, where = loop.node, statement_around(loop)
        if where is None or where[0] is not node or not has_braces(where[1]):
            raise Refusal("the loop is not a statement of a block")
        if self._test is None:
            return [before(node, first), *edits, *([after(node, last)] if last else [])]
        file, printer = node.file, Printer.following(node.file.code)
        inner = [each for each in edits if node.span.contains(each.span)]
        changes = [(each.span.start, each.span.end, as_text(each.replacement)) for each in inner]
        pragmas = file.source.decode(file.pragmas_start(node.start), node.start).split("\n")[:-1]
        body = [*first, *map(str.strip, pragmas), *copied(file, node.start, node.end, replacements=changes), *last]
        text = printer.render(printer.block(f"if ({self._test})", body), file.source.indent_at(node.start))
        return [in_place_of(node, node.end, text), *(each for each in edits if each not in inner)]
