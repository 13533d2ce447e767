"""Tunes buffers, cores and tiles together, since the best value of one depends on the others.

Each fixer is asked again on top of the rewrites of those before it, so every combination has passed the preconditions
of all its steps. One search then times combinations, and verifies one as a whole.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernlint.fixers.registry import Candidate, Refusal
from kernlint.fixing.outcomes import Fix
from kernlint.fixing.proposals import Proposal, Proposer
from kernlint.verifier.ascend import as_retiling, joint_verifier
from kernlint.verifier.claims import Choice, Claim, Measure, Retiling
from kernlint.verifier.evidence import Evidence, Verdict

TUNED_TOGETHER = ("single-buffered-queue", "idle-cores", "small-tile")
"""In the order of their steps. The first costs most to ask, and is asked once. The last takes what UB is left."""
_MOST_OPTIONS = 3


class _Step(NamedTuple):
    proposal: Proposal
    setting: Retiling
    claim: Claim


_Combination = tuple[tuple[int, ...], tuple[_Step, ...]]
"""As `Choice.options`, and the steps that those stand for."""


@dataclass
class JointSearch:
    combinations: Sequence[_Combination]

    @staticmethod
    def among(proposer: Proposer, proposals: Mapping[str, Sequence[Proposal]]) -> JointSearch | None:
        """`proposals` are by rule, each for the code as it is. None unless two rules can take part."""
        alone = [steps for rule in TUNED_TOGETHER if (steps := _steps(proposals.get(rule, ())))]
        if len(alone) < 2:
            return None
        return JointSearch([each for each in _combinations(proposer, alone, is_original=True) if each[1]])

    @cached_property
    def proposal(self) -> Proposal:
        """Stands for the whole search, with every file that it may edit."""
        choices = [_choice(*each) for each in self.combinations]
        every = [step.proposal for _, steps in self.combinations for step in steps]
        changes = {path: texts for each in reversed(every) for path, texts in each.changes.items()}
        candidate = Candidate("tune the kernel", (), joint_verifier(choices))
        return Proposal(every[0].job, every[0].diagnostic, candidate, changes, tuple(each.key for each in every))

    def fixes(self, evidence: Evidence, lint_reads: Collection[Path]) -> list[Fix]:
        """One for each step of the verified combination. They rely on each other, so all are written or none."""
        if evidence.verdict is not Verdict.VERIFIED:
            return []
        options, steps = self.combinations[evidence.searched[0][0]]
        rules = [step.proposal.diagnostic.rule for step in steps]
        relies_on = frozenset({*lint_reads, *evidence.inputs, *self.proposal.changes})
        fixes = []
        for position, step in zip((at for at, option in enumerate(options) if option), steps, strict=True):
            proposal = step.proposal
            # The runs are listed once, under the last, and so are the versions with a step that was not taken.
            untaken = [at for at, option in enumerate(options) if not option and step is steps[-1]]
            own = evidence if step is steps[-1] else replace(evidence, launches=(), notes=())
            own = replace(own, notes=(*own.notes, *step.setting.notes))
            if others := " and ".join(f"`{each}`" for each in rules if each != proposal.diagnostic.rule):
                own = replace(own, reason=f"together with {others}, {own.reason}")
            fixes.append(
                Fix(
                    proposal.diagnostic,
                    True,
                    proposal.candidate.title,
                    own,
                    changes=proposal.changes,
                    alternatives=tuple(
                        each for at in (position, *untaken) for each in self._alternatives(evidence, at)
                    ),
                    relies_on=relies_on,
                    proofs=proposal.candidate.proofs,
                )
            )
        return fixes

    def _alternatives(self, evidence: Evidence, position: int) -> Iterator[tuple[str, Evidence]]:
        """The timed combinations that take another option for just one step."""
        ((own_options, own_steps), _), *others = ((self.combinations[at], cycles) for at, cycles in evidence.searched)
        own_titles = {step.setting.title for step in own_steps}
        for (options, steps), cycles in others:
            if [at for at, option in enumerate(options) if option != own_options[at]] == [position]:
                # The same option of a later step may then be another number.
                titles = [step.setting.title for step in steps if step.setting.title not in own_titles]
                verdict = Evidence(Verdict.NO_GAIN, "another combination is better", (), evidence.cycles_before, cycles)
                yield ", and ".join(["leave this fix out"] * (not options[position]) + titles), verdict


def _steps(proposals: Sequence[Proposal]) -> list[_Step]:
    """Empty unless a search can stand in for the verifier of each."""
    found = [(each, as_retiling(each.candidate.verify, each.candidate.title, each.contents)) for each in proposals]
    steps = [_Step(proposal, *retiling) for proposal, retiling in found if retiling]
    return steps if len(steps) == len(found) <= _MOST_OPTIONS else []


def _combinations(proposer: Proposer, alone: Sequence[Sequence[_Step]], *, is_original: bool) -> Iterator[_Combination]:
    """`alone` has, for each rule, its steps on the original code."""
    if not alone:
        yield (), ()
        return
    for options, steps in _combinations(proposer, alone[1:], is_original=is_original):
        yield (0, *options), steps
    for option, step in enumerate(alone[0] if is_original else _asked_again(proposer, alone[0][0]), 1):
        for options, steps in _combinations(proposer.on_top_of(step.proposal), alone[1:], is_original=False):
            yield (option, *options), (step, *steps)


def _asked_again(proposer: Proposer, first: _Step) -> list[_Step]:
    """They keep the claim of the `first`, whose places are in the original. Such a rule reports once in a file."""
    rule = first.proposal.diagnostic.rule
    for diagnostic in (each for each in proposer.diagnostics if each.rule == rule and each.fixable):
        with suppress(Refusal):
            safe = [each for each in proposer.candidates(diagnostic) if not each.unsafe]
            steps = _steps(proposer.proposals(diagnostic, safe)) if safe else []
            return [step._replace(claim=first.claim) for step in steps]
    return []


def _choice(options: tuple[int, ...], steps: Sequence[_Step]) -> Choice:
    settings, claims = [step.setting for step in steps], [step.claim for step in steps]
    setting = Retiling(
        ", and ".join(each.title for each in settings),
        {path: text for step in steps for path, text in step.proposal.contents.items()},
        tuple(sorted({size for each in settings for size in each.tile_bytes})),
        tuple(sorted({count for each in settings for count in each.cores})),
    )
    region = tuple(span for each in claims for span in each.region)
    repeated = tuple(loop for each in claims for loop in each.repeated)
    return Choice(setting, Claim(region, (Measure.KERNEL,), repeated), options)
