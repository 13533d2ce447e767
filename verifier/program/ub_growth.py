"""Decides whether a hand edit can make a launch overflow UB that fitted before. Running samples cannot show that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.analyses.budget import Budget
from kernlint.analyzer.ascend.api import MAX_BUFFERS_PER_POSITION
from kernlint.analyzer.ascend.host.declared_ub import reserved_bytes
from kernlint.analyzer.ascend.ir.buffers import Allocation, whole_blocks
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.targets import ASCEND950, declared_target
from kernlint.simulator.results import Line
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.scenarios import PairedTrial


@dataclass(frozen=True)
class _Layout:
    """The allocations of one kernel between two resets of its pipe."""

    unit: TranslationUnit
    allocations: list[Allocation]
    budget: Budget

    @property
    def name(self) -> str:
        return self.budget.kernel.name

    def terms(self, *, guards_fail: bool = False) -> Polynomial[str]:
        """The bytes that it takes. Atoms go by name, so that the polynomials of two traces compare."""
        total: Polynomial[Atom] = Polynomial({})
        for each in self.allocations:
            count = polynomial_of(each.count)
            if guards_fail and _is_choice(each):
                count = Polynomial.number(min(arm.integer or 0 for arm in each.count.bare.args[1:]))
            size = polynomial_of(each.size)
            total += count * (size if size.constant is None else whole_blocks(size.constant))
        return total.substituted(lambda atom: Polynomial.of(repr(atom)))


def unproven_growth(versions: VersionPair, trials: Iterable[PairedTrial]) -> str | None:
    """Why the rewritten code may overflow UB where the original did not; None if it cannot."""
    change, trials = versions.change, list(trials)
    pairs = [pair for trial in trials for pair in zip(trial.before.kernels, trial.after.kernels, strict=False)]
    grown = {each.line.path for old, new in pairs if new.ub_bytes > old.ub_bytes for each in new.ub_buffers}
    paths = {path for trial in trials for run in (trial.before, trial.after) for path in run.files_read}
    headers = [path for path in change.contents if path.suffix not in (".asc", ".cpp", ".cc")]
    paths |= {user for path in headers for user in includers(versions.rewritten, path, change.options.include_paths)}
    # A program's comment names the chip for its headers too.
    programs = {trial.scenario.launch.source for trial in trials if not trial.scenario.launch.is_generated}
    declared = {declared_target(change.before.source(path)) for path in programs}
    options = replace(change.options, target=(len(declared) == 1 and declared.pop()) or change.options.target)
    old, new = (list(_layouts(project, paths, options)) for project in (change.before, versions.rewritten))
    suspects = [layout for layout in new if not _within(layout, layout.terms(), old)]
    if grown and not suspects:
        # The kernel is the same, so the host asks it for more.
        suspects = [layout for layout in new if layout.allocations[0].op.span.path.resolve() in grown]
        if not suspects:
            return "the edit takes more UB, in calls whose sizes cannot be followed"
    for layout in suspects:
        if doubt := _doubt(layout, old, change.options.bounds):
            anchor = layout.allocations[0].op.span
            return (
                f"the edit takes more UB at {versions.place(Line(anchor.path, anchor.line), rewritten=True)}, {doubt}"
            )
    return None


def _layouts(project: Project, paths: Iterable[Path], options: Options) -> Iterator[_Layout]:
    for path in sorted(paths):
        try:
            source = project.source(path)
            own = replace(options, target=declared_target(source) or options.target)
            unit = analyze(source, project, own) if b"Init" in source.data else None
            kernels = unit.kernels if unit else []
        except SourceError:
            continue
        for kernel in kernels:
            for peers in {id(each.peers): each.peers for each in kernel.allocations}.values():
                if in_ub := [each for each in peers if each.buffer.in_ub]:
                    yield _Layout(kernel.unit, in_ub, Budget(kernel, in_ub))


def _is_choice(allocation: Allocation) -> bool:
    count = allocation.count.bare
    return count.op is Opcode.SELECT and all(arm.integer is not None for arm in count.args[1:])


def _within(layout: _Layout, terms: Polynomial[str], originals: list[_Layout]) -> bool:
    """Whether a rewritten kernel takes no more UB than the original did, whatever the sizes."""
    same = [each for each in originals if each.name == layout.name] or originals
    queues = {each.buffer.name for each in layout.allocations}
    shared = [len(queues & {other.buffer.name for other in each.allocations}) for each in same]
    closest = (each.terms() for each, count in zip(same, shared, strict=True) if count == max(shared))
    return any(all(factor >= 0 for factor in (was - terms).terms.values()) for was in closest)


def _doubt(layout: _Layout, originals: list[_Layout], bounds: Mapping[str, int]) -> str | None:
    budget = layout.budget
    limit = layout.unit.ub.smallest - reserved_bytes(budget)
    if budget.blind_spot:
        return f"and its fit cannot be proven: {budget.blind_spot}"
    for position, buffers in budget.buffers_by_position(bounds).most_common(1):
        if buffers > MAX_BUFFERS_PER_POSITION and layout.unit.target is not ASCEND950:
            return f"and gives {position} queues {buffers} buffers, where more than {MAX_BUFFERS_PER_POSITION} can hang"
    most = budget.most_bytes(bounds)
    if most is not None and most <= limit:
        return None
    guarded = [each for each in layout.allocations if _is_choice(each)]
    held_to = Budget(budget.kernel, guarded).guard_limit() if guarded else None
    if held_to is not None and held_to <= limit and _within(layout, layout.terms(guards_fail=True), originals):
        return None
    if most is not None:
        return f"up to {most:,} bytes, and the smallest chip that it may be built for has {limit:,}; see `--target`"
    return "by an amount that is known only at run time; declare `bounds` for its sizes, or guard the larger buffers"
