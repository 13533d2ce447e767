"""Leaves the threads the part of UB that they take for their cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.declared_ub import SMALLEST_CACHE, cache_bytes, launch_sizes
from kernlint.analyzer.ascend.ir.events import Event, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit, apply_edits
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.solver import Term, all_of, any_of, negation
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.elements.buffers import Room, SetUp
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.proving.ub_fit import fits
from kernlint.fixers.ascend.threads.site import Site, spelled
from kernlint.fixers.ascend.waiting import may_run_together, runs_with
from kernlint.fixers.ascend.writing import Names
from kernlint.fixers.registry import Proof, Refusal

_NOTHING = ("nullptr", "NULL", "0")


@dataclass
class CacheRoom:
    proofs: list[Proof] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    flag: str = ""
    """If only a run can tell: the variable that says whether there is room. `require_guarded` then checks it."""
    limit: int = 0


def cache_room(site: Site) -> CacheRoom:
    if all(any(runs_with(op, run) for op in kernel.ops(OpKind.THREADS)) for run, kernel in site.runs):
        return CacheRoom([Proof.of("the kernel already leaves UB for SIMT's cache", [site.node.header])])
    own = Room(site.unit, site.prover, site.loop, site.kernel)
    rooms = [own, *(Room(site.unit, site.prover, *each) for each in _other_pipes(site))]
    whole = site.unit.ub.smallest - max(Budget(kernel, ()).scratch_bytes for _, kernel in site.runs)
    now = max(cache_bytes(kernel, [run]) for run, kernel in site.runs)
    # A launch that declares nothing can be made to declare all but the smallest cache.
    launches = [launch_sizes(kernel) for kernel in dict.fromkeys(kernel for _, kernel in site.runs)]
    is_open = all(sizes and all(each.text in _NOTHING for each in sizes) for sizes in launches)
    declared = f"{(site.unit.ub.smallest - SMALLEST_CACHE) // KIB} * 1024"
    for cache in (now, *[SMALLEST_CACHE] * is_open):
        for each in rooms:
            each.limit = whole - cache
        proofs = [each.proof(0, tries_hard=True) for each in rooms]
        edits = [Edit.replace(each, declared) for sizes in launches for each in sizes if cache != now]
        notes = ["the launch now declares its UB, so that the threads' cache takes only the rest"] * bool(edits)
        found = CacheRoom([proof for each in proofs for proof in each or ()], edits, notes, limit=own.limit)
        if None not in proofs:
            return found
    if len(rooms) > 1 or not all(_budget(kernel, run).least_bytes <= own.limit for run, kernel in site.runs):
        raise Refusal(f"nothing proves that the kernel leaves {cache // KIB} KiB of UB for the threads' cache")
    found.flag = _flag_in_sight(site)
    if not found.flag:
        set_up, names = SetUp(site.unit, site.prover, site.loop, site.kernel), Names(site.unit)
        found.flag = set_up.named(names, "has", "simt", "cache")
        comment = "// SIMT threads take their cache from UB. Where it has no room for that, the scalar loop runs."
        found.edits += set_up.flag_edits(found.flag, [comment, *set_up.room_test(names, found.flag, cache, whole)[1:]])
    return found


def require_guarded(site: Site, edits: Sequence[Edit], function: str, limit: int) -> list[Proof]:
    """Traces the rewritten code: wherever the new function is started, all buffers must fit."""

    def goal(obligation: Obligation, start: Op, budget: Budget, scene: Scene) -> Term:
        terms = scene.at(start)
        # A buffer of a negative size makes the original wrong.
        for each in budget.allocations:
            size = terms.number(each.size)
            scene.problem.assume(any_of(negation(scene.may_run(each.op)), all_of(size >= 0, size < 1 << 40)))
        return obligation.goal(scene) if obligation.goal else scene.always()

    def state(start: Op, kernel: Kernel) -> Iterator[Obligation]:
        budget = _budget(kernel, start)
        for each in fits(budget, limit, start):
            yield Obligation(f"with threads, {each.claim}", each.events, partial(goal, each, start, budget))

    changed = site.unit.with_changes(apply_edits(edits))
    starts = [(op, each) for each in changed.kernels for op in each.ops(OpKind.THREADS) if op.spelling == function]
    if not starts:
        raise Refusal("the test for room in UB could not be checked")
    return Prover(changed).require(*starts[0], state)


def _budget(kernel: Kernel, event: Event) -> Budget:
    beside = [each for each in kernel.allocations if each.buffer.in_ub and may_run_together(each.op, event)]
    if not any(set(each.op.guards) <= set(event.guards) for each in beside):
        raise Refusal("every buffer of the kernel is allocated under a condition, so their sum cannot be tested")
    return Budget(kernel, beside)


def _flag_in_sight(site: Site) -> str:
    """A variable that lets other threads start, in place of a scalar loop."""
    for op in site.kernel.ops(OpKind.THREADS):
        branch = op.parent and op.parent.parent
        if branch and isinstance(branch.node, syntax.If) and any(isinstance(each, Loop) for each in branch.walk()):
            test = branch.node.condition
            if isinstance(test, syntax.Name) and op.guards[0].condition.bare.args:
                here = syntax.Name(test.file, site.node.start, site.node.start, test.name)
                if op.call and site.loop.call and op.call.this is site.loop.call.this and site.scope.variable(here):
                    return spelled(test)
    return ""


def _other_pipes(site: Site) -> Iterator[tuple[Event, Kernel]]:
    """The cache has one size for the whole launch, so the buffers before and after a reset count too."""
    seen: set[Span] = set()
    for run, kernel in site.runs:
        beside = [each for each in kernel.allocations if each.buffer.in_ub and may_run_together(each.op, run)]
        pipes = {id(each.peers): each.op for each in beside}
        for op in pipes.values() if len(pipes) > 1 else ():
            if op.span not in seen:
                seen.add(op.span)
                yield op, kernel
