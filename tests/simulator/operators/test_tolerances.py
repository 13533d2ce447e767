"""How far a result may lie from a reference's."""

import ml_dtypes  # noqa: F401 - gives numpy the name of bfloat16
import numpy as np
import pytest

from kernlint.launches.dtypes import dtype_named
from kernlint.simulator.operators.tolerances import mismatches

EXPECTED = np.linspace(1, 2, 100)


def wrong(actual, expected, name, input_name=None):
    types = [dtype_named(input_name or name)]
    return int(mismatches(np.asarray(actual).astype(name), np.asarray(expected), dtype_named(name), types).sum())


@pytest.mark.parametrize(
    ("name", "near", "far"), [("float32", 1e-5, 1e-3), ("float16", 2e-3, 0.05), ("bfloat16", 0.01, 0.2)]
)
def test_each_type_has_its_tolerance(name, near, far):
    assert wrong(EXPECTED * (1 + near), EXPECTED, name) == 0
    assert wrong(EXPECTED * (1 + far), EXPECTED, name) == 100


def test_small_results_are_held_to_their_own_scale():
    assert wrong(np.zeros(100), EXPECTED * 1e-12, "float32") == 100


def test_nan_and_overflow_match_only_themselves():
    assert wrong([np.nan, np.inf], [np.nan, 1e6], "float16") == 0
    assert wrong([np.nan, 1, np.inf], [1, np.nan, -np.inf], "float16") == 3


def test_integers_are_exact_but_for_a_few_quantised_bytes():
    expected = np.arange(100)
    assert wrong(expected + (expected == 7), expected, "int32", "float32") == 1
    assert wrong(expected + (expected == 7), expected, "int8") == 1
    assert wrong(expected + (expected == 7), expected, "int8", "float32") == 0
    assert wrong(expected + 1, expected, "int8", "float32") == 100


@pytest.mark.parametrize(
    ("name", "near", "far"), [("float8_e4m3fn", 2.25, 2.5), ("float4_e2m1fn", 3, 4), ("int4", 3, 4)]
)
def test_a_few_narrow_values_may_be_one_step_off(name, near, far):
    expected = np.full(32, 2.0)
    assert wrong([near, *expected[1:]], expected, name, "float16") == 0
    assert wrong([far, *expected[1:]], expected, name, "float16") == 1
    assert wrong(np.full(32, near), expected, name, "float16") == 32
    assert wrong([np.nan], [np.nan], "float8_e4m3fn", "float16") == 0
