"""The tensor API against numpy, on both chips."""

import math
import re

import numpy as np
import pytest
from support.operations import Case, noise, only, run_cases, tree_sum, with_index

from kernlint.analyzer.targets import ASCEND910B, ASCEND950

F16, F32, I32, U8, U16, U32 = map(np.dtype, ("f2", "f4", "i4", "u1", "u2", "u4"))
COUNT = 203
V = "PipeBarrier<PIPE_V>();"


def case(code, inputs, expected, **options):
    return Case(f"{code}-{inputs[0].dtype}-{expected.dtype}", f"{code};", inputs, expected, **options)


def arithmetic(dtype):
    scale = 1 if dtype.kind == "f" else 15
    x, y, z = inputs = tuple(noise(dtype, COUNT, seed, -8 * scale, 8 * scale) for seed in (1, 2, 3))
    exact, seeded = x.astype(np.float64), f"Adds(out, c, 0, {COUNT}); {V}"
    results = {
        "Add(out, a, b": x + y,
        "Sub(out, a, b": x - y,
        "Mul(out, a, b": x * y,
        "Max(out, a, b": np.maximum(x, y),
        "Min(out, a, b": np.minimum(x, y),
        "Adds(out, a, 3": x + 3,
        "Subs(out, 3, a": 3 - x,
        "Muls(out, a, b": x * y[0],
        "Maxs(out, a, 3": np.maximum(x, 3),
        "Mins(out, a, 3": np.minimum(x, 3),
        "Clamp(out, a, -2, b": np.minimum(np.maximum(x, -2), y),
        "Abs(out, a": abs(x),
        "Relu(out, a": np.maximum(x, 0),
        "Duplicate(out, 7": np.full_like(x, 7),
        "CreateVecIndex(out, 5": np.arange(COUNT) + 5,
        "ArithProgression(out, 5, 2": 2 * np.arange(COUNT) + 5,
    }
    if dtype.kind == "f":
        results |= {
            "AddRelu(out, a, b": np.maximum(x + y, 0),
            "SubRelu(out, a, b": np.maximum(x - y, 0),
            "ClampMax(out, a, 3": np.minimum(x, 3),
            "Fma(out, a, b, c": exact * y + z,
            "Sign(out, a": np.sign(x),
            f"{seeded} Axpy(out, a, 3": exact * 3 + z,
            f"{seeded} MulAddDst(out, a, b": exact * y + z,
            f"{seeded} FusedMulAdd(out, a, b": exact * z + y,
        }
        results |= {"Div(out, a, b": x / y, "Reciprocal(out, a": 1 / x, "Fmod(out, a, b": np.fmod(x, y)}
        results |= {"LeakyRelu(out, a, 0.5": np.where(x < 0, x / 2, x)}
        results |= {"Floor(out, a": np.floor(x), "Ceil(out, a": np.ceil(x), "Round(out, a": np.rint(x)}
        results |= {"Frac(out, a": x - np.trunc(x)}
    else:
        results |= {"ShiftLeft(out, a, 3": x << 3, "ShiftRight(out, a, 3": x >> 3, "Power(out, a, 3": x**3}
    for call, result in results.items():
        yield case(f"{call}, {COUNT})", inputs, result.astype(dtype))


def bits():
    x, y = inputs = noise(U16, COUNT, 1, 0, 2**16), noise(U16, COUNT, 2, 0, 2**16)
    results = {"And(out, a, b": x & y, "Or(out, a, b": x | y, "Xor(out, a, b": x ^ y, "Not(out, a": ~x}
    for call, result in results.items():
        yield case(f"{call}, {COUNT})", inputs, result)


def functions():
    inputs = noise(F32, COUNT, 1, 0.1, 0.9), noise(F32, COUNT, 2)
    x, y = (array.astype(np.float64) for array in inputs)
    in_numpy = ("Exp", "Log", "Log2", "Log10", "Sqrt", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh")
    sigmoid = 1 / (1 + np.exp(-x))
    gelu = x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    results = {name: getattr(np, name.lower())(x) for name in in_numpy}
    results |= {f"A{name}": getattr(np, f"arc{name}")(x) for name in ("sin", "cos", "tan", "sinh", "tanh")}
    results |= {name: np.vectorize(getattr(math, name.lower()))(x) for name in ("Erf", "Erfc", "Lgamma")}
    results |= {"Ln": np.log(x), "Rsqrt": x**-0.5, "Sigmoid": sigmoid, "Silu": x * sigmoid, "Gelu": gelu}
    results |= {"FasterGelu": x / (1 + np.exp(-1.702 * x))}
    calls = {f"{name}(out, a": result for name, result in results.items()}
    calls |= {"Power(out, a, b": x**y, "Power(out, 2, a": 2**x, "SwiGLU(out, b, a, 1": y * x * sigmoid}
    calls |= {"GeGLU(out, b, a": y * gelu, "Tanh(out, a, c.ReinterpretCast<uint8_t>()": np.tanh(x)}
    for call, result in calls.items():
        yield case(f"{call}, {COUNT})", (*inputs, inputs[0]), result.astype(F32), ulps=4)


def masks_and_strides():
    x, y = inputs = noise(F32, 512, 1), noise(F32, 512, 2)
    lane, half = np.arange(192) % 64, noise(F16, 512, 3)
    rows, others = x.reshape(-1, 64), y.reshape(-1, 64)
    total = (x + y)[:192]
    plain, counter = "{1, 1, 1, 8, 8, 8}", "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(150);"
    results = {
        f"Add(out, a, b, 41, 3, {plain})": only(total, lane < 41),
        f"uint64_t m[] = {{0x5555555555555555, 0}}; Add(out, a, b, m, 3, {plain})": only(total, lane % 2 == 0),
        f"SetVectorMask<float>(9); Add<float, false>(out, a, b, MASK_PLACEHOLDER, 3, {plain})": only(total, lane < 9),
        f"{counter} Add<float, false>(out, a, b, MASK_PLACEHOLDER, 1, {plain})": total[:150],
        "Mul(out, a, b, 64, 3, {1, 1, 0, 8, 16, 1})": rows[0:6:2] * np.tile(y[:24].reshape(3, 8), 8),
        "Muls(out, a, 2, 64, 1, {2, 1, 8, 8})": only(2 * x[:64].reshape(8, 8).repeat(2, 0), np.arange(128) % 16 < 8),
        "Abs(out, a, 16, 4, {1, 1, 2, 8})": abs(rows[:4, :16]),
        "Duplicate(out, 0, 64); " + V + "Add(out, a, out, 64, 3, {1, 1, 1, 0, 8, 0})": rows[0] + rows[1] + rows[2],
        "Duplicate(out, 2, 5, 3, 1, 8)": only(np.full(192, 2, F32), lane < 5),
        "void (*f)(const LocalTensor<float>&, const LocalTensor<float>&, const float&, const int32_t&) = Muls;"
        "f(out, a, 2, 9)": 2 * x[:9],
        "out.SetSize(99); out = a * b": (x * y)[:99],
        "Copy(out, b, 64, 2, {1, 1, 8, 24})": others[0:4:3],
        f"{counter} Copy<float, false>(out, b, MASK_PLACEHOLDER, 1, {{1, 1, 0, 0}})": y[:150],
        "SetMaskCount(); Copy(out, b, 80, 2, {1, 2, 10, 24})": y[:384].reshape(2, 12, 2, 8)[:, :10, 0],
    }
    for code, result in results.items():
        yield case(code, inputs, result)
    yield case(
        "Cast(out, a, RoundMode::CAST_NONE, 50, 3, {1, 1, 8, 4})", (half,), only(half[:192].astype(F32), lane < 50)
    )
    yield case("Exp(out, a, 100, 2, {})", (half,), only(np.exp(half[:256]), np.arange(256) % 128 < 100), ulps=1)


def selections():
    x, y = inputs = noise(F32, 256, 1), noise(F32, 256, 2)
    bits = noise(U8, 32, 3, 0, 256)
    chosen = np.unpackbits(bits, bitorder="little").astype(bool)
    for mode, holds in {"LT": x < y, "GE": x >= y, "NE": x != y}.items():
        yield case(f"Compare(out, a, b, CMPMODE::{mode}, 256)", inputs, np.packbits(holds, bitorder="little"))
    yield case("a.SetSize(128); out = a >= b", inputs, np.packbits(x[:128] >= y[:128], bitorder="little"))
    yield case("CompareScalar(out, a, 1, CMPMODE::LE, 128)", inputs, np.packbits(x[:128] <= 1, bitorder="little"))
    results = {
        "Select(out, c, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 256)": np.where(chosen, x, y),
        "static constexpr BinaryConfig scalar_first{0};"
        "Select<float, uint8_t, scalar_first>(out, c, a, b, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256)": np.where(
            chosen, x[0], y
        ),
        "Select(out, c, a, 4, SELMODE::VSEL_TENSOR_SCALAR_MODE, 99)": np.where(chosen, x, 4)[:99],
        "Select(out, c, a, b, SELMODE::VSEL_CMPMASK_SPR, 64, 4, {})": np.where(np.tile(chosen[:64], 4), x, y),
        "Compare(a, b, CMPMODE::GT, 64, {});Select<float, SELMODE::VSEL_CMPMASK_SPR>(out, a, b, 1, {})": np.maximum(
            x, y
        )[:64],
        "uint64_t n; GatherMask(out, a, 2, false, 0, {1, 4, 8, 0}, n)": x[1::2],
        "uint64_t n; GatherMask(out, a, c, true, 99, {1, 1, 8, 0}, n);"
        "PipeBarrier<PIPE_ALL>(); out.SetValue(n, n)": np.append(x[:99][chosen[:99]], F32.type(chosen[:99].sum())),
    }
    for code, result in results.items():
        yield case(code, (*inputs, bits), result)


def reductions(dtype):
    x = noise(dtype, 2048 // dtype.itemsize, 1)
    rows, lanes, t = x.reshape(8, -1), 256 // dtype.itemsize, "half" if dtype == F16 else "float"
    whole = np.rint(x)
    yield case(f"ReduceSum(out, a, fresh, {COUNT})", (whole,), whole[:COUNT].sum(keepdims=True))
    shape = "uint32_t shape[] = {5, 13};"
    matrix = whole[:80].reshape(5, 16)[:, :13]
    yield case(f"{shape} ReduceSum<{t}, Pattern::Reduce::AR>(out, a, shape, true)", (whole,), matrix.sum(1))
    yield case(f"{shape} ReduceMax<{t}, Pattern::Reduce::RA>(out, a, shape, true)", (whole,), matrix.max(0))
    yield case("Mean(out, a, {5, 16, 13})", (whole,), matrix.sum(1) / dtype.type(13))
    results = {
        f"ReduceMax(out, a, fresh, {COUNT}, true)": with_index(x[:COUNT].max(), x[:COUNT].argmax()),
        "ReduceMin(out, a, fresh, 9, 4, 16)": rows[::2, :9].min().reshape(1),
        f"ReduceSum(out, a, fresh, {lanes}, 5, 8)": tree_sum(tree_sum(rows[:5]))[None],
        "WholeReduceSum(out, a, 41, 8, 1, 1, 8)": tree_sum(rows[:, :41]),
        "WholeReduceMax(out, a, 41, 8, 1, 1, 8)": np.array([with_index(r.max(), r.argmax()) for r in rows[:, :41]]),
        "WholeReduceMin(out, a, 41, 8, 2, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)": only(
            rows[:, :41].min(1).repeat(2), [1, 0] * 8
        ),
        f"BlockReduceSum(out, a, 8, {lanes}, 1, 1, 8)": tree_sum(x.reshape(64, -1)),
        f"ReduceDataBlock<ReduceType::MAX>(out, a, {lanes}, 8, 1, 1, 8)": x.reshape(64, -1).max(1),
        f"PairReduceSum(out, a, 2, {lanes}, 1, 1, 8)": x[0 : 2 * lanes : 2] + x[1 : 2 * lanes : 2],
        f"ReduceMax(fresh, a, fresh, 99); out.SetValue(0, GetAccVal<{t}>())": x[:99].max(keepdims=True),
    }
    for code, result in results.items():
        yield case(code, (x,), result)


def rearrangements(dtype):
    x, y = noise(dtype, 256, 1), noise(dtype, 256, 2)
    order, block = np.random.default_rng(3).permutation(256), 32 // dtype.itemsize
    t = "half" if dtype == F16 else "float"
    lists = f"uint64_t to[16], from[16]; for (int i = 0; i < 16; i++) to[i] = out[i * {block}].GetPhyAddr(),"
    lists += f"from[i] = a[i * {block}].GetPhyAddr();"
    results = {
        "Brcb(out, a, 3, {})": x[:24].repeat(block),
        f"uint32_t to[] = {{5, 9}}, from[] = {{5, 1}}; Broadcast<{t}, 2, 1>(out, a, to, from)": x[:5].repeat(9),
        f"uint32_t to[] = {{5, 16}}, from[] = {{1, 16}}; BroadCast<{t}, 2, 0>(out, a, to, from)": np.tile(x[:16], 5),
        "Gather(out, a, c, 0, 99)": x[order[:99]],
        "Scatter(out, a, c, 0, 256)": x[order.argsort()],
        "Interleave(out, out[64], a, b, 64)": np.stack([x[:64], y[:64]], 1),
        "DeInterleave(out, out[64], a, 128)": x[:128].reshape(64, 2).T,
        f"{lists} TransDataTo5HD<{t}>(to, from, {{}})": x[: 16 * block].reshape(16, block).T,
        "Transpose(out, a, {}, {2, 4, 2, 8, TransposeType::TRANSPOSE_NCHW2NHWC})": x[:128]
        .reshape(2, 4, 16)
        .transpose(0, 2, 1),
    }
    for code, result in results.items():
        yield case(code, (x, y, (order * dtype.itemsize).astype(U32)), result)


def sorting():
    x, index = np.rint(noise(F32, 128, 1, -30, 30)) + F32.type(0.5), np.arange(128, dtype=U32)

    def records(run):
        order = (np.argsort(-x.reshape(-1, run), kind="stable") + np.arange(0, 128, run)[:, None]).ravel()
        return np.stack([x[order], index[order].view(F32)], 1)

    merge = "uint16_t lengths[] = {32, 32, 32, 32};"
    merge += "MrgSort<float>(out, {fresh, fresh[64], fresh[128], fresh[192]}, {lengths, false, 15, 1})"
    results = {
        "Sort32(out, a, b, 4)": records(32),
        "Sort<float, true>(out, a, b, fresh, 4)": records(128),
        f"Sort32(fresh, a, b, 4); {V} {merge}": records(128),
        f"Sort32(fresh, a, b, 4); {V} Extract(out, out[128].ReinterpretCast<uint32_t>(), fresh, 4)": records(32).T,
        "Sort(out, out[128].ReinterpretCast<uint32_t>(), a, 128)": np.append(
            np.sort(x), x.argsort(kind="stable").astype(U32).view(F32)
        ),
    }
    for code, result in results.items():
        yield case(code, (x, index), result)


def normalizations():
    x, gamma, beta = inputs = tuple(noise(F32, 96, seed, 1, 3) for seed in (1, 2, 3))
    rows = x.reshape(3, 32)[:, :27].astype(np.float64)

    def in_rows(values):
        return only(np.pad(values, ((0, 0), (0, 5))).astype(F32), np.arange(96) % 32 < 27)

    standard = (rows - rows.mean(1)[:, None]) / np.sqrt(rows.var(1)[:, None] + 0.5)
    updates = "".join(
        f"WelfordUpdate(fresh, fresh[32], fresh, fresh[32], a[{32 * i}], {{1, 32, {n}, 1.0f / {i + 1}}});"
        for i, n in enumerate((32, 32, 8))
    )
    results = {
        "SoftMax(out, a, {}, {3, 32, 3, 27})": in_rows(np.exp(rows) / np.exp(rows).sum(1)[:, None]),
        "LayerNorm(out, fresh, fresh[8], a, b, c, 0.5f, {3, 27, 32}, {})": in_rows(
            standard * gamma[:27] / 4 + beta[:27]
        ),
        "Normalize<float, float, false, NLCFG_NOOPT>(out, fresh, c, c, a, b, c, 0.5f, {3, 27, 32})": in_rows(
            (rows - beta[:3, None]) / np.sqrt(beta[:3, None].astype(np.float64) + 0.5)
        ),
        f"Duplicate(fresh, 0, 64); {updates}"
        f"WelfordFinalize(out, out[8], fresh, fresh[32], {{3, 32, 3, 8, 2, 24, 1 / 32.0f, 1 / 72.0f}})": only(
            np.array([x[:72].mean(), *[0] * 7, x[:72].var()], F32), np.arange(9) % 8 == 0
        ),
    }
    for code, result in results.items():
        yield case(code, (x, gamma / 4, beta), result, ulps=8)
    choices = noise(U8, 128, 4, 0, 2)
    chosen = np.where(choices.reshape(2, 64)[:, :48].ravel(), F32.type(9), x)
    yield case("Select(out, a, 9.0f, c, c, {2, 48, 64})", (*inputs[:2], choices), chosen)
    yield case("Where(out, a, b, c, 90)", (x, gamma, choices), np.where(choices[:90], x[:90], gamma[:90]))
    special = np.array([1, np.nan, np.inf, -np.inf, 0], F32)
    for name in ("IsNan", "IsInf", "IsFinite"):
        yield case(f"{name}(out, a, 5)", (special,), getattr(np, name.lower())(special).astype(U8))


def faults():
    x = noise(F32, 512, 1)
    for code, kind in {
        "Add(out, a, fresh, 9)": "uninitialized",
        f"Duplicate(fresh, 1, 60); {V} ReduceSum(out, fresh, a, 61)": "uninitialized",
        "Abs(out, a[1], 9)": "misaligned",
        "Abs(out, a[8], 512)": "out-of-bounds",
        "Abs(out, a, -1)": "invalid-argument",
    }.items():
        yield case(code, (x,), x, faults=(kind,))


CASES = [
    *(each for dtype in (F32, F16, I32) for each in arithmetic(dtype)),
    *(each for dtype in (F32, F16) for each in (*reductions(dtype), *rearrangements(dtype))),
    *bits(),
    *functions(),
    *masks_and_strides(),
    *selections(),
    *sorting(),
    *normalizations(),
    *faults(),
]


def differences(old_chip):
    x = noise(F32, 512, 1, -1e4, 1e4)
    rows = tree_sum(x.reshape(8, 64))
    yield case("ReduceSum(out, a, fresh, 512)", (x,), (rows.cumsum()[-1] if old_chip else tree_sum(rows))[None])
    if not old_chip:
        compared = np.append(x[:70] > 0, np.zeros(58, bool))
        yield case("CompareScalar(out, a, 0, CMPMODE::GT, 70)", (x,), np.packbits(compared, bitorder="little"))
    words = x.view(U32)
    yield case("Or(out, a, a, 32)", (words,), words[: 16 if old_chip else 32])
    blocks = np.append(x[:16].reshape(2, 8).max(1), np.full(0 if old_chip else 6, -np.inf, F32))
    yield case("BlockReduceMax(out, a, 1, 16, 1, 1, 8)", (x,), blocks)


def instructions():
    x, y = inputs = noise(F32, 128, 1), noise(F32, 128, 2)
    pointers = "auto *o = (float*)out.GetPhyAddr(), *p = (float*)a.GetPhyAddr(), *q = (float*)b.GetPhyAddr();"
    first_ten, whole = np.arange(128) % 64 < 10, "(int32_t*)fresh.GetPhyAddr()"
    results = {
        "vsub(o, p, q, 2, 1, 1, 1, 8, 8, 0)": x - np.tile(y[:64], 2),
        "set_vector_mask(0, 0x3ff); vmuls(o, p, 3, 2, 1, 1, 8, 8)": only(3 * x, first_ten),
        "set_mask_count(); set_vector_mask(0, 70); vabs(o, p, 1, 1, 1, 8, 8)": abs(x[:70]),
        "vector_dup(o, 2, 1, 1, 1, 8, 0)": np.full(64, 2, F32),
        f"vconv_f322s32f({whole}, p, 2, 1, 1, 8, 8); vconv_s322f32(o, {whole}, 2, 1, 1, 8, 8)": np.floor(x),
        "vcmp_lt(p, q, 1, 1, 1, 1, 8, 8, 8); vsel(o, p, q, 1, 1, 1, 1, 8, 8, 8)": np.minimum(x, y)[:64],
        "vcmax(o, p, 2, 1, 1, 8, ONLY_VALUE)": x.reshape(2, 64).max(1),
        "vcgadd(o, p, 2, 1, 1, 8)": tree_sum(x.reshape(16, 8)),
        "vbrcb(o, p, 1, 8, 1)": x[:8].repeat(8),
        "vreducev2(o, p, p, 2, 1, 2, 8, 0)": x[1::2],
        "copy_ubuf_to_ubuf(o, p, 0, 2, 1, 7, 0)": x.reshape(2, 64)[:, :8],
    }
    for code, result in results.items():
        yield case(pointers + code, inputs, result)
    yield case(pointers + "vexp(o, p + 480, 1, 1, 1, 8, 8)", inputs, x, faults=("out-of-bounds",))


ONLY_950 = re.compile(r"(Subs|Clamp|Fma|Scatter|(De)?Interleave|Where|Is\w+)\(|Muls\(out, a, b|Abs\(.*int32")
BY_TARGET = {
    ASCEND950: [*CASES, *differences(False)],
    ASCEND910B: [*(each for each in CASES if not ONLY_950.match(each.name)), *differences(True), *instructions()],
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return {target: run_cases(cases, target, tmp_path_factory.mktemp("tensors")) for target, cases in BY_TARGET.items()}


@pytest.mark.parametrize(
    ("target", "case"), [(target, each) for target, cases in BY_TARGET.items() for each in cases], ids=lambda x: x.name
)
def test_agrees_with_numpy(target, case, outcomes):
    case.check(outcomes[target][case.name])
