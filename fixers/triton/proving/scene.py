"""What holds in a kernel at one of its launches, as terms for the solver."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from kernlint.analyzer.symbolic.opcodes import FOLDS
from kernlint.analyzer.symbolic.polynomials import factors_of
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.solver import Premises, Problem, Solver, Term, all_of, any_of, choice, negation
from kernlint.analyzer.triton.analyses.bounds import bounds_in
from kernlint.analyzer.triton.ir.affine import Offset
from kernlint.analyzer.triton.ir.constants import OPCODES
from kernlint.analyzer.triton.ir.values import COMPARISONS, CallSite, TritonOp, TritonValue, reachable
from kernlint.analyzer.triton.launches import KernelLaunch, meta_key
from kernlint.analyzer.triton.model import JitFunction
from kernlint.fixers.triton.proving.element_types import ELEMENT_TYPES, Types, may_be_a_float
from kernlint.fixers.triton.proving.host import HostTerms, arithmetic

_KEEPS_INTEGERS = frozenset({
    TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.FLOOR_DIV, TritonOp.MOD, TritonOp.VIEW, TritonOp.CARRIED,
    TritonOp.TRIP, TritonOp.COUNTER, TritonOp.LANES, "cdiv", "minimum", "maximum",
})  # fmt: skip


class Scene:
    """With no launch, the arguments are unknown. With a `site`, the conditions around it hold."""

    def __init__(
        self, solver: Solver, kernel: JitFunction, launch: KernelLaunch | None, site: CallSite | None = None
    ) -> None:
        self.kernel, self.launch = kernel, launch
        self.arguments = launch.arguments if launch else {}
        self._problem = Problem(solver, Premises(Ranges({})))
        self._numbers: dict[int, Term] = {}
        self._grid: dict[object, Term] = {}
        self.host = HostTerms(self._problem, self._sizes(), self._tuned)
        self.zero = self._problem.zero
        self.true = self.zero == 0
        facts = [self.host.truth(*each) for each in launch.site.conditions] if launch else []
        facts += map(self.host.check, launch.site.checks if launch else ())
        facts += [self._truth(*each) for each in site.conditions] if site else []
        # Facts that contradict each other would prove anything.
        is_consistent = not self.proves(negation(all_of(self.true, *facts)))
        self._problem.assume(*(fact for fact in facts if is_consistent))

    def _sizes(self) -> Iterator[TritonValue]:
        """What the launcher gives the grid, or the kernel for an address, a bound or a range."""
        accesses = self.kernel.accesses
        roots = [value for value in self.kernel.trace.by_key if value.op in (TritonOp.TRIP, TritonOp.LANES)]
        roots += (access.pointer for access in accesses)
        for bound, _ in (each for access in accesses for each in bounds_in(access.mask)):
            roots += bound.values_in(bound.limit)
        tensors = {name for access in accesses for name in access.tensors}
        for part in reachable(roots, lambda value: value.args if value.operation in _KEEPS_INTEGERS else ()):
            if part.op is TritonOp.PARAM and part.data in self.arguments and part.data not in tensors:
                yield self.arguments[part.data]
        yield from (axis for grid in (self.launch.grids if self.launch else ()) for axis in grid)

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
            assume(own >= 0, own < self.programs(value.data))
        elif op is TritonOp.LANES:
            assume(own >= self.number(args[0]), own < self.number(args[1]))
        elif op is TritonOp.TRIP:
            start, end, step = map(self.number, args)
            assume(own >= 0, any_of(step <= 0, start + own * step < end))
        elif op is TritonOp.COUNTER:
            return self.number(args[0].args[0]) + self.number(args[0]) * self.number(args[0].args[2])
        elif op is TritonOp.VIEW or (op is TritonOp.CAST and value.data in ("int32", "int64")):
            return self.number(args[0])
        elif value.callee == "num_programs" and args:
            assume(own > 0, own == self.programs(args[0].number))
        return None if op is TritonOp.EXTERN or may_be_a_float(value) else arithmetic(value, self.number, self._problem)

    def _parameter(self, name: str, own: Term) -> Term | None:
        kernel = self.kernel
        if name in self.arguments:
            return self.host.number(self.arguments[name])
        tuned = [config.get(name) for config in kernel.configs or [{}]]
        numbers = [each.number for each in tuned if each and isinstance(each.number, int)]
        is_computed = kernel.decorator_named(("heuristics",)) is not None
        if self.launch and len(numbers) == len(tuned) and not is_computed:
            self._problem.assume(any_of(*(own == number for number in numbers)))
        elif self.launch and self.launch.is_spelled_out and len(kernel.node.decorator_list) == 1:
            default = kernel.default(name)
            return self.host.number(default) if default else None
        return None

    def _tuned(self, value: TritonValue) -> Term | None:
        parameter = self.kernel.parameters.get(meta_key(value) or "")
        return self.number(parameter) if parameter else None

    def programs(self, axis: object) -> Term:
        """The size of the grid along an axis."""
        if axis not in self._grid:
            self._grid[axis] = self._problem.unknown()
            if self.launch and isinstance(axis, int):
                self._problem.assume(self._grid[axis] == self._axis_of(self.launch.grid, axis))
        return self._grid[axis]

    def _axis_of(self, grid: TritonValue, axis: int) -> Term:
        if grid.op is TritonOp.FUNCTION:
            return self._axis_of(grid.args[0], axis)
        if grid.op is TritonOp.CHOICE:
            return choice(self.host.truth(grid.args[0]), *(self._axis_of(arm, axis) for arm in grid.args[1:]))
        if grid.op is not TritonOp.TUPLE:
            return self._problem.unknown()
        return self.host.number(grid.args[axis]) if axis < len(grid.args) else self._problem.one

    def is_integer(self, value: TritonValue) -> bool:
        if value.op is TritonOp.PARAM:
            if value.data in self.arguments:
                return self.host.is_integer(self.arguments[value.data])
            tuned = [config.get(value.data) for config in self.kernel.configs or [{}]]
            return all(each is not None and isinstance(each.number, int) for each in tuned)
        if value.operation in _KEEPS_INTEGERS:
            return all(map(self.is_integer, value.args))
        is_cast = value.op is TritonOp.CAST and value.data in ("int32", "int64") and self.is_integer(value.args[0])
        return is_cast or value.op is TritonOp.PROGRAM or isinstance(value.number, int)

    def _truth(self, test: TritonValue, holds: bool) -> Term:
        if test.op is TritonOp.NOT:
            return self._truth(test.args[0], not holds)
        if test.op is (TritonOp.AND if holds else TritonOp.OR):
            return all_of(*(self._truth(part, holds) for part in test.args))
        if test.op not in COMPARISONS or not all(map(self.is_integer, test.args)):
            return self.true
        truth = FOLDS[OPCODES[test.op]](*map(self.number, test.args))
        return truth if holds else negation(truth)
