"""The register API against numpy."""

import numpy as np
import pytest
from support.operations import Case, noise, only, run_cases, tree_sum, with_index

from kernlint.analyzer.targets import ASCEND950

F16, F32, I16, I32, I64, U8, U16, U32 = map(np.dtype, ("f2", "f4", "i2", "i4", "i8", "u1", "u2", "u4"))
CPP = {F16: "half", F32: "float", I16: "int16_t", I32: "int32_t", I64: "int64_t", U8: "uint8_t", U16: "uint16_t"}
CPP[U32] = "uint32_t"
TAIL = 27


def on_registers(name, dtype, code, expected, inputs, **options):
    """`code` sets `z` from `x` and `y`; `z` starts as the third input, and `tail` enables the first TAIL lanes."""
    t = CPP[dtype]
    return Case(
        f"{name}-{t}",
        f"RegTensor<{t}> x, y, z, w; MaskReg m, k, all = CreateMask<{t}>(); uint32_t n = {TAIL};"
        f"MaskReg tail = UpdateMask<{t}>(n); LoadAlign(x, a); LoadAlign(y, b); LoadAlign(z, c);"
        f"{code}; StoreAlign(out, z, all);",
        inputs,
        np.asarray(expected).astype(dtype),
        **options,
    )


def operands(dtype, low=-8):
    scale = 1 if dtype.kind == "f" else 15
    return tuple(noise(dtype, 256 // dtype.itemsize, seed, low * scale, 8 * scale) for seed in (1, 2, 3))


def padded(values, lanes):
    return np.concatenate([values, np.zeros(lanes - len(values), values.dtype)])


def arithmetic(dtype):
    x, y, z = inputs = operands(dtype)
    tail, wide = np.arange(len(x)) < TAIL, np.float64 if dtype.kind == "f" else np.int64
    results = {
        "Add(z, x, y": x + y,
        "Sub(z, x, y": x - y,
        "Mul(z, x, y": x * y,
        "Max(z, x, y": np.maximum(x, y),
        "Min(z, x, y": np.minimum(x, y),
        "MulAddDst(z, x, y": x.astype(wide) * y + z,
        "Adds(z, x, 3": x + 3,
        "Muls(z, x, 3": x * 3,
        "Maxs(z, x, 3": np.maximum(x, 3),
        "Mins(z, x, 3": np.minimum(x, 3),
        "Abs(z, x": abs(x),
        "Neg(z, x": -x,
        "Relu(z, x": np.maximum(x, 0),
        "Duplicate(z, 5": np.full_like(x, 5),
        "Duplicate(z, x": np.full_like(x, x[0]),
    }
    if dtype.kind == "f" or dtype.itemsize == 8:
        results |= {"AbsSub(z, x, y": abs(x - y), "Axpy(z, x, 3": x.astype(wide) * 3 + z}
    if dtype.kind == "f":
        results |= {"FusedMulDstAdd(z, x, y": z.astype(wide) * x + y}
    if dtype.kind == "f":
        results |= {"Div(z, x, y": x / y, "Prelu(z, x, y": np.where(x < 0, x * y, x)}
        results |= {"LeakyRelu(z, x, 0.5": np.where(x < 0, x / 2, x)}
        results |= {f"Truncate<{CPP[dtype]}, RoundMode::CAST_FLOOR>(z, x": np.floor(x)}
    else:
        results |= {"And(z, x, y": x & y, "Or(z, x, y": x | y, "Xor(z, x, y": x ^ y, "Not(z, x": ~x}
        results |= {"ShiftLefts(z, x, 3": x << 3, "ShiftRights(z, x, 3": x >> 3}
        results |= {"ShiftRights(z, x, 99": np.where(x < 0, -1, 0)}
    for call, result in results.items():
        yield on_registers(call, dtype, f"{call}, tail)", np.where(tail, result, 0), inputs)
    merging = f"<{CPP[dtype]}, MaskMergeMode::MERGING>"
    yield on_registers("merging", dtype, f"Add{merging}(z, x, y, tail)", np.where(tail, x + y, z), inputs)
    yield on_registers("move", dtype, "Move(z, x, tail)", np.where(tail, x, z), inputs)
    yield on_registers("arange", dtype, "Arange(z, 3)", np.arange(len(x)) + 3, inputs)


def functions(dtype):
    x, y, _ = inputs = operands(dtype, low=1.5)
    exact = x.astype(np.float64)
    for name, function in {"Exp": np.exp, "Ln": np.log, "Log2": np.log2, "Log10": np.log10, "Sqrt": np.sqrt}.items():
        yield on_registers(name, dtype, f"{name}(z, x, all)", function(exact), inputs, ulps=2)
    if dtype == F32:
        yield on_registers("ExpSub", dtype, "ExpSub(z, x, y, all)", np.exp(x - y), inputs, ulps=4)


def reductions(dtype):
    x, _, _ = inputs = operands(dtype)
    lanes, block = len(x), 32 // dtype.itemsize
    kept = np.where(np.arange(lanes) < TAIL, x, 0)
    results = {
        "ReduceSum(z, x, tail)": tree_sum(kept)[None],
        "Reduce<ReduceType::MAX>(z, x, tail)": with_index(x[:TAIL].max(), x[:TAIL].argmax()),
        "ReduceMin(z, x, all)": with_index(x.min(), x.argmin()),
        "ReduceDataBlock(z, x, tail)": tree_sum(kept.reshape(-1, block)),
        "ReduceMaxWithDataBlock(z, x, all)": x.reshape(-1, block).max(1),
        "PairReduceElem(z, x, tail)": kept[0::2] + kept[1::2],
    }
    for code, result in results.items():
        yield on_registers(code, dtype, code, padded(result, lanes), inputs)


def masks_and_shuffles(dtype):
    x, y, _ = inputs = operands(dtype)
    t, lane = CPP[dtype], np.arange(len(x))
    tail, less = lane < TAIL, f"Compare<{t}, CMPMODE::LT>(m, x, y, all);"
    selectors = {
        f"Compare<{t}, CMPMODE::GE>(m, x, y, tail)": (x >= y) & tail,
        f"CompareScalar<{t}, CMPMODE::GT>(m, x, 2, all)": x > 2,
        f"m = CreateMask<{t}, MaskPattern::VL8>()": lane < 8,
        f"m = CreateMask<{t}, MaskPattern::M3>()": lane % 3 == 0,
        f"m = CreateMask<{t}, MaskPattern::H>()": lane < len(x) // 2,
        f"m = UpdateMask<{t}>(n)": lane < 0,
        f"n = {len(x) + 5}; m = UpdateMask<{t}>(n); m = UpdateMask<{t}>(n)": lane < 5,
        f"{less} And(m, m, tail, all)": (x < y) & tail,
        f"{less} MaskOr(m, m, tail, all)": (x < y) | tail,
        f"{less} Xor(m, m, tail, all)": (x < y) ^ tail,
        f"{less} Not(m, m, tail)": (x >= y) & tail,
        f"{less} Select(m, m, all, tail)": (x < y) | ~tail,
        f"Interleave<{t}>(m, k, tail, all)": (lane % 2 == 1) | (lane // 2 < TAIL),
        "Pack(m, tail)": lane < (TAIL + 1) // 2,
        "Pack(k, tail); UnPack(m, k)": tail,
        f"{less} StoreAlign(fresh, m); LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); LoadAlign(k, fresh);"
        "Move(m, k)": x < y,
    }
    for code, chosen in selectors.items():
        yield on_registers(code, dtype, f"{code}; Select(z, x, y, m)", np.where(chosen, x, y), inputs)
    shuffles = {
        "Interleave(w, z, x, y)": np.stack([x, y], 1).ravel()[len(x) :],
        "DeInterleave(w, z, x, y)": np.concatenate([x, y])[1::2],
        f"{less} Squeeze(z, x, m)": padded(x[x < y], len(x)),
    }
    if dtype == I32:
        shuffles[f"{less} Unsqueeze(z, m)"] = np.cumsum(x < y) - (x < y)
        shuffles["Abs(y, y, all); Gather(z, x, (RegTensor<uint32_t>&)y)"] = x[abs(y) % 64]
        shuffles["RegTensor<int16_t> h; Pack(h, x); UnPack(z, h)"] = x
        shuffles["Muls(x, x, 1 << 24, all); Muls(y, y, 999, all); Mull(w, z, x, y, all)"] = (x.astype(I64) << 24) * (
            y * 999
        ) >> 32
        shuffles["Add(m, w, x, y, all); Duplicate(w, 0); AddC(k, z, w, w, m, all)"] = (
            x.view(U32).astype(I64) + y.view(U32) >> 32
        )
    for code, result in shuffles.items():
        yield on_registers(code, dtype, code, result, inputs)


def loads():
    x = np.arange(1, 1025, dtype=U16)
    zeros = np.zeros(64, U16)
    distributions = {
        "NORM": x[16:144],
        "BRC_B16": np.full(128, x[16]),
        "BRC_B32": np.tile(x[16:18], 64),
        "US_B16": x[16:80].repeat(2),
        "DS_B16": x[16:272:2],
        "UNPACK_B8": x[16:80].view(U8),
        "UNPACK_B16": np.stack([x[16:80], zeros], 1).ravel(),
        "UNPACK4_B8": x[16:48].view(U8).astype(U32).view(U16),
        "BLK": np.tile(x[16:32], 8),
        "E2B_B16": x[16:24].repeat(16),
    }
    results = {f"LoadAlign<uint16_t, LoadDist::DIST_{name}>(z, a + 16)": v for name, v in distributions.items()}
    post, blocks = "uint16_t, PostLiteral::POST_MODE_UPDATE", "uint16_t, DataCopyMode::DATA_BLOCK_COPY"
    results |= {
        "DataCopy<uint16_t, LoadDist::DIST_DINTLV_B16>(w, z, a)": x[1:256:2],
        f"LoadAlign<{post}>(z, a, 32); LoadAlign<{post}>(z, a, 32)": x[32:160],
        "LoadAlign(z, a, CreateAddrReg<uint16_t>(2, 64, 3, 16))": x[176:304],
        f"LoadAlign<{blocks}>(z, a, 2, tail)": padded(np.concatenate([x[:16], x[32:48]]), 128),
        "UnalignRegForLoad u; a += 3; LoadUnAlignPre(u, a); LoadUnAlign(z, u, a, 5); LoadUnAlign(z, u, a, 5)": x[8:136],
        "Load(z, a + 7)": x[7:135],
        "Muls(x, x, 3, all); Gather(z, a, x, tail)": padded(x[3 * x[:TAIL]], 128),
        "RegTensor<uint32_t> at; Arange((RegTensor<int32_t>&)at, 0); Muls(at, at, 64, all); GatherB(z, a, at, all)": x[
            :256
        ]
        .reshape(8, 32)[:, :16]
        .ravel(),
    }
    for code, result in results.items():
        yield on_registers(code, U16, code, result, (x, x, x))


def stores():
    x = np.arange(1, 257, dtype=U32) * 0x01030507
    lane = np.arange(256)
    post, blocks = "uint32_t, PostLiteral::POST_MODE_UPDATE", "uint32_t, DataCopyMode::DATA_BLOCK_COPY"
    unaligned = "UnalignReg u; out += 3; StoreUnAlign(out, x, u, 2); StoreUnAlign(out, y, u, 9);"
    joined = np.concatenate([x[:3], x[:2], x[64:73]])
    results = {
        "StoreAlign(out, x, tail)": x[:TAIL],
        "DataCopy<uint32_t, StoreDist::DIST_FIRST_ELEMENT_B32>(out + 1, y, tail)": only(x[63:65], [0, 1]),
        "StoreAlign<uint32_t, StoreDist::DIST_PACK_B32>(out, x, tail)": x[:TAIL].astype(U16),
        "StoreAlign<uint32_t, StoreDist::DIST_PACK4_B32>(out, x, tail)": x[:TAIL].astype(U8),
        "StoreAlign<uint32_t, StoreDist::DIST_INTLV_B32>(out, x, y, tail)": x[:128].reshape(2, 64).T.ravel(),
        f"StoreAlign<{post}>(out, x, 64, all); StoreAlign<{post}>(out, y, 64, tail)": x[: 64 + TAIL],
        f"StoreAlign<{blocks}>(out, x, 2, all)": only(x[:64].reshape(8, 8).repeat(2, 0).ravel(), lane[:128] % 16 < 8),
        f"{unaligned} StoreUnAlignPost(out, u, 0)": only(joined, lane[:14] >= 3),
        f"{unaligned} /* never flushed */": only(joined[:8], lane[:8] >= 3),
        "Store(out + 1, x, 9)": only(np.roll(x, 1)[:10], lane[:10] > 0),
        "Arange((RegTensor<int32_t>&)y, 0); Muls(y, y, 2, all); Scatter(out, x, y, tail)": only(
            x[:TAIL].repeat(2), lane[:54] % 2 == 0
        ),
        "UnalignReg u; ClearSpr<SpecialPurposeReg::AR>(); for (auto* r : {&x, &y}) {"
        "Squeeze<uint32_t, GatherMaskMode::STORE_REG>(*r, *r, tail); StoreUnAlign(out, *r, u); }"
        "StoreUnAlignPost(out, u)": np.concatenate([x[:TAIL], x[64 : 64 + TAIL]]),
    }
    setup = f"RegTensor<uint32_t> x, y; uint32_t n = {TAIL}; MaskReg tail = UpdateMask<float>(n);"
    setup += "MaskReg all = CreateMask<float>();"
    for code, result in results.items():
        yield Case(
            code, f"{setup} LoadAlign(x, a); LoadAlign(y, a + 64); {code};", (x,), result, types={"out": "uint32_t"}
        )


def cast(source, expected, layout="ZERO", saturation="NO_SAT", mode="RINT", types=None, by_default=False):
    types = {"a": CPP[source.dtype], "out": CPP[expected.dtype], **(types or {})}
    trait = f"RegLayout::{layout}, SatMode::{saturation}, MaskMergeMode::ZEROING, RoundMode::CAST_{mode}"
    code = (
        f"{'' if by_default else 'SetCtrlSpr<60, 60>(0);'} static constexpr CastTrait trait{{{trait}}};"
        f"RegTensor<{types['a']}> x; RegTensor<{types['out']}> z;"
        f"MaskReg all = CreateMask<uint8_t>(); LoadAlign(x, a); Cast<{types['out']}, {types['a']}, trait>(z, x, all);"
        "StoreAlign(out, z, all);"
    )
    return Case(
        f"Cast-{types['a']}-{types['out']}-{layout}-{saturation}-{mode}-{by_default}",
        code,
        (source,),
        expected,
        types=types,
    )


def spaced(values, slot, slots):
    result = np.zeros((len(values), slots), values.dtype)
    result[:, slot] = values
    return result.ravel()


def casts():
    single, half = noise(F32, 64, 4, -300, 300), noise(F16, 128, 5, -300, 300)
    whole = np.rint(half[1::2]).astype(I32)
    yield cast(half, half[0::2].astype(F32))
    yield cast(half, half[1::2].astype(F32), "ONE")
    yield cast(single, spaced(single.astype(F16), 1, 2), "ONE")
    yield cast(half, whole, "ONE")
    yield cast(whole, spaced(whole.astype(U8), 3, 4), "THREE")
    yield cast(whole, spaced(whole.clip(0, 255).astype(U8), 0, 4), saturation="SAT")
    yield cast(whole, spaced(whole.clip(0, 255).astype(U8), 0, 4), by_default=True)
    yield cast(half, spaced(np.trunc(half).astype(I32).astype(U8), 0, 2), mode="TRUNC")
    yield cast(single * 999, spaced((single * 999).clip(-65504, 65504).astype(F16), 0, 2), saturation="SAT")
    nibbles = np.rint(half).clip(-8, 7).astype(I32) & 15
    packed = (nibbles[0::2] | nibbles[1::2] << 4).astype(U8)
    yield cast(half, spaced(packed, 2, 4), "TWO", "SAT", types={"out": "int4x2_t"})
    yield cast(spaced(packed, 1, 4), np.rint(half).clip(-8, 7), "ONE", types={"a": "int4x2_t"})


def others():
    # g++ 12 crashes on this unless the build respells it.
    in_template = (
        "[&](auto) { static constexpr CastTrait fixed{RegLayout::UNKNOWN}; RegTensor<int32_t> x; RegTensor<float> z;"
        "MaskReg all = CreateMask<float>(); LoadAlign(x, a); Cast<float, int32_t, fixed>(z, x, all);"
        "StoreAlign(out, z, all); }(0);"
    )
    yield Case("trait-in-template", in_template, (np.arange(64, dtype=I32),), np.arange(64, dtype=F32))
    x = noise(I64, 64, 6, -(2**40), 2**40)
    pair = (
        "RegTensor<int64_t, RegTraitNumTwo> x; MaskReg all = CreateMask<int64_t, MaskPattern::ALL, RegTraitNumTwo>();"
    )
    yield Case("pair", f"{pair} LoadAlign(x, a); Muls(x, x, 5, all); StoreAlign(out, x, all);", (x,), x * 5)
    high = f"{pair} LoadAlign(x, a); StoreAlign(out, (RegTensor<int32_t>&)x.reg[1], all);"
    yield Case("pair-halves", high, (x,), (x >> 32).astype(I32))
    octets = noise(U8, 256, 7, 0, 256)
    histogram = (
        "RegTensor<uint8_t> x; RegTensor<uint16_t> z; MaskReg all = CreateMask<uint8_t>(); LoadAlign(x, a);"
        "Duplicate(z, 1); Histograms<uint8_t, uint16_t, HistogramsBinType::BIN1, HistogramsType::ACCUMULATE>"
        "(z, x, all); StoreAlign(out, z, all);"
    )
    yield Case("histogram", histogram, (octets,), (np.bincount(octets, minlength=256).cumsum()[128:] + 1).astype(U16))


def faults():
    x, _, _ = inputs = operands(F32)
    for code, kind in {
        "Add(z, x, w, tail)": "uninitialized",
        "LoadAlign(w, fresh); ReduceSum(z, w, tail)": "uninitialized",
        "LoadAlign(z, a + 1)": "misaligned",
        "StoreAlign(c + 504, z, all)": "out-of-bounds",
    }.items():
        yield on_registers(code, F32, code, x, inputs, faults=(kind,))
    yield on_registers("unused-garbage", F32, "LoadAlign(w, fresh); Select(z, x, w, all)", x, inputs)
    yield on_registers("over-read", F32, "LoadAlign(w, c + 480); Add(z, x, w, tail)", padded(x[:TAIL], 64), inputs)


CASES = [
    *(case for dtype in (F32, F16, I32, I64) for case in arithmetic(dtype)),
    *(case for dtype in (F32, F16) for case in (*functions(dtype), *reductions(dtype))),
    *(case for dtype in (F16, I32) for case in masks_and_shuffles(dtype)),
    *loads(),
    *stores(),
    *casts(),
    *others(),
    *faults(),
]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_cases(CASES, ASCEND950, tmp_path_factory.mktemp("registers"), in_registers=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_numpy(case, outcomes):
    case.check(outcomes[case.name])
