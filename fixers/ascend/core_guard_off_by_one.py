"""Makes a guard for idle cores keep out the first of them too."""

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.analyses.last_core import singles_out
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.tracing.names import core_value
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.syntax import TOGGLED_STRICTNESS
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import ORDERINGS, Opcode
from kernlint.analyzer.symbolic.solver import Term, any_of
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.users import is_test
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier

_CUTS = frozenset({Opcode.SUB, Opcode.MIN, Opcode.MAX, *ORDERINGS})


@fixer("core-guard-off-by-one")
def fix(finding: Finding[tuple[syntax.Binary, bool]], unit: TracedUnit) -> list[Candidate]:
    node, rests_on_host = finding.subject
    operator = TOGGLED_STRICTNESS[node.op]
    if op := next((op for kernel in unit.kernels for op in kernel.ops(OpKind.SYNC_CORES)), None):
        raise Refusal(f"other cores may wait for this one in `{op.spelling}` on line {op.span.line}")
    if rests_on_host:
        for path in includers(unit.project, unit.source.path, unit.options.include_paths):
            if host_folder(path) != host_folder(unit.source.path) and not is_test(path, unit.project):
                raise Refusal(f"{path.name} includes this file too, and its limit may mean something else")
    # Comments are blank in `code`, so this is the operator itself.
    start = node.file.code.index(node.op.encode(), node.left.end, node.right.start)
    edit = Edit.replace(node.file.span(start, start + len(node.op)), operator)
    kernel, branch = next(
        (kernel, each) for kernel in unit.kernels for each in kernel.branches if _test_in(each, node) is not None
    )
    proofs = Prover(unit).require(branch, kernel, partial(_core_is_idle, node, rests_on_host))
    return [Candidate(f"compare with `{operator}`", [edit], repair_verifier([node.span]), proofs=proofs)]


def _test_in(branch: Branch, guard: syntax.Binary) -> Value | None:
    return next((each for each in branch.condition.walk() if each.op in ORDERINGS and each.span == guard.span), None)


def _core_is_idle(guard: syntax.Binary, rests_on_host: bool, branch: Branch, kernel: Kernel) -> Iterator[Obligation]:
    """The core that is now kept out must have had no job: it only took the next share, past the end of the data."""
    if (test := _test_in(branch, guard)) is None:
        return
    core, limit = sorted(test.args, key=lambda each: not each.is_per_core)
    shares = [atom for atom in _arms(limit) if atom.op is Opcode.CEIL_DIV]
    if shares:
        claim = f"the shares of the cores before `{_limit_in(guard, test)}` cover all the data"
        yield Obligation(claim, (branch,), partial(_covers, branch, core, limit, shares[0].value))
    elif not (rests_on_host or singles_out(kernel, polynomial_of(core) - polynomial_of(limit) + 1)):
        yield Obligation(f"`{_limit_in(guard, test)}` counts the cores in `{kernel.name}`", (branch,), Scene.never)
    for store in (op for op in kernel.ops() if op.order > branch.order and gm_of(op) in op.writes):
        if not _takes_the_next_share(store, test, shares[0] if shares else None):
            claim = f"an idle core has nothing to store on line {store.span.line}"
            yield Obligation(claim, (branch, store), partial(_does_nothing, core, limit, store))
    for load in (op for op in kernel.ops(OpKind.LOAD) if op.order > branch.order and _cuts(_counts(op))):
        # A partial result has the same size whatever went into it.
        if not _takes_the_next_share(load, test, shares[0] if shares else None):
            claim = f"an idle core has nothing to load on line {load.span.line}"
            yield Obligation(claim, (branch, load), partial(_does_nothing, core, limit, load))
    for op in kernel.ops(*OPAQUE_KINDS):
        if op.order > branch.order and any(isinstance(arg, Ref) and arg.memory.space == "gm" for arg in op.args):
            claim = f"no idle core calls `{op.spelling}` on line {op.span.line}"
            yield Obligation(claim, (branch, op), partial(_does_nothing, core, limit, op))
    set_up = {op.args[0] for op in kernel.ops(OpKind.INIT_BUFFER) if op.order > branch.order and op.args}
    for use in kernel.ops(OpKind.ALLOC, OpKind.GET):
        if use.receiver in set_up and branch.call and not use.is_inside(branch.call):
            claim = f"no idle core goes on to line {use.span.line} without its buffers"
            yield Obligation(claim, (branch, use), partial(_does_nothing, core, limit, use))


def _limit_in(guard: syntax.Binary, test: Value) -> str:
    return (guard.left if test.args[1].is_per_core else guard.right).text


def _arms(limit: Value) -> list[Atom]:
    """The limit, or what it is the smallest of."""
    if limit.bare.op in (Opcode.SELECT, Opcode.MIN) and (
        (atom := polynomial_of(limit).atom) is None or atom.op is not Opcode.CEIL_DIV
    ):
        return [atom for each in limit.bare.args[-2:] for atom in _arms(each)]
    return list(filter(None, [polynomial_of(limit).atom]))


def _covers(branch: Branch, core: Value, limit: Value, needed: Value, scene: Scene) -> Term:
    terms = scene.at(branch)
    launched = terms.number(core_value("GetBlockNum", branch.node))
    counted = terms.number(limit)
    return any_of(counted != terms.number(core), counted >= launched, counted >= terms.number(needed))


def _counts(op: Op) -> list[Value]:
    """All that decides how much it moves."""
    sizes = [op.copy.rows, op.copy.row_bytes] if op.copy else []
    return list(walk_all(filter(None, [*sizes, *(loop.condition for loop in op.loops)])))


def _cuts(counts: list[Value]) -> list[Value]:
    return [each for each in counts if each.op in _CUTS and any(map(_is_position, each.args))]


def _picks_an_idle_core(test: Value, guard: Value) -> bool:
    """Whether it is an equality that may hold on the first core past the limit. `core == cores - 1` is not."""
    if test.op not in (Opcode.EQ, Opcode.NE) or not any(map(_is_position, test.args)):
        return False
    (other, position), limit = sorted(test.args, key=_is_position), min(guard.args, key=_is_position)
    core = next(each for each in guard.args if each is not limit)
    is_index = (polynomial_of(position) - polynomial_of(core)).constant is not None
    beyond = polynomial_of(other) - polynomial_of(position) - polynomial_of(limit) + polynomial_of(core)
    return not is_index or (beyond.constant is not None and beyond.constant >= 0)


def _takes_the_next_share(op: Op, guard: Value, shares: Atom | None) -> bool:
    """Whether a copy moves on by one share for each core, and is at most cut to the total that was shared out."""
    core = next(atom for each in guard.args if each.is_per_core for atom in polynomial_of(each).atoms())
    gm = gm_of(op)
    assert gm is not None
    step = polynomial_of(gm.offset).coefficient(core)
    if step is None or min(step.terms.values(), default=0) <= 0 or any(map(_is_for_one_core, op.guards)):
        return False
    if any(each.op is Opcode.SUB and each.args[0].bare.op is Opcode.CORE for each in gm.offset.walk()):
        return False
    tests = (each for each in walk_all(arm.condition for arm in op.guards) if each is not guard)
    if any(each.op in ORDERINGS and each.is_per_core for each in tests):
        return False  # It has a test of its own, so it is meant for any core that gets past that.
    counts = _counts(op)
    if any(
        (each.is_per_core and (each.is_loaded or each.is_opaque)) or _picks_an_idle_core(each, guard) for each in counts
    ):
        return False
    if not (cuts := _cuts(counts)):
        return True
    if shares is None or any(side.bare.op is Opcode.CORE for each in cuts for side in each.args):
        return False
    total, share = shares.operands
    arms = (arm for each in counts if each.op is Opcode.SELECT for arm in each.args[1:])
    positions = map(polynomial_of, filter(_is_position, (*arms, *(side for each in cuts for side in each.args))))
    for start in (each.without(lambda atom: atom.op in (Opcode.CORE, Opcode.ITERATION)) for each in positions):
        is_shared_out = start.divided_by(total) is not None or start.divided_by(share) is not None
        if not (is_shared_out if start.constant is None else start.constant >= 0):
            return False  # The shares start or end somewhere else than the data.

    def is_fitting(limit: Value, position: Value) -> bool:
        """The total, in the position's unit, or a tile."""
        number, pace = polynomial_of(limit), polynomial_of(position).coefficient(core)
        if (totals := number.divided_by(total)) is not None:
            return pace in (totals * share, -totals * share)
        return number.divided_by(share) is not None and step.divided_by(number) is not None

    sides = (sorted(each.args, key=_is_position) for each in cuts)
    return step.divided_by(share) is not None and all(one.is_per_core or is_fitting(one, other) for one, other in sides)


def _is_for_one_core(arm: Arm) -> bool:
    equal = Opcode.EQ if arm.taken else Opcode.NE
    return any(each.op is equal and each.is_per_core for each in arm.condition.walk())


def _is_position(value: Value) -> bool:
    """Whether it grows with the core's index, as opposed to depending on which core is the last."""
    return any(atom.op is Opcode.CORE for atom in polynomial_of(value).atoms())


def _does_nothing(core: Value, limit: Value, store: Op, scene: Scene) -> Term:
    terms = scene.at(store)
    is_empty = [terms.offset(store.copy.row_bytes) == 0] if store.copy else []
    # It will do what the later idle cores do, so they must not store either.
    return any_of(terms.number(core) < terms.number(limit), *is_empty)
