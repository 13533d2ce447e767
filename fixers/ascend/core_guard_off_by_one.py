"""Makes a guard for idle cores keep out the first of them too."""

from collections.abc import Iterator
from functools import partial

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Branch, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.syntax import TOGGLED_STRICTNESS
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import ORDERINGS, Opcode
from kernlint.analyzer.symbolic.solver import Term, any_of
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.proving.overlap import gm_of
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.users import is_test
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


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
    proofs = Prover(unit).require(branch, kernel, partial(_nothing_is_left, node))
    return [Candidate(f"compare with `{operator}`", [edit], repair_verifier([node.span]), proofs=proofs)]


def _test_in(branch: Branch, guard: syntax.Binary) -> Value | None:
    return next((each for each in branch.condition.walk() if each.op in ORDERINGS and each.span == guard.span), None)


def _nothing_is_left(guard: syntax.Binary, branch: Branch, kernel: Kernel) -> Iterator[Obligation]:
    """A core that cuts its work down to what is left of some total may be there to take the remainder."""
    if (test := _test_in(branch, guard)) is None:
        return
    core, limit = sorted(test.args, key=lambda each: not each.is_per_core)
    for store in (op for op in kernel.ops(OpKind.STORE, OpKind.SET_VALUE) if op.order > branch.order and gm_of(op)):
        sizes = [store.copy.rows, store.copy.row_bytes] if store.copy else []
        counts = [*sizes, *(loop.condition for loop in store.loops)]
        cuts = [each for each in walk_all(filter(None, counts)) if _is_a_cut(each)]
        tests = walk_all(arm.condition for arm in store.guards)
        # A store under a test of its own for the end of the data is meant for any core that reaches it.
        is_tested = any(each.op in ORDERINGS and each.is_per_core and each is not test for each in tests)
        if cuts or is_tested:
            claim = f"the first idle core has nothing left to store on line {store.span.line}"
            yield Obligation(claim, (branch, store), partial(_is_idle, core, limit, store, [] if is_tested else cuts))
        elif _counts_from_one(store):
            yield Obligation(f"core 0 takes the first share on line {store.span.line}", (store,), Scene.never)


def _is_idle(core: Value, limit: Value, store: Op, cuts: list[Value], scene: Scene) -> Term:
    terms = scene.at(store)
    sides = (sorted(each.args, key=lambda side: side.is_per_core) for each in cuts)
    is_past_the_end = [terms.offset(start) >= terms.offset(total) for total, start in sides]
    is_empty = [terms.offset(store.copy.row_bytes) == 0] if store.copy else []
    return any_of(terms.number(core) != terms.number(limit), *is_empty, *is_past_the_end)


def _is_a_cut(value: Value) -> bool:
    """Whether it sets a core's position against a total, as `total - first` and `row < rows` do."""
    if value.op not in (Opcode.SUB, *ORDERINGS) or sum(each.is_per_core for each in value.args) != 1:
        return False
    position = max(value.args, key=lambda each: each.is_per_core)
    terms = polynomial_of(position).terms.items()
    moving = [(atom, factor) for term, factor in terms for atom, _ in term if atom.value.is_per_core]
    return position.bare.op is not Opcode.CORE and all(atom.op is Opcode.CORE and factor > 0 for atom, factor in moving)


def _counts_from_one(store: Op) -> bool:
    parts = store.writes[0].offset.walk()
    return any(each.op is Opcode.SUB and each.args[0].bare.op is Opcode.CORE and each.args[1].const for each in parts)
