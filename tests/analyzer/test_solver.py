"""The solver agrees with the machine's arithmetic, and proves what intervals cannot."""

import random

import pytest

from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.scalars import INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64
from kernlint.analyzer.symbolic.solver import Premises, Problem, Solver
from kernlint.analyzer.symbolic.values import Value, cast, constant

TYPES = (UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64)
OPERATORS = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD, Opcode.MIN, Opcode.LT, Opcode.GE)


@pytest.fixture(scope="module")
def solver():
    return Solver()


def named(name, kind=UINT32):
    return Value(Opcode.INPUT, (), kind, name=name)


def expression(chooser, leaves, depth):
    """The same expression over inputs and over their numbers. The second is folded as the machine would."""
    if depth == 0:
        return chooser.choice(leaves)
    if chooser.random() < 0.3:
        kind = chooser.choice(TYPES)
        return tuple(cast(each, kind) for each in expression(chooser, leaves, depth - 1))
    op, sides = chooser.choice(OPERATORS), [expression(chooser, leaves, depth - 1) for _ in range(2)]
    return tuple(CPP.binary(op, left, right) for left, right in zip(*sides, strict=True))


def overflows(value):
    """Whether a number grows too large for a type of 32 bits or more, which the solver leaves out."""
    large = (each for each in value.walk() if each.args and any(abs(arg.const) >= 1 << 30 for arg in each.args))
    return any(each.op not in (Opcode.LT, Opcode.GE, Opcode.MIN) for each in large)


def test_it_computes_what_the_machine_does(solver):
    compared = 0
    for seed in range(300):
        chooser = random.Random(seed)
        kinds = chooser.choices(TYPES, k=3)
        numbers = [chooser.randint(max(kind.low, -200), 200) for kind in kinds]
        leaves = [(named("n", kind), constant(number, kind)) for kind, number in zip(kinds, numbers, strict=True)]
        symbolic, folded = expression(chooser, leaves, 2)
        if any(each.const is None for each in folded.walk()) or overflows(folded):
            continue
        problem = Problem(solver, Premises(Ranges()))
        problem.assume(*(problem.terms.number(name) == number.const for name, number in leaves))
        assert problem.proves(problem.terms.number(symbolic) == folded.const), (seed, symbolic, folded)
        assert not problem.proves(problem.terms.number(symbolic) != folded.const)
        compared += 1
    assert compared > 200


def test_a_tile_that_divides_ub_fits_it(solver):
    ub, cols = named("ub"), named("cols")
    taken = CPP.binary(Opcode.MUL, CPP.binary(Opcode.DIV, ub, cols), cols)
    problem = Problem(solver, Premises(Ranges({"ub": 1000})))
    problem.assume(problem.terms.number(cols) > 0)
    assert problem.proves(problem.terms.number(taken) <= 1000)
    assert not problem.proves(problem.terms.number(taken) <= 999)


def test_an_unsigned_difference_wraps_but_an_offset_steps_back(solver):
    first, second = named("first"), named("second")
    difference = CPP.binary(Opcode.SUB, first, second)
    problem = Problem(solver, Premises(Ranges()))
    assert problem.proves(problem.terms.number(difference) >= 0)
    found = problem.counterexample(problem.terms.offset(difference) >= 0, [first, second])
    assert found[first] < found[second]
