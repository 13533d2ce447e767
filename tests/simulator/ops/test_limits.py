"""What each chip refuses of a compute call is a fault, and what only looks like it is not."""

from typing import NamedTuple

import numpy as np
import pytest
from support.operations import Case, noise, run_cases

from kernlint.analyzer.targets import ASCEND310P, ASCEND910B, ASCEND950
from kernlint.simulator.building import limits_header

X = noise("f4", 512, 1, 0.1, 0.9)
OLD, NEW, BOTH = (ASCEND910B,), (ASCEND950,), (ASCEND910B, ASCEND950)
BYTES, OFFSETS = "ReinterpretCast<uint8_t>()", "fresh.ReinterpretCast<uint32_t>()"
KEEP_A = "Adds(out, a, 0, 64)"
CLAIM = "TBuf<TPosition::VECCALC> rest; GetTPipePtr()->InitBuffer(rest, %d * 1024 - 5 * SLOT);"
TOP = CLAIM % 190 + "auto top = rest.Get<float>()[174 * 256]; Duplicate(top, 1, 1024);"
SELECT = f"Select(out, c.{BYTES}, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);"


def as_type(element, *names):
    return ", ".join(f"{name}.ReinterpretCast<{element}>()" for name in names)


def offsets(formula):
    return f"for (int i = 0; i < 128; i++) {OFFSETS}.SetValue(i, {formula});"


class Use(NamedTuple):
    code: str
    chips: tuple = ()
    """Those on which it is a fault."""
    words: str = ""
    kind: str = "invalid-argument"


TENSOR_USES = [
    # Types, calls and forms
    Use(f"Add({as_type('bfloat16_t', 'out', 'a', 'b')}, 64)", OLD, "half or float, and not bfloat16_t"),
    Use(f"Exp({as_type('int32_t', 'out', 'a')}, 64)", BOTH, "not int32_t"),
    Use(f"Duplicate(out.{BYTES}, 1, 64)", OLD, "not uint8_t"),
    Use(f"ReduceMax({as_type('int32_t', 'out', 'a', 'fresh')}, 64)", OLD, "not int32_t"),
    Use("Neg(out, a, 64)", OLD, "Neg does not exist on ascend910b"),
    Use("Copy(out, a, 64)", OLD, "no form that takes a count"),
    Use("Adds(out, a, b, 64)", OLD, "takes its scalar last"),
    Use(f"Add({as_type('int8_t', 'out', 'a', 'b')}, 64, 1, {{}})", BOTH, "int8_t"),
    Use(f"Compare(out.{BYTES}, {as_type('int32_t', 'a', 'b')}, CMPMODE::LT, 64)", OLD, "only for equality"),
    Use(f"Compare(out.{BYTES}, {as_type('int32_t', 'a', 'b')}, CMPMODE::EQ, 64)"),
    Use("Transpose(out, a)", BOTH, "16-bit elements"),
    # Conversions
    Use(f"Cast({as_type('bfloat16_t', 'out')}, a, RoundMode::CAST_NONE, 64)", BOTH, "nothing with CAST_NONE"),
    Use(f"Cast({as_type('half', 'out')}, a, RoundMode::CAST_NONE, 64)"),
    Use(f"Cast(out, {as_type('half', 'a')}, RoundMode::CAST_RINT, 64)", BOTH, "takes CAST_NONE"),
    Use(f"Cast({as_type('int8_t', 'out')}, a, RoundMode::CAST_RINT, 64)", BOTH, "from float to int8_t"),
    Use(
        f"Cast({as_type('int32_t', 'out')}, {as_type('int8_t', 'a')}, RoundMode::CAST_NONE, 64)", OLD, "no instruction"
    ),
    Use("Cast(out, a, RoundMode::CAST_NONE, 64)", BOTH, "from float to float"),
    Use("Cast(a, a, RoundMode::CAST_NONE, 64)"),
    Use(f"Axpy({as_type('half', 'b')}, a, 2.0f, 64)", BOTH, "from float to half"),
    # Overlap
    Use("Adds(a[8], a, 1, 32)", BOTH, "yet to read"),
    Use("Adds(a[64], a, 1, 128)", BOTH, "yet to read"),
    Use("Adds(a, a[8], 1, 256); Add(a, a, a[32], 32); Adds(a[64], a, 1, 64)"),
    Use("Adds(a, a, 1, 64, 2, {1, 1, 4, 4})", BOTH, "yet to read"),
    Use("Adds(a, a, 1, 32, 2, {1, 1, 4, 4}); Add(a, a, a[64], 64, 3, {1, 1, 1, 0, 0, 8})"),
    Use(f"Cast(a, {as_type('half', 'a')}, RoundMode::CAST_NONE, 256)", BOTH, "yet to read"),
    Use(f"Cast(a, {as_type('half', 'a')}[256], RoundMode::CAST_NONE, 256)"),
    Use(f"Cast({as_type('half', 'a')}, a, RoundMode::CAST_NONE, 256)"),
    Use("Silu(a, a, 64)", BOTH, "overlaps no source"),
    Use("Asin(a, a, 64)", OLD, "overlaps no source"),
    Use("Tanh(a, a, 64); Erf(a, a, 64); Sigmoid(a, a, 64); Silu(a[32], a, 32)"),
    Use(f"{offsets('4 * (127 - i)')} Gather(a, a, {OFFSETS}, 0, 128)", BOTH, "yet to read"),
    Use(f"{offsets('32 * (i / 8)')} Gather(a, a, {OFFSETS}, 0, 128)"),
    Use("uint16_t n[] = {8, 8, 0, 0}; MrgSort<float>(a, {a, b, b, b}, {n, false, 3, 1})", BOTH, "overlaps no source"),
    # Counts and alignment
    Use("Adds(out, a, 1, 65, 1, {})", BOTH, "mask of 65 lanes, but a repeat has 64"),
    Use("SetMaskCount(); Adds(out, a, 1, 65, 1, {}); SetMaskNorm(); ResetMask()"),
    Use("int n = 256; Adds(out, a, 1, 8, n, {1, 1, 0, 0})", BOTH, "256 repeats"),
    Use("int8_t n = -56; Adds(out, a, 1, 8, n, {1, 1, 0, 0})"),
    Use("WholeReduceSum(out, a, 8, 300, 1, 1, 0)", OLD, "the device does 44"),
    Use(f"CompareScalar(out.{BYTES}, a, 0, CMPMODE::GT, 100)", OLD, "skips the last 36"),
    Use("uint32_t to[] = {4, 5}, from[] = {1, 5}; Broadcast<float, 2, 0>(out, a, to, from)", OLD, "20 bytes"),
    Use("SoftMax(out, a, {}, {3, 27, 3, 27})", BOTH, "108 bytes"),
    Use(f"{offsets('i')} Gather(out, a, {OFFSETS}, 0, 8)", BOTH, "multiples of 4", "misaligned"),
    Use(f"And({as_type('int32_t', 'out', 'a', 'b')}, 512)", OLD, "counts 16-bit lanes"),
    Use(f"And({as_type('int32_t', 'out', 'a', 'b')}, 1024 / (__NPU_ARCH__ == 2201 ? 1 : 2))"),
    # Scratch
    Use(f"ReduceMax(b, a, a, 512); {KEEP_A}", OLD, "ReduceMax leaves meaningless values", "uninitialized"),
    Use(f"ReduceSum(b, a, a, 512); {KEEP_A}", NEW, "ReduceSum leaves meaningless values", "uninitialized"),
    Use("ReduceMax(out, a, a, 512); ReduceMin(b, b, b, 512); Adds(out, b, 0, 1); Adds(out, a[64], 0, 64)"),
    Use(f"Tanh(b, c, a.{BYTES}, 64); {KEEP_A}", OLD, "Tanh leaves meaningless values", "uninitialized"),
    Use(f"Tanh(b, c, a.{BYTES}, 64); Duplicate(a, 1, 64); {KEEP_A}"),
    Use(f"SoftMax(b, c, a.{BYTES}, {{}}, {{2, 32, 2, 32}}); {KEEP_A}", OLD, "SoftMax leaves", "uninitialized"),
    Use(f"Tanh(out, a, a.{BYTES}, 64)", OLD, "may not overlap an operand"),
    Use(f"Tanh(out, a[64], a.{BYTES}, 64)"),
    Use(CLAIM % 192 + "Tanh(out, a, 64)", OLD, "only 0 bytes are left", "ub-overflow"),
    Use(CLAIM % 192 + f"Log(out, a, 64); Tanh(out, a, fresh.{BYTES}, 64)"),
    Use(CLAIM % 160 + "CumSum(out, b, a, {1, 512})", OLD, "needs 65536 bytes to work in", "ub-overflow"),
    Use(CLAIM % 160 + "CumSum(out, b, a, {2, 256})"),
    Use(f"CumSum(out, b, a, fresh.{BYTES}, {{1, 512}})", OLD, "but its scratch tensor has"),
    Use(f"{TOP} {SELECT} Adds(out, top, 0, 64)", OLD, "top 8 KiB", "ub-overflow"),
    Use(f"{TOP} {SELECT} Adds(out, top[64], 0, 64)"),
]
REGISTERS = "RegTensor<float> x; RegTensor<int8_t> y; RegTensor<bfloat16_t> z; MaskReg m = CreateMask<float>();"
TRAIT = "static constexpr CastTrait t{RegLayout::ZERO, SatMode::SAT, MaskMergeMode::ZEROING, RoundMode::CAST_%s};"
REGISTER_USES = [
    Use(f"__VEC_SCOPE__ {{ using namespace Reg; {REGISTERS} {code}; }}", NEW if words else (), words)
    for code, words in {
        "Mul(y, y, y, m)": "not int8_t",
        "Mul<float, MaskMergeMode::MERGING>(x, x, x, m)": "has no MERGING mode",
        "Max<float, MaskMergeMode::MERGING>(x, x, x, m)": "",
        TRAIT % "RINT" + "Reg::Cast<int8_t, float, t>(y, x, m)": "from float to int8_t",
        TRAIT % "NONE" + "Reg::Cast<bfloat16_t, float, t>(z, x, m)": "nothing with CAST_NONE",
        TRAIT % "RINT" + "Reg::Cast<bfloat16_t, float, t>(z, x, m)": "",
    }.items()
]
# The 310P runs on the 910B's model, but has calls that the 910B lacks.
BORROWED_USES = [Use(f"{offsets('4 * i')} Scatter(out, a, {OFFSETS}, 0, 64)")]
USES = {ASCEND910B: TENSOR_USES, ASCEND950: TENSOR_USES + REGISTER_USES, ASCEND310P: BORROWED_USES}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    def run(target):
        cases = [Case(use.code, f"{use.code};", (X, X, X), np.zeros(1, "f4")) for use in USES[target]]
        return run_cases(cases, target, tmp_path_factory.mktemp("limits"))

    return {target: run(target) for target in USES}


@pytest.mark.parametrize(
    ("target", "use"),
    [pytest.param(target, use, id=f"{target.name}-{use.code}") for target, uses in USES.items() for use in uses],
)
def test_a_use_is_a_fault_on_exactly_the_chips_that_refuse_it(target, use, outcomes):
    _, faults = outcomes[target][use.code]
    expected = [(use.kind, True)] if target in use.chips else []
    assert [(str(fault.kind), use.words in fault.message) for fault in faults] == expected, faults


def test_the_runtimes_table_is_up_to_date():
    assert limits_header.PATH.read_text() == limits_header.header(), "run `make generated`"
