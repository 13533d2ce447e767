"""The high-level library's logic, scans, softmaxes, quantisation and random numbers, against numpy."""

import math

import numpy as np
import pytest
from support.operations import Case, noise, only, run_cases

from kernlint.analyzer.targets import ASCEND950

F16, F32, I8, I32, U8, U32 = map(np.dtype, ("f2", "f4", "i1", "i4", "u1", "u4"))
SCRATCH = "fresh.ReinterpretCast<uint8_t>()"


def case(code, inputs, expected, **options):
    return Case(f"{code}-{inputs[0].dtype}-{expected.dtype}", f"{code};", inputs, expected, **options)


def elementwise():
    inputs = noise(F32, 99, 1, 2, 9), noise(F32, 99, 2)
    x, y = (array.astype(np.float64) for array in inputs)
    log_gamma = np.vectorize(math.lgamma)
    clipped = np.minimum(abs(0.7071 * x / 4), 1.769)
    results = {
        "Hypot(out, a, b, 99)": np.hypot(x, y),
        "Digamma(out, a, 99)": (log_gamma(x + 1e-5) - log_gamma(x - 1e-5)) / 2e-5,
        "Muls(out, a, 0.25f, 99); FasterGeluV2(out, out, 99)": x / 4 * (1 - 0.1444 * (clipped - 1.769) ** 2),
        "ReGlu(out, a, b, 99)": x * np.maximum(y, 0),
        f"Exp<float, 10>(out, b, {SCRATCH}, 99)": np.exp(y),
        "SinCos(out, fresh, b, 99)": np.sin(y),
        "SinCos(fresh, out, b, 99)": np.cos(y),
        "static constexpr RintConfig c{false}; Rint<c>(out, b, 99)": np.rint(y),
        "static constexpr ClampConfig c{false}; Clamp<c>(out, b, -1, 2, 99)": np.clip(y, -1, 2),
        f"Adds(out, a, 0, 99); Axpy(out, b, 2.0f, {SCRATCH}, 99)": x + 2 * y,
    }
    for code, result in results.items():
        yield case(code, inputs, result.astype(F32), ulps=4)
    p, q = whole = noise(I32, 99, 1, -2, 2), noise(I32, 99, 2, -2, 2)
    truths = {"And(out, a, b": (p != 0) & (q != 0), "Or(out, a, b": (p | q) != 0, "Xor(out, a, b": (p != 0) ^ (q != 0)}
    truths |= {"Not(out, a": p == 0, "Ands(out, a, 3": p != 0, "Ors(out, 0, b": q != 0}
    for call, result in truths.items():
        for dtype in (I32, F16):
            operands = (p.astype(dtype), q.astype(dtype))
            yield case(f"Logical{call}, 99)", operands, result.astype(U8), types={"out": "bool"})
    for call, result in {
        "And(out, a, b": p & q,
        "Or(out, a, b": p | q,
        "Xor(out, a, b": p ^ q,
        "Not(out, a": ~p,
    }.items():
        yield case(f"Bitwise{call}, 99)", whole, result)
    big = noise(U32, 99, 1, 0, 2**32), noise(U32, 99, 2, 0, 2**32)
    product = big[0].astype("u8") * big[1]
    yield case("Mull(out, fresh, a, b, 99)", big, product.astype(U32))
    yield case("Mull(fresh, out, a, b, 99)", big, (product >> 32).astype(U32))


def along_axes():
    x = noise(F32, 128, 1, 0.5, 1.5)
    rows = x.reshape(4, 32)
    columns = "static constexpr CumSumConfig c{false, false, true};"
    shape = "const uint32_t shape[] = {4, 32};"
    results = {
        "CumSum(out, fresh, a, {4, 32})": rows.cumsum(1),
        f"{columns} CumSum<float, c>(out, fresh, a, {{4, 32}})": rows.cumsum(0),
        f"{columns} CumSum<float, c>(fresh, out, a, {{4, 32}})": rows.cumsum(0)[-1],
        f"{shape} ReduceProd<float, Pattern::Reduce::AR>(out, a, shape, true)": rows.cumprod(1)[:, -1],
        f"{shape} ReduceProd<float, Pattern::Reduce::RA>(out, a, shape, true)": rows.cumprod(0)[-1],
    }
    for code, result in results.items():
        yield case(code, (x,), result)
    truths = (x > 1).astype(U8)
    for name, result in {"Any": truths.reshape(4, 32).max(0), "All": truths.reshape(4, 32).min(0)}.items():
        yield case(f"{shape} Reduce{name}<uint8_t, Pattern::Reduce::RA>(out, a, shape, true)", (truths,), result)
    order, labels = np.argsort(-rows[:, :30], 1), np.arange(128, dtype=I32) * 3
    indices, values = "fresh.ReinterpretCast<int32_t>()", "fresh.ReinterpretCast<float>()"
    best = only(np.take_along_axis(rows, order[:, :8], 1), np.arange(32) % 8 < 5)
    yield case(f"TopK(out, {indices}, a, {{}}, {{}}, 5, {{}}, {{4, 32, 30}})", (x,), best)
    yield case(
        "TopK<float, true, false, false, TopKMode::TOPK_NSMALL>"
        f"({values}, out, a, b, {{}}, 5, {{}}, {{4, 32, 30}}, false)",
        (x, labels),
        np.take_along_axis(labels.reshape(4, 32), order[:, ::-1][:, :5], 1),
    )
    yield case("CumSum(out, out[256], fresh, {4, 32})", (x,), x, faults=("uninitialized",))
    yield case("CumSum(out, fresh, a, {17, 32})", (x,), x, faults=("out-of-bounds",))
    yield case("CumSum(out, fresh, a, {4, 30})", (x,), x, faults=("invalid-argument",))


def layers():
    inputs = tuple(noise(F32, 96, seed, 1, 3) for seed in (1, 2, 3))
    x, y, z = (array.reshape(3, 32).astype(np.float64) for array in inputs)
    y_blocks, z_blocks = (array[0, :24:8, None] for array in (y, z))
    shares, largest = np.exp(x) / np.exp(x).sum(1)[:, None], np.maximum(x.max(1)[:, None], z_blocks)
    carried = np.exp(z_blocks - largest) * y_blocks + np.exp(x - largest).sum(1)[:, None]
    rows, flash = "{}, {3, 32, 3, 32}", "SoftmaxFlashV2<float, true>"
    groups, deep = x.reshape(2, 3, 16), 2 * x + y
    grouped = (groups - groups.mean((1, 2), keepdims=True)) / np.sqrt(groups.var((1, 2), keepdims=True) + 40)
    results = {
        f"LogSoftMax(out, fresh, fresh[32], a, {SCRATCH}, {rows})": np.log10(shares),
        f"SimpleSoftMax(out, b, c, a, {rows})": np.exp(x - z_blocks) / y_blocks,
        "const uint32_t shape[] = {3, 32}; a.SetShapeInfo({2, shape}); SoftMax(out, a, SoftMaxTiling{})": shares,
        f"SoftmaxFlashV2(out, fresh, fresh[32], a, fresh[64], b, c, {rows})": np.exp(x - x.max(1)[:, None]),
        f"{flash}(out, fresh, fresh[32], a, fresh[64], b, c, {rows})": np.exp(x - largest),
        f"{flash}(fresh, out, fresh[96], a, fresh[128], b, c, {rows})": carried.repeat(8, 1),
        "SoftmaxGrad(out, b, a, {}, false, {3, 32, 3, 32})": (y - (x * y).sum(1)[:, None]) * x,
        f"SoftmaxGradFront(out, b, a, {rows})": (x * y).sum(1).repeat(8),
        "RmsNorm(out, a, b, 0.5f, {1, 3, 32, 32})": x / np.sqrt((x * x).mean(1)[:, None] + 0.5) * y[0],
        "LayerNorm(fresh, fresh[96], out, a, b, c, 0.5f, LayerNormTiling{1, 3, 32, 32})": x.var(1),
        "GroupNorm(out, fresh, fresh[8], a, b, c, 40, {1, 6, 16, 2, 3, 16})": (
            grouped.reshape(6, 16) * y[0, :6, None] + z[0, :6, None]
        ),
        "DeepNorm(out, fresh, fresh[8], a, b, c, b, 2, 40, {1, 3, 32, 32})": (
            (deep - deep.mean(1)[:, None]) / np.sqrt(deep.var(1)[:, None] + 40) * y[0] + z[0]
        ),
        "DeepNorm(fresh, fresh[96], out, a, b, c, b, 2, 40, {1, 3, 32, 32})": deep.var(1),
        "LayerNormGradBeta(out, out[32], a, b, {0, 1, 3, 32, 32})": np.append((x * y).sum(0), y.sum(0)),
        "Adds(out, a, 0, 96); b(8) = 1; AdjustSoftMaxRes(out, b, 0x3f800000, 9, {3, 32, 3, 32})": np.where(
            np.arange(3)[:, None] == 1, 9, x
        ),
    }
    for code, result in results.items():
        yield case(code, inputs, result.astype(F32), ulps=8)


def padding():
    x = noise(F32, 64, 1)
    results = {
        "Pad(out, a, {1, 2, 7}, {4, 13, 13})": np.pad(x[:52].reshape(4, 13), ((0, 0), (1, 2)), constant_values=7),
        "Pad(out, a, {0, 2, 7}, {4, 16, 14})": np.where(np.arange(64) % 16 < 14, x, 7),
        "UnPad(out, a, {0, 3}, {4, 16})": x.reshape(4, 16)[:, :13],
    }
    for code, result in results.items():
        yield case(code, (x,), result)
    yield case("Pad(out, a, {2, 2, 7}, {4, 13, 13})", (x,), x, faults=("invalid-argument",))


def internals():
    x = noise(F32, 64, 1)
    counts = "clz(5), bcnt1(7), bcnt0(7), sff1(8), sff0(7), sflbits(-4)"
    yield case(f"int i = 0; for (int n : {{{counts}}}) out(i++) = n", (x,), np.array([61, 3, 61, 3, 3, 61], I32))
    yield case("DuplicateImpl((float*)out.GetPhyAddr(), 3, 9)", (x,), np.full(9, 3, F32))
    there_and_back = (
        "DataCopyExtParams p{1, 32, 0, 0, 0}; DataCopyPadUB2GMImpl(gm, (float*)a.GetPhyAddr(), p);"
        "PipeBarrier<PIPE_ALL>(); DataCopyPadGm2UBImpl((float*)out.GetPhyAddr(), gm, p, DataCopyPadExtParams<float>{})"
    )
    yield case(f"auto* gm = (float*)GmAlloc(32); {there_and_back}", (x,), x[:8])


def quantization():
    x, scale, offset = inputs = noise(F32, 128, 1, -90, 90), noise(F32, 64, 2, 0.5, 2), noise(F32, 64, 3)
    rows = x.reshape(2, 64)

    def to_bytes(values):
        return np.clip(np.rint(values), -128, 127).astype(I8)

    def quantize(policy, shape):
        return f"static constexpr QuantizeConfig q{{QuantizePolicy::{policy}}}; Quantize<q>(out, a, b, c, {shape})"

    results = {
        "AscendQuant(out, a, 2.0f, 0.5f, 128)": x.astype(F16) * 2 + 0.5,
        "AscendQuant(out, a, b, c, 64, 64, 128)": rows.astype(F16) * scale.astype(F16) + offset.astype(F16),
        f"AscendQuant<float>(out, a, {SCRATCH}, b, 1.0f, 64, 128)": rows.astype(F16) * scale.astype(F16) + 1,
        quantize("PER_TOKEN, true", "{2, 64}"): rows * scale[:2, None] + offset[:2, None],
        quantize("PER_CHANNEL, false, RoundMode::CAST_FLOOR", "{2, 64}"): np.floor(rows * scale),
        quantize("PER_GROUP, true", "{2, 64, 32}"): x * scale[:4].repeat(32) + offset[:4].repeat(32),
    }
    for code, result in results.items():
        yield case(code, inputs, to_bytes(result))
    whole, small = x.astype(I32), x.astype(I8)
    padded = only(np.pad(whole[:24].reshape(3, 8).astype(F32) * scale[:8], ((0, 0), (0, 8))), np.arange(48) % 16 < 6)
    yield case("AscendDequant(out, a, b, DequantParams{3, 8, 6})", (whole, scale), padded.astype(F16))
    yield case("AscendDequant(out, a, 0.5f, DequantParams{1, 128, 8})", (whole,), whole.astype(F32) / 2)
    config = "static constexpr DequantizeConfig q{QuantizePolicy::PER_CHANNEL, true};"
    yield case(
        f"{config} Dequantize<q>(out, a, b, 0, {{2, 64}})", (whole, scale), whole.reshape(2, 64).astype(F32) * scale
    )
    yield case(
        f"{config} AntiQuantize<q>(out, a, b, c, {{2, 64}})",
        (small, scale, offset),
        (small.reshape(2, 64) + offset) * scale,
    )
    for shape in (", {1, 64, 1, 64}", ""):
        yield case(
            f"a.SetSize(128); AscendAntiQuant<int8_t, half, false>(out, a, c, b, 2{shape})",
            (small, scale.astype(F16), offset.astype(F16)),
            (small.reshape(2, 64) + offset.astype(F16)) * scale.astype(F16),
        )


def randomness():
    # The known answer that Random123 publishes for Philox 4x32-10.
    digits_of_pi = "{0xa4093822, 0x299f31d0}, {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}"
    answer = np.array([0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1], U32)
    yield case(f"PhiloxRandom<10>(out, {digits_of_pi}, 4)", (answer,), answer)
    yield case(f"PhiloxRandom<10>(out, {digits_of_pi}, 3)", (answer,), ((answer[:3] & 0x7FFFFF) / 2**23).astype(F32))
    two_before = digits_of_pi.replace("6a88", "6a86")
    yield case(f"PhiloxRandom<10>(fresh, {two_before}, {{8, 3, 4}}); out(0) = fresh(4)", (answer,), answer[:1])
    x, mask = noise(F32, 128, 1), noise(U8, 128, 2, 0, 2)
    yield case("DropOut(out, a, b, 0.5f, {2, 64, 64})", (x, mask), np.where(mask, 2 * x, 0))
    bits = np.packbits(mask, bitorder="little")
    yield case("DropOut(out, a, b, 0.5f, {2, 64, 8})", (x, bits), np.where(mask, 2 * x, 0))


def complex_numbers():
    x, y = inputs = tuple(noise(F32, 140, seed, 1, 4).view("c8") for seed in (1, 2))
    types = dict.fromkeys(("out", "fresh", "a", "b"), "complex64")
    results = {"Add(out, a, b": x + y, "Mul(out, a, b": x * y, "Div(out, a, b": x / y, "Muls(out, a, 2": 2 * x}
    results |= {"Duplicate(out, complex64(1, 2)": np.full_like(x, 1 + 2j)}
    for call, result in results.items():
        yield case(f"{call}, 70)", inputs, result, types=types, ulps=2)
    yield case("Abs(out, a, 70)", (x,), abs(x), types={"a": "complex64"}, ulps=2)


def saturation():
    x = noise(F16, 99, 1, 100, 900)
    limited = np.minimum(x.astype(F32) ** 2, 65504).astype(F16)
    yield case("SetSaturationFlag<SaturationMode::FLOAT>(true); Mul(out, a, a, 99)", (x,), limited)


CASES = [*elementwise(), *complex_numbers(), *saturation(), *along_axes(), *layers(), *quantization(), *randomness()]
CASES += [*padding(), *internals()]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_cases(CASES, ASCEND950, tmp_path_factory.mktemp("high_level"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_numpy(case, outcomes):
    case.check(outcomes[case.name])
