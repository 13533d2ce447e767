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
    after("TPipe pipe_;", "TBuf<TPosition::VECCALC> scratch_, mask_;"),
    after("(outQueue_, 1, TILE * sizeof(float));", "pipe_.InitBuffer(scratch_, 16384); pipe_.InitBuffer(mask_, 512);"),
)
LAST_TILE = "if (length_ % 2) { CopyIn(length_, 1); Compute(1); CopyOut(length_, 1); }"
COMPARE = "Compares(bits, x, 0.0f, CMPMODE::GT, whole);"
SELECT = "Select(y, bits, x, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, whole);"

HARMLESS = {
    "a last tile after the loop": ("Abs(s, x, TILE); Muls(y, s, 4.0f, TILE);", LAST_TILE),
    "two regions of one buffer": ("Abs(s, x, whole); Exp(t, s, whole); Add(y, s, t, whole);", ""),
    "the tile itself is updated": ("Abs(x, x, whole); Muls(y, x, 4.0f, whole);", ""),
    "one count in two types": ("Abs(s, x, int32_t(whole)); Exp(s, s, whole); Abs(y, s, int64_t(whole));", ""),
    "a mask that is turned round": (f"{COMPARE} Not(words, words, whole / 16); {SELECT}", ""),
}
HARMFUL = {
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
