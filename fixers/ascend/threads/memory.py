"""Proves that passes may run in any order, and that threads see in GM what the scalar unit saw."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import product

from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Trait
from kernlint.analyzer.ascend.ir.conditions import for_other_launches
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.fixers.ascend.elements.addresses import apart
from kernlint.fixers.ascend.ordering.repair import require_no_deadlock
from kernlint.fixers.ascend.proving.overlap import GmAccesses
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.threads.site import Access, Site
from kernlint.fixers.registry import Proof, Refusal


def require_independent_passes(site: Site, settled: Collection[str], read_again: Collection[Access]) -> list[Proof]:
    """The accesses in `read_again` are repeated after their pass has ended, so not even it may store there."""

    def state(run: Loop, kernel: Kernel) -> Iterator[Obligation]:
        ops = [(each, op) for each in site.accesses if (op := each.op_in(run))]
        for (one, first), (other, second) in product(ops, repeat=2):
            if not (first.writes or second.writes) or (one.name == other.name and one.name in settled):
                continue
            lines = second.span.line, first.span.line
            claim = f"no pass touches in `{other.name}` on line {lines[0]} what an earlier one did on line {lines[1]}"
            yield from apart(claim, first, second, run, kernel, across=True)
            if first.writes and (other in read_again or one.name in settled or other.name in settled):
                claim = f"line {lines[0]} misses in `{other.name}` what line {lines[1]} stores"
                yield from apart(claim, first, second, run, kernel, across=False)
        yield Obligation("no pass needs another's elements", [op for _, op in ops[:1]] or [run], None)

    return site.prover.require(site.loop, site.kernel, state)


def check_ordering(site: Site) -> None:
    """The threads get a barrier on each side, and their copies become plain loads and stores."""
    for run, kernel in site.runs:
        require_no_deadlock(kernel, run)
        modes = {Trait.COPY_MODE} if run.ops(OpKind.LOAD, OpKind.STORE) else set()
        modes |= {Trait.ATOMIC_MODE} if run.ops(OpKind.STORE) else set()
        if mode := next((op for op in kernel.ops(OpKind.OTHER) if modes & op.api.traits), None):
            raise Refusal(f"line {mode.span.line} sets a mode that changes what the loop's copies do")


def changing_tensors(site: Site) -> set[str]:
    """Those in GM that the loop reads and the kernel may write. Threads have a cache, which must not keep these.

    The scalar unit has another, so it must have nothing to do with what the threads write, nor write what they read.
    """
    found: set[str] = set()
    for run, kernel in site.runs:
        sharing, others = GmAccesses(kernel), list(_gm_accesses(kernel, run))
        for access, op in ((each, op) for each in site.accesses if each.in_gm and (op := each.op_in(run))):
            for other in (each for each in others if (op.writes or each.writes) and sharing.may_meet(op, each)):
                is_moved = site.node.span.contains(other.span)
                if other.kind in (*SCALAR_ACCESSES, OpKind.UNKNOWN) and not is_moved:
                    line = other.span.line
                    raise Refusal(f"line {line} may reach `{access.name}` through a cache that threads do not see")
                found.update([access.name] if op.reads and other.writes else [])
    return found


def _gm_accesses(kernel: Kernel, run: Loop) -> Iterator[Op]:
    """One for each tensor or pointer in GM that an operation has. What is not followed is taken to write."""
    uses_gm = any(ref.memory.space == "gm" for op in run.ops() for ref in op.reads + op.writes)
    for op in kernel.ops() if uses_gm else ():
        if for_other_launches(op.guards, run.guards) or _is_excluded(op, run):
            continue
        if op.kind is OpKind.UNKNOWN and any(
            isinstance(each, Object) and each.classes for each in (op.receiver, *op.args)
        ):
            raise Refusal(f"`{op.name}` on line {op.span.line} cannot be followed, and may use the same GM")
        is_opaque = op.kind in OPAQUE_KINDS and op.kind not in (OpKind.CUBE, OpKind.MATMUL)
        given = tuple(each for each in (op.receiver, *op.args) if isinstance(each, Ref)) if is_opaque else ()
        for ref in (each for each in dict.fromkeys(given + op.reads + op.writes) if each.memory.space == "gm"):
            single = Op(op.node, op.kind, op.name)
            single.reads, single.writes = ((), (ref,)) if is_opaque or ref in op.writes else ((ref,), ())
            yield single


def _is_excluded(op: Op, run: Loop) -> bool:
    """Whether no launch runs both. Arms that another core or a later pass may take do not count."""
    arms = {arm.parent: arm for arm in run.guards if not arm.condition.traits and arm.cores == run.cores == op.cores}
    return any(arms.get(arm.parent, arm) is not arm for arm in op.guards)
