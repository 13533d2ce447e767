"""Random expressions are evaluated as the machine would, and every claim about them must agree.

`tests/analyzer/cpp/test_constants.py` holds that evaluation against a compiler.
"""

import gc
import random
from itertools import combinations, product
from math import prod

import pytest

from kernlint.analyzer.symbolic.arithmetic import CPP, TRITON
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.facts import Guessed, Proved, proved
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode, fold
from kernlint.analyzer.symbolic.overflow import equal, obligations
from kernlint.analyzer.symbolic.ranges import Range, Ranges, upper_bound
from kernlint.analyzer.symbolic.scalars import BOOL, INT8, INT32, INT64, INTEGERS, PYTHON_INT, UINT16, UINT32, UINT64
from kernlint.analyzer.symbolic.values import Value, cast, constant

ADD, SUB, MUL, DIV, MOD, LT = Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD, Opcode.LT
OPERATORS = [ADD, ADD, SUB, MUL, MUL, DIV, MOD, Opcode.CEIL_DIV, Opcode.MIN, Opcode.MAX, Opcode.BIT_AND, Opcode.SHR]
BOUNDS = {"small": 300}

every_language = pytest.mark.parametrize("rules", [CPP, TRITON], ids=["cpp", "triton"])


def given(name, kind):
    return Value(Opcode.INPUT, (), kind, name=name)


INPUTS = [given("a", INT32), given("b", UINT32), given("c", INT64), given("d", UINT16), given("small", UINT32)]


def expression(rules, chance, depth):
    if depth == 0:
        return chance.choice([*INPUTS, constant(chance.choice([0, 1, 2, 8, 31, -32, 70000]))])
    left, right = (expression(rules, chance, chance.randrange(depth)) for _ in range(2))
    form = chance.randrange(8)
    if form < 2:
        return cast(left, chance.choice(INTEGERS))
    if form == 2:
        return rules.select(rules.binary(chance.choice([LT, Opcode.GE]), left, right), left, right)
    return rules.binary(chance.choice(OPERATORS), left, right)


def samples(chance):
    for is_small in [False, True] * 6:
        numbers = {}
        for each in INPUTS:
            low, high = (0, BOUNDS["small"]) if is_small or each.name in BOUNDS else (each.type.low, each.type.high)
            numbers[each] = chance.choice([low, high, 1, chance.randint(low, high), chance.randint(low, high)])
        yield numbers


def unbounded(polynomial, numbers):
    """A polynomial's number, with no overflow anywhere."""

    def of_atom(atom):
        operands = [unbounded(operand, numbers) for operand in atom.operands]
        if atom.op is Opcode.SELECT:
            return operands[1] if operands[0] else operands[2]
        return fold(atom.op, PYTHON_INT, *operands) if operands else numbers[atom.value]

    terms = polynomial.terms.items()
    return sum(factor * prod(of_atom(atom) ** power for atom, power in term) for term, factor in terms)


def evaluated(value, numbers):
    """None if any part of it is undefined."""
    evaluate = Evaluation(numbers.get)
    return None if any(evaluate(part) is None for part in value.walk()) else evaluate(value)


@every_language
def test_a_value_stays_in_its_range(rules):
    chance = random.Random(1)
    for _ in range(500):
        value = expression(rules, chance, 4)
        low, high = Ranges(BOUNDS).of(value)
        results = (evaluated(value, numbers) for numbers in samples(chance))
        assert all(low <= result <= high for result in results if result is not None), value


@every_language
def test_values_that_are_called_equal_always_are(rules):
    chance = random.Random(2)
    alike = {}
    for _ in range(2500):
        value = expression(rules, chance, 3)
        if value.const is None and value not in INPUTS:
            alike.setdefault(polynomial_of(value), []).append(value)
    pairs = [pair for values in alike.values() for pair in combinations(values[:14], 2)]
    called_equal = [pair for pair in pairs if equal(*pair, BOUNDS)]
    assert 100 < len(called_equal) < len(pairs) - 100
    for pair, numbers in product(called_equal, list(samples(chance))):
        first, second = (evaluated(value, numbers) for value in pair)
        assert first == second or None in (first, second), (pair, numbers)


@every_language
def test_the_polynomial_is_the_value_wherever_the_obligations_hold(rules):
    chance, held = random.Random(3), 0
    for _ in range(500):
        value = expression(rules, chance, 4)
        left = obligations(value, BOUNDS)
        for numbers in samples(chance):
            try:
                results = [unbounded(polynomial_of(each.value), numbers) for each in left]
                expected = unbounded(polynomial_of(value), numbers)
            except TypeError:
                continue  # It divides by zero.
            if all(each.allowed.low <= at <= each.allowed.high for each, at in zip(left, results, strict=True)):
                held += 1
                assert evaluated(value, numbers) in (expected, None), (value, numbers)
    assert held > 2000


def test_a_narrowing_cast_keeps_a_value_only_if_its_range_fits():
    n = given("n", UINT32)
    narrowed = cast(n, UINT16)
    assert not equal(narrowed, n)
    assert not equal(narrowed, n, {"n": 65536})
    assert equal(narrowed, n, {"n": 65535})
    assert equal(cast(n, UINT64), n)
    assert obligations(narrowed) == [(narrowed, Range(0, 65535))]


def test_products_that_wrap_alike_are_equal_and_a_late_cast_differs_from_an_early_one():
    i, n = given("i", UINT32), given("n", UINT32)
    product = CPP.binary(MUL, i, n)
    assert equal(CPP.binary(MUL, CPP.binary(ADD, i, constant(1)), n), CPP.binary(ADD, product, n))
    assert not equal(cast(product, UINT64), CPP.binary(MUL, cast(i, UINT64), n))


def test_a_bound_that_needs_sizes_to_be_positive_is_a_guess():
    rows, cols = (CPP.binary(Opcode.MIN, given(name, INT32), constant(64)) for name in ("rows", "cols"))
    area = CPP.binary(MUL, rows, cols)
    guess = upper_bound(area)
    assert isinstance(guess, Guessed)
    assert (proved(guess), assume(guess)) == (None, 4096)
    assert upper_bound(area, {"rows": 1000, "cols": 1000}) == Proved(4096)
    with pytest.raises(TypeError):
        bool(guess)


def test_triton_keeps_narrow_types_and_truncates_only_on_tensors():
    assert CPP.binary(ADD, constant(100, INT8), constant(100, INT8)).const == 200
    assert TRITON.binary(ADD, constant(100, INT8), constant(100, PYTHON_INT)).const == -56
    halves = [
        TRITON.binary(Opcode.FLOOR_DIV, constant(-7, kind), constant(2, PYTHON_INT)) for kind in (INT32, PYTHON_INT)
    ]
    assert [half.const for half in halves] == [-3, -4]


def test_triton_computes_in_the_types_that_its_compiler_chooses():
    language = pytest.importorskip("triton.language")
    semantic = pytest.importorskip("triton.language.semantic").TritonSemantic(None)
    theirs = {kind: language.dtype(kind.name.removesuffix("_t")) for kind in INTEGERS} | {BOOL: language.int1}
    for left, right in product(theirs, [*theirs, PYTHON_INT]):
        other = theirs.get(right, language.int32)
        expected = semantic.computation_type_impl(theirs[left], False, other, right is PYTHON_INT, False)
        assert theirs[TRITON.common_type(ADD, left, right)] == expected, (left, right)


def test_values_and_their_polynomials_are_freed_without_the_collector():
    chance = random.Random(4)
    gc.collect()
    gc.disable()
    try:
        for _ in range(200):
            polynomial_of(expression(CPP, chance, 4))
        assert gc.collect() == 0
    finally:
        gc.enable()
