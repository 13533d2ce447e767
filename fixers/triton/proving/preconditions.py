"""Collects what a Triton fixer has proved for every launch of a kernel, and what it has left open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.ir.values import CallSite, TritonOp, TritonValue, alternatives, reachable
from kernlint.analyzer.triton.model import JitFunction
from kernlint.analyzer.triton.tracing.statements import signature, trace_expression
from kernlint.fixers.registry import Candidate, Proof
from kernlint.fixers.triton.proving.element_types import ANY_TYPE, ElementTypes, Types
from kernlint.verifier.change import Change, Verifier
from kernlint.verifier.evidence import Evidence, Verdict

if TYPE_CHECKING:
    from kernlint.analyzer.symbolic.solver import Solver, Term
    from kernlint.fixers.triton.proving.scene import Scene


class Preconditions:
    def __init__(self, kernel: JitFunction) -> None:
        self.kernel = kernel
        self.launches, self.unseen = kernel.file.host.every_launch(kernel.name, kernel.parameter_names)
        self.types = ElementTypes(kernel, cache(self._element_types))
        self._scenes: dict[CallSite | None, list[Scene]] = {}
        self._proofs: list[Proof] = []
        self._open: list[str] = []

    @cached_property
    def _solver(self) -> Solver:
        from kernlint.analyzer.symbolic.solver import Solver

        return Solver()

    def scenes(self, site: CallSite | None = None) -> list[Scene]:
        """One for each launch, and one with unknown arguments for those that cannot be followed."""
        from kernlint.fixers.triton.proving.scene import Scene

        if site not in self._scenes:
            launches = [*self.launches, None] if self.unseen or not self.launches else self.launches
            self._scenes[site] = [Scene(self._solver, self.kernel, launch, site) for launch in launches]
        return self._scenes[site]

    def holds(self, goal: Callable[[Scene], Term], site: CallSite | None = None) -> bool:
        return all(scene.proves(goal(scene)) for scene in self.scenes(site))

    def _element_types(self, tensor: str) -> Types:
        kinds = frozenset(kind for scene in self.scenes() for kind in scene.element_types(tensor)) or ANY_TYPE
        return frozenset(kind for kind in kinds if kind.wraps) if self._holds_offsets(tensor) else kinds

    def _holds_offsets(self, tensor: str) -> bool:
        """Whether its elements are added to a pointer with no cast on the way, which only integers can be."""
        accesses = self.kernel.accesses
        sums = (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.VIEW)
        terms = set(reachable((each.pointer for each in accesses), lambda part: part.args if part.op in sums else ()))
        return any(access.call in terms and access.tensors == {tensor} for access in accesses)

    def passed(self, name: str) -> list[TritonValue]:
        """What a parameter is seen to get: on each path of each launch, from the tuner, or by anyone's default."""
        kernel = self.kernel
        given = [launch.arguments.get(name) or kernel.default(name) for launch in self.launches]
        given += (config.get(name) for config in kernel.configs or ())
        options = [option for value in given if value for option in alternatives(value)]
        return [*options, *filter(None, map(self._default_in_launcher, options))]

    def _default_in_launcher(self, value: TritonValue) -> TritonValue | None:
        """None too if the launcher tests for that default, and so may replace it."""
        tests = (user for user in value.users if user.op in (TritonOp.IS, TritonOp.IS_NOT))
        if value.op is not TritonOp.PARAM or any(test in value.trace.tests for test in tests):
            return None
        pairs = (pair for function in value.module.functions for pair in signature(function))
        default = next((default for argument, default in pairs if argument is value.node), None)
        return trace_expression(self.kernel.file.resolver, value.module, default) if default else None

    def proved(self, claim: str, *grounds: Span, by_launchers: bool = False) -> None:
        sites = (launch.site.call.span for launch in self.launches if by_launchers)
        self._proofs.append(Proof.of(claim, (*grounds, *sites)))

    def leave_open(self, claim: str) -> None:
        """For a claim that the code neither shows nor speaks against."""
        why = "" if self.launches else "; no launch of the kernel was found"
        if self.unseen:
            why = f"; line {self.unseen.line} of {self.unseen.path.name} uses the kernel in a way that is not followed"
        self._open.append(f"nothing proves that {claim}{why}")

    def candidate(self, title: str, edits: Sequence[Edit], verify: Verifier) -> Candidate:
        """With a claim left open, a run can refute the rewrite but not verify it."""
        left_open = self._open[:1]

        def judge(change: Change) -> Evidence:
            evidence = verify(change)
            if left_open and evidence.verdict is Verdict.VERIFIED:
                return replace(evidence, verdict=Verdict.UNVERIFIED, reason=f"the runs pass, but {left_open[0]}")
            return replace(evidence, notes=(*evidence.notes, *left_open))

        return Candidate(title, edits, judge, proofs=tuple(dict.fromkeys(self._proofs)), open_claims=left_open)
