"""The lanes past a short tile may be computed on, as long as nothing comes to use them."""

import pytest
from support.streams import SCALE, after, edited, program

import kernlint

MULS = "Muls(y, x, 4.0f, count);"
VIEWS = (
    "auto s = scratch_.Get<float>(); auto t = s[TILE]; auto bits = mask_.Get<uint8_t>();"
    "auto words = mask_.Get<uint16_t>(); const uint32_t whole = (count + 63) / 64 * 64;"
)
SCRATCH = (
    after("TPipe pipe_;", "TBuf<TPosition::VECCALC> scratch_, mask_; TQue<TPosition::VECCALC, 1> pool_;"),
    after("(inQueue_, 1, TILE * sizeof(float));", "pipe_.InitBuffer(pool_, 2, 8448);"),
    after("TILE = 2048;", "constexpr int SPAN = 1; namespace wide { constexpr int STEP = 1, SPAN = 64; }"),
    after("(outQueue_, 1, TILE * sizeof(float));", "pipe_.InitBuffer(scratch_, 16384); pipe_.InitBuffer(mask_, 512);"),
)
LAST_TILE = "if (length_ % 2) { CopyIn(length_, 1); Compute(1); CopyOut(length_, 1); }"
COMPARE = "Compares(bits, x, 0.0f, CMPMODE::GT, whole);"
SELECT = "Select(y, bits, x, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, whole);"
RING = f"Abs(s, x, TILE); {MULS}"
VIEW = "auto s = scratch_.Get<float>();"
PEAK = "ReduceMax(s, s, s, TILE);"
REPEATS = "WholeReduceMax(s, x, 64, {}, 1, 1, 8); " + MULS
POOL = "auto p = pool_.AllocTensor<float>(); auto q = pool_.AllocTensor<float>();"

HARMLESS = {
    "a last tile after the loop": ("Abs(s, x, TILE); Muls(y, s, 4.0f, TILE);", LAST_TILE),
    "two regions of one buffer": ("Abs(s, x, whole); Exp(t, s, whole); Add(y, s, t, whole);", ""),
    "the tile itself is updated": ("Abs(x, x, whole); Muls(y, x, 4.0f, whole);", ""),
    "one count in two types": ("Abs(s, x, int32_t(whole)); Exp(s, s, whole); Abs(y, s, int64_t(whole));", ""),
    "a mask that is turned round": (f"{COMPARE} Not(words, words, whole / 16); {SELECT}", ""),
    "a call on whole tensors": ("Tanh(s, x); Muls(y, s, 4.0f, count);", ""),
    "repeats that follow the tile": (REPEATS.format("count / 64"), ""),
    "repeats over a tile that is written over": ("Duplicate(x, 0.0f, TILE);" + REPEATS.format(32), ""),
    "a scratch buffer that is cleared": (RING, f"{VIEW} Duplicate(s, 0.0f, TILE); {PEAK}"),
    "a constant named in a closed block": (f"{{ using wide::SPAN; }} ReduceMax(s, x, t, SPAN); {MULS}", ""),
}
HARMFUL = {
    "a sum put beside them": (RING, f"{VIEW} ReduceSum(s[TILE], s[TILE], s[TILE], 8); {PEAK}"),
    "a part cleared in a loop": (RING, f"{VIEW} for (int j = 0; j < 2; j++) Duplicate(s[8 * j], 0.0f, 8); {PEAK}"),
    "repeats after a short write": (RING, f"{VIEW} Duplicate(s, 0.0f, 8); WholeReduceMax(s, s, 64, 32, 1, 1, 8);"),
    "a result that is stored again": (
        "Abs(y, x, TILE);",
        "auto y = outQueue_.AllocTensor<float>(); Duplicate(y, 0.0f, 8); outQueue_.EnQue(y); CopyOut(0, TILE);",
    ),
    "a fold in place": (f"for (int j = 64; j < TILE; j += 64) Max(x, x, x[j], 64); {MULS}", ""),
    "repeats over the whole tile": (REPEATS.format(32), ""),
    "a maximum of whole tensors": ("Tanh(s, x); ReduceMax(y, s, t, TILE);", ""),
    "a sum put beside the tile": ("ReduceSum(x[TILE - 8], s, t, 8); ReduceMax(y, x, t, TILE);", ""),
    "a sort, which counts repeats": (f"Sort32(s, x, mask_.Get<uint32_t>(), 1); {MULS}", ""),
    "a gather from the tile": ("Gather(y, x, mask_.Get<uint32_t>(), 0u, count);", ""),
    "a gather from another region": ("Abs(t, x, TILE); Gather(y, s, mask_.Get<uint32_t>(), 0u, count);", ""),
    "a queue's other tensor is cleared": (
        f"{POOL} Abs(p, x, TILE); Duplicate(q, 1.0f, TILE + 8); Mul(y, p[8], q, count);"
        "pool_.FreeTensor(p); pool_.FreeTensor(q);",
        "",
    ),
    "a constant from a list of names": ("using wide::STEP, wide::SPAN; ReduceMax(y, x, t, SPAN);", ""),
    "a vector function over the whole tile": (
        "auto from = (__ubuf__ float*)x.GetPhyAddr(); auto to = (__ubuf__ float*)s.GetPhyAddr();"
        "__VEC_SCOPE__ { Reg::RegTensor<float> r; auto all = Reg::CreateMask<float, Reg::MaskPattern::ALL>();"
        "for (uint16_t j = 0; j < 32; j++) { Reg::LoadAlign(r, from + 64 * j); Reg::StoreAlign(to + 64 * j, r, all); }"
        "} ReduceMax(y, s, t, TILE);",
        "",
    ),
    "a sum that the last tile reads": ("Add(s, s, x, TILE); Muls(y, s, 4.0f, count);", LAST_TILE),
    "a maximum after the loop": (
        f"Abs(s, x, TILE); {MULS}",
        "auto s = scratch_.Get<float>(); ReduceMax(s, s, s, TILE);",
    ),
    "regions that overlap": ("Abs(s, x, whole); Muls(y, s[8], 4.0f, count);", ""),
    "a region that the next pass reads": ("Muls(y, t, 4.0f, count); Abs(t, x, TILE);", ""),
    "halves that are read as floats": (
        "Cast(scratch_.Get<half>(), x, RoundMode::CAST_NONE, TILE); Muls(y, s, 4.0f, count);",
        "",
    ),
    "a mask that is read as numbers": (
        f"{COMPARE} Cast(y.ReinterpretCast<half>(), bits, RoundMode::CAST_NONE, count);",
        "",
    ),
    "an inner loop that comes back": (
        "Duplicate(s, 0.0f, TILE); for (int j = 0; j < 2; j++) { ReduceMax(y, s, t, TILE); Abs(s, x, TILE); }",
        "",
    ),
    "a gather": ("Abs(s, x, TILE); Gather(y, s, mask_.Get<uint32_t>(), 0u, count);", ""),
    "one of two buffers": (
        "Abs(s, x, TILE); auto u = count % 2 ? s : mask_.Get<float>(); ReduceMax(y, u, y, TILE);",
        "",
    ),
}


def is_doubled(folder, work, ending):
    end = "            CopyOut(offset, count);\n        }"
    text = edited(SCALE, *SCRATCH, (MULS, VIEWS + work), after(end, ending))
    result = kernlint.fix(program(folder, text), select=["single-buffered-queue"], verify=False, unsafe=True)
    assert result.contents or "left in `inQueue_` earlier" in result.fixes[0].refusal
    return any(b"(inQueue_, 2," in each for each in result.contents.values())


@pytest.mark.parametrize("case", [*HARMLESS, *HARMFUL])
def test_only_lanes_that_nothing_uses_may_be_stale(tmp_path, case):
    assert is_doubled(tmp_path, *(HARMLESS | HARMFUL)[case]) == (case in HARMLESS)
