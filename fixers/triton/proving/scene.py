"""What holds in a kernel at one of its launches, as terms for the solver."""

from __future__ import annotations

from math import prod

from kernlint.analyzer.symbolic.opcodes import FOLDS
from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.solver import Premises, Problem, Solver, Term, all_of, any_of, negation
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.constants import OPCODES
from kernlint.analyzer.triton.ir.values import COMPARISONS, CallSite, TritonOp, TritonValue, alternatives
from kernlint.analyzer.triton.launches import KernelLaunch, meta_key
from kernlint.analyzer.triton.model import JitFunction
from kernlint.fixers.triton.proving.element_types import ELEMENT_TYPES, Types, may_be_a_float
from kernlint.fixers.triton.proving.host import HostTerms, arithmetic


class Scene:
    """With no launch, the arguments are unknown. With a `site`, the conditions around it hold."""

    def __init__(
        self, solver: Solver, kernel: JitFunction, launch: KernelLaunch | None, site: CallSite | None = None
    ) -> None:
        self.kernel, self.launch = kernel, launch
        self.arguments = launch.arguments if launch else {}
        self._problem = Problem(solver, Premises(Ranges({})))
        self._numbers: dict[int, Term] = {}
        self.host = HostTerms(self._problem, self.arguments.values(), self._tuned)
        self.true = self._problem.zero == 0
        facts = [self.host.truth(*each) for each in launch.site.conditions] if launch else []
        facts += map(self.host.check, launch.site.checks if launch else ())
        facts += [self._truth(*each) for each in site.conditions] if site else []
        # A float that is taken for an integer, as in `0 < p < 1`, would prove anything.
        is_consistent = not self.proves(negation(all_of(self.true, *facts)))
        self._problem.assume(*(fact for fact in facts if is_consistent))

    def proves(self, goal: Term) -> bool:
        return self._problem.proves(goal)

    def element_types(self, tensor: str) -> Types:
        if tensor not in self.arguments:
            return frozenset(ELEMENT_TYPES.values())
        dtype = self.host.dtype(self.arguments[tensor])
        return frozenset(kind for at, kind in enumerate(ELEMENT_TYPES.values()) if not self.proves(dtype != at))

    def total(self, total: Offset) -> Term:
        by_key = self.kernel.trace.by_key
        terms = (
            factor * prod(self.number(by_key[key]) for key, _ in factors_of(term))
            for term, factor in total.terms.items()
        )
        return sum(terms, self._problem.zero)

    def number(self, value: TritonValue) -> Term:
        """Of a value in the kernel. For a tile, that of any one lane."""
        if value.key not in self._numbers:
            # `BLOCK=meta["BLOCK"]` leads back to itself.
            self._numbers[value.key] = self._problem.unknown()
            if (found := self._number(value, self._numbers[value.key])) is not None:
                self._numbers[value.key] = found
        return self._numbers[value.key]

    def _number(self, value: TritonValue, own: Term) -> Term | None:
        op, args, assume = value.op, value.args, self._problem.assume
        if op is TritonOp.CONST:
            return self._problem.constant(int(value.data)) if isinstance(value.data, int) else None
        if op is TritonOp.PARAM:
            number = self._parameter(value.data, own)
            if any(user.op is TritonOp.LANES and user.args[0].number == 0 for user in value.users):
                assume((own if number is None else number) >= 0)
            return number
        if op is TritonOp.PROGRAM:
            assume(own >= 0, self._is_in_grid(own, value.data))
        elif op is TritonOp.LANES:
            assume(own >= self.number(args[0]), own < self.number(args[1]))
        elif op is TritonOp.TRIP:
            start, end, step = map(self.number, args)
            assume(own >= 0, any_of(step <= 0, start + own * step < end))
        elif op is TritonOp.COUNTER:
            return self.number(args[0].args[0]) + self.number(args[0]) * self.number(args[0].args[2])
        elif op is TritonOp.VIEW or (op is TritonOp.CAST and value.data in ("int32", "int64")):
            return self.number(args[0])
        elif value.callee == "num_programs":
            assume(own > 0)
        return None if op is TritonOp.EXTERN or may_be_a_float(value) else arithmetic(value, self.number, self._problem)

    def _parameter(self, name: str, own: Term) -> Term | None:
        kernel = self.kernel
        if name in self.arguments:
            return self.host.number(self.arguments[name])
        tuned = [config.get(name) for config in kernel.configs or [{}]]
        numbers = [each.number for each in tuned if each and isinstance(each.number, int)]
        if self.launch and len(numbers) == len(tuned):
            self._problem.assume(any_of(*(own == number for number in numbers)))
        elif self.launch and self.launch.is_spelled_out and len(kernel.node.decorator_list) == 1:
            default = kernel.default(name)
            return self.host.number(default) if default else None
        return None

    def _tuned(self, value: TritonValue) -> Term | None:
        parameter = self.kernel.parameters.get(meta_key(value) or "")
        return self.number(parameter) if parameter else None

    def _is_in_grid(self, program: Term, axis: object) -> Term:
        if self.launch is None or not isinstance(axis, int):
            return self.true
        results = [grid.args[0] if grid.op is TritonOp.FUNCTION else grid for grid in alternatives(self.launch.grid)]
        grids = [grid for result in results for grid in alternatives(result)]
        if any(grid.op is not TritonOp.TUPLE for grid in grids):
            return self.true
        return any_of(
            *(program < (self.host.number(grid.args[axis]) if axis < len(grid.args) else 1) for grid in grids)
        )

    def _truth(self, test: TritonValue, holds: bool) -> Term:
        if test.op is TritonOp.NOT:
            return self._truth(test.args[0], not holds)
        if test.op is (TritonOp.AND if holds else TritonOp.OR):
            return all_of(*(self._truth(part, holds) for part in test.args))
        if test.op not in COMPARISONS or any(map(may_be_a_float, test.args)):
            return self.true
        truth = FOLDS[OPCODES[test.op]](*map(self.number, test.args))
        return truth if holds else negation(truth)
