"""Collects what a Triton fixer has proved for every launch of a kernel. It refuses on a claim that it cannot prove."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.every_launch import StrictHost
from kernlint.analyzer.triton.ir.values import CallSite, TritonOp, TritonValue, alternatives, reachable
from kernlint.analyzer.triton.model import JitFunction
from kernlint.fixers.registry import Candidate, Proof, Refusal
from kernlint.fixers.triton.proving.element_types import ANY_TYPE, ElementTypes, Types
from kernlint.verifier.change import Verifier

if TYPE_CHECKING:
    from kernlint.analyzer.symbolic.solver import Solver, Term
    from kernlint.fixers.triton.proving.scene import Scene


class Preconditions:
    def __init__(self, kernel: JitFunction) -> None:
        self.kernel = kernel
        self.host = StrictHost(kernel.file.resolver, kernel.module)
        self.launches, self.unseen = self.host.every_launch(kernel)
        self.types = ElementTypes(kernel, cache(self._element_types))
        self._proofs: list[Proof] = []

    @cached_property
    def _solver(self) -> Solver:
        from kernlint.analyzer.symbolic.solver import Solver

        return Solver()

    def scenes(self, site: CallSite | None = None) -> list[Scene]:
        """One for each launch, and one with unknown arguments for those that cannot be followed.

        They are new for each claim, since to speak of a loop's counter is to assume that the loop runs.
        """
        from kernlint.fixers.triton.proving.scene import Scene

        launches = [*self.launches, None] if self.unseen or not self.launches else self.launches
        return [Scene(self._solver, self.kernel, launch, site) for launch in launches]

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

    def always_passed(self, name: str, is_fit: Callable[[TritonValue], object]) -> bool:
        """Whether a parameter gets a fit value on each path of each launch."""
        passed = [launch.arguments.get(name) for launch in self.launches]
        is_seen = bool(passed) and not self.unseen
        return is_seen and all(value is not None and all(map(is_fit, alternatives(value))) for value in passed)

    def proved(self, claim: str, *grounds: Span, by_launchers: bool = False) -> None:
        sites = (launch.site.call.span for launch in self.launches if by_launchers)
        self._proofs.append(Proof.of(claim, (*grounds, *sites)))

    def refusal(self, claim: str) -> Refusal:
        """For a claim that is not proved."""
        why = "" if self.launches else "; no launch of the kernel was found"
        if self.unseen:
            why = f"; line {self.unseen.line} of {self.unseen.path.name} uses the kernel in a way that is not followed"
        return Refusal(f"nothing proves that {claim}{why}")

    def candidate(self, title: str, edits: Sequence[Edit], verify: Verifier) -> Candidate:
        return Candidate(title, edits, verify, proofs=tuple(dict.fromkeys(self._proofs)))
