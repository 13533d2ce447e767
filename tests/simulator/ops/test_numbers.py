"""Number types, rounding modes, saturation and the scalar helpers, against numpy."""

import numpy as np
import pytest
from support.operations import Case, noise, run_cases

from kernlint.analyzer.targets import ASCEND950

F16, F32, I8, I32, I64, U8, U16 = map(np.dtype, ("f2", "f4", "i1", "i4", "i8", "u1", "u2"))
MODES = ("RINT", "FLOOR", "CEIL", "ROUND", "TRUNC")


def minifloat(codes, mantissa_bits, bias):
    exponent, mantissa = codes >> mantissa_bits, codes % 2**mantissa_bits / 2**mantissa_bits
    return np.where(exponent > 0, 1 + mantissa, mantissa) * 2.0 ** (np.maximum(exponent, 1) - bias)


# The finite magnitudes of each format, indexed by their bits.
LADDERS = {
    "half": np.arange(0x7C00, dtype=U16).view(F16).astype(np.float64),
    "bfloat16_t": (np.arange(0x7F80, dtype=np.uint32) << 16).view(F32).astype(np.float64),
    "fp8_e4m3fn_t": minifloat(np.arange(127), 3, 7),
    "fp8_e5m2_t": minifloat(np.arange(124), 2, 15),
}


def encode(values, ladder, mode, dtype):
    magnitude, negative = abs(values.astype(np.float64)), np.signbit(values)
    lower = np.searchsorted(ladder, magnitude, side="right") - 1
    down, up = magnitude - ladder[lower], ladder[lower + 1] - magnitude
    away = {
        "RINT": (up < down) | ((up == down) & (lower % 2 == 1)),
        "ROUND": up <= down,
        "FLOOR": negative,
        "CEIL": ~negative,
        "TRUNC": False,
        "ODD": lower % 2 == 0,
    }[mode]
    return (lower + (away & (down > 0)) + negative * 2 ** (8 * dtype.itemsize - 1)).astype(dtype)


def awkward(ladder):
    """Values on, half-way between and near a format's own, subnormals included."""
    random = np.random.default_rng(1)
    codes = np.append(random.integers(0, len(ladder) - 1, 120), np.arange(8))
    low, high = ladder[codes], ladder[codes + 1]
    values = np.concatenate([low + (high - low) * part for part in (0, 0.25, 0.5, 0.75)])
    return (values * random.choice([-1, 1], len(values))).astype(F32)


def cast(mode, source, expected, before="", count=None, **types):
    code = f"{before} Cast(out, a, RoundMode::CAST_{mode}, {count or len(source)});"
    return Case(
        f"{code}-{types.get('a', source.dtype)}-{types.get('out', expected.dtype)}",
        code,
        (source,),
        expected,
        types=types,
    )


def between_floats():
    for name, ladder in LADDERS.items():
        bits, values = U8 if name.startswith("fp8") else U16, awkward(ladder)
        for mode in {"half": (*MODES, "ODD"), "bfloat16_t": MODES}.get(name, ("RINT",)):
            yield cast(mode, values, encode(values, ladder, mode, bits), out=name)
        codes = encode(values, ladder, "RINT", bits)
        widened = np.copysign(ladder[codes % 2 ** (8 * bits.itemsize - 1)], values).astype(F32)
        yield cast("NONE", codes, widened, a=name)
        scalar = f"for (int i = 0; i < 512; i++) out.SetValue(i, float({name}(a.GetValue(i))));"
        yield Case(f"scalar-{name}", scalar, (values,), widened)
    extremes = np.array([65519, 65520, -1e9, np.inf, np.nan], F32)
    yield cast("RINT", extremes, np.array([65504, np.inf, -np.inf, np.inf, np.nan], F16))
    yield cast("TRUNC", extremes, np.array([65504, 65504, -65504, np.inf, np.nan], F16))
    yield cast("RINT", extremes, np.array([65504, 65504, -65504, 65504, 0], F16), "SetCtrlSpr<48, 48>(0);")
    hifloats = {0x08: 1, 0x09: 1.125, 0x10: 2, 0x18: 0.5, 0x20: 4, 0x40: 16, 0x6E: 2**15, 0x01: 2**-22, 0x88: -1}
    codes, values = np.array(list(hifloats), U8), np.array(list(hifloats.values()), F32)
    yield cast("NONE", codes, values, a="hifloat8_t")
    yield cast("ROUND", values * F32.type(1.01), codes, out="hifloat8_t")
    exponents, scalar = np.array([127, 130, 100], U8), "for (int i = 0; i < 3; i++) out(i) = ToFloat(a.GetValue(i));"
    yield Case("scalar-fp8_e8m0_t", scalar, (exponents,), np.array([1, 8, 2**-27], F32), types={"a": "fp8_e8m0_t"})
    brains = (np.array([0.5, -6, 2.5, 99], F32).view(np.uint32) >> 16).astype(U16)
    yield cast("RINT", brains, np.array([0xF1, 0x74], U8), a="bfloat16_t", out="fp4x2_e2m1_t")


def with_integers():
    values = (np.rint(noise(F32, 200, 1, -800, 800)) / 4).astype(F32)
    half_away = np.trunc(values + np.copysign(0.5, values))
    for mode, whole in zip(
        MODES, (np.rint(values), np.floor(values), np.ceil(values), half_away, np.trunc(values)), strict=True
    ):
        yield cast(mode, values, whole.astype(I32))
        yield cast(mode, values, whole.astype(F32))
        yield cast(mode, values.astype(F16), whole.clip(-128, 127).astype(I8))
    yield cast("RINT", values.astype(F16), np.rint(values).astype(I32).astype(U8), "SetCtrlSpr<59, 59>(1);")
    yield cast("RINT", np.array([np.nan, np.inf, -3e9], F32), np.array([0, 2**31 - 1, -(2**31)], I32))
    large = noise(I64, 200, 2, -(2**31), 2**31)
    nearest = large.astype(F32)
    yield cast("RINT", large, nearest)
    yield cast(
        "FLOOR", large.astype(I32), np.where(nearest.astype(I64) > large, np.nextafter(nearest, -np.inf), nearest)
    )
    yield cast("NONE", large * 2, (large * 2).clip(-(2**31), 2**31 - 1).astype(I32))
    small = (large >> 20).astype(I32)
    yield cast("NONE", small, (small / 4).astype(F16), "SetDeqScale(half(0.25));")
    yield cast("NONE", np.array([0x8F, 0x17], U8), np.array([-1, -8, 7, 1], F16), count=4, a="int4b_t")


def scalars():
    expressions = {
        "CeilDivision(10, 4)": 3,
        "AlignUp(33, 32)": 64,
        "ScalarGetCountOfValue<1>(0xF1)": 5,
        "ScalarGetSFFValue<0>(7)": 3,
        "ScalarCountLeadingZero(1)": 63,
        "ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(2.5f)": 3,
        "NumericLimits<half>::Max()": 65504,
        "1 / NumericLimits<half>::Min()": 2**14,
        "half(2048) + half(1)": 2048,
        "ToFloat(ToBfloat16(257))": 256,
        "[] { uint32_t m, s; GetUintDivMagicAndShift(m, s, 7u); return ((1000ull * m >> 32) + 1000) >> s; }()": 142,
    }
    code = "".join(f"out.SetValue({index}, {expression});" for index, expression in enumerate(expressions))
    yield Case("scalars", code, (), np.array(list(expressions.values()), I64))


CASES = [*between_floats(), *with_integers(), *scalars()]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_cases(CASES, ASCEND950, tmp_path_factory.mktemp("numbers"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_numpy(case, outcomes):
    case.check(outcomes[case.name])
