"""The fix of `scalar-element-loop`: what it writes, what it refuses, and that a whole operator gains."""

import shutil
from contextlib import nullcontext

import pytest
from support.ascend import unit_of
from support.command import FIXTURES
from support.generated.host import HEADER

import kernlint
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND910B
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal, fixer_for

RULE = "scalar-element-loop"
KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
template <typename T>
class Op {
public:
    __aicore__ inline void Run(GM_ADDR a, GM_ADDR b, uint32_t n, uint32_t shift, float k)
    {
        xGm.SetGlobalBuffer((__gm__ T*)a);
        yGm.SetGlobalBuffer((__gm__ T*)b);
        pipe.InitBuffer(in, 1, %(room)s);
        pipe.InitBuffer(out, 1, 4096);
        LocalTensor<T> x = in.AllocTensor<T>();
        DataCopy(x, xGm, 1024);
        in.EnQue(x);
        x = in.DeQue<T>();
        LocalTensor<T> y = out.AllocTensor<T>();
        %(before)s
        for (uint32_t i = %(start)s; i < n; i++) {
            %(body)s
        }
        %(after)s
        in.FreeTensor(x);
        out.EnQue(y);
        y = out.DeQue<T>();
        DataCopy(yGm, y, 1024);
        out.FreeTensor(y);
    }
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<T> xGm, yGm;
};
__global__ __aicore__ void entry(GM_ADDR a, GM_ADDR b, uint32_t n, uint32_t shift, float k)
{
    %(runs)s
}
"""


def fixed(unit):
    (finding,) = all_rules()[RULE].check(unit)
    (candidate,) = fixer_for(RULE, Language.ASCEND)(finding, unit)
    return apply_edits(candidate.edits)[unit.source.path].decode()


def rewritten(folder, body, types=("float",), auto_sync=None, **parts):
    """The new text, without its line breaks."""
    runs = " else ".join(
        f"if (TILING_KEY_IS({key})) {{ Op<{each}> op; op.Run(a, b, n, shift, k); }}" for key, each in enumerate(types)
    )
    text = KERNEL % {"body": body, "runs": runs, "before": "", "after": "", "room": 4096, "start": 0, **parts}
    unit = unit_of(folder, text, options=Options(target=ASCEND910B, auto_sync=auto_sync))
    new = fixed(unit)
    assert not list(all_rules()[RULE].check(unit_of(folder, new, name="new.cpp", options=unit.options)))
    return " ".join(new.split())


@pytest.mark.parametrize(
    ("body", "parts", "written", "absent"),
    [
        (
            "y(i) = 2.0f - x(i) * k;",
            {},
            "if (n > 0) { Muls(y, x, k, n); Muls(y, y, -1.0f, n); Adds(y, y, 2.0f, n); }",
            "TBuf",
        ),
        (
            "float v = x(i) * k; s += y(i); t += v; y(i) = v;",
            {"before": "float s = 0, t = 0;"},
            "ReduceSum(tmp, y[i], tmp, chunkCount); s += tmp.GetValue(0);",
            "Muls(y",
        ),
        (
            "y(i) = x(i) > k ? k : x(i);",
            {"room": "n * 4"},
            "takenBytes = n * 4 + 4096; hasScratch = takenBytes + 1056 <= 188416 - 1 * 32; if (hasScratch) { pipe.Init",
            "PIPE_ALL",
        ),
        ("y(i) = 7;", {"types": ("int8_t",)}, "Cast(y[i], tmp, RoundMode::CAST_RINT,", "Duplicate(y"),
        ("y(i) = x(i) > 6.0f ? 6.0f : x(i);", {}, "Mins(y, x, 6.0f, n);", "Select"),
        ("y(i) = x(i) < 6.0f ? x(i) : 6.0f;", {}, "Select(y[i], mask, x[i], 6.0f,", "Mins"),
        ("y(i) = x(i) < 0.0f ? 0.0f : x(i);", {}, "CompareScalar(mask, x[i], 0.0f, CMPMODE::LT,", "Maxs"),
        ("y(i) = x(i) < 0 ? x(i) * k : x(i);", {}, "LeakyRelu(y, x, k, n);", "Select"),
        ("y(i) = x(i) > 0 ? x(i) : x(i) * k;", {}, "Select(", "LeakyRelu"),
        (
            "y(i) = shift ? x(i) + k : x(i) / 4;",
            {},
            "if (shift) { Adds(y, x, k, n); } else { Muls(y, x, 0.25f, n); }",
            "TBuf",
        ),
        ("y(i) = (x(i) + k) * (x(i) - k);", {}, "Adds(x, x, -k, n); Mul(y, y, x, n);", "TBuf"),
        ("y(i) = (x(i) + k) * (x(i) - k);", {"after": "Add(y, y, x, n);"}, "Adds(tmp, x[i], -k,", "Adds(x"),
        ("y(i) = x(i) == k ? 1.0f : 2.0f;", {"room": 4128}, "Adds(tmp.template ReinterpretCast<int32_t>()", "mask, x"),
        (
            "y(i) = x(shift + i) * k;",
            {},
            "if (n > 0 && shift * sizeof(float) % 32 == 0) { Muls(y, x[shift], k, n); } else { for",
            "TBuf",
        ),
        (
            "y(i) = x(i) * k;",
            {"start": 1},
            "i < 32 && i < n; i++) { y(i) = x(i) * k; } if (n > 32) { Muls(y[32], x[32], k, n - 32);",
            "TBuf",
        ),
        (
            "y(i) = (T)((float)x(i) * 0.5f);",
            {"types": ("float", "half")},
            "Muls(y, x, static_cast<T>(0.5f), n);",
            "constexpr",
        ),
        (
            "y(i) = (T)((float)x(i) * 0.1f);",
            {"types": ("half",)},
            "Cast(y[i], tmp, RoundMode::CAST_RINT,",
            "static_cast<half>",
        ),
        (
            "y(i) = x(i) + x(i);",
            {"types": ("float", "int8_t")},
            "if constexpr (IsSameType<T, float>::value) { if (n > 0) { Add(y, x, x, n); } } else { for",
            "TBuf",
        ),
        ("y(i) = x(i) * k + k;", {"auto_sync": False}, "Muls(y, x, k, n); PipeBarrier<PIPE_V>(); Adds(", "PIPE_ALL"),
        ("y(i) += k;", {"before": "DataCopy(y, yGm, 1024);"}, "MTE2_V>(eventMte2ToV); Adds(y, y, k, n); }", "PIPE_ALL"),
        ("s += x(i);", {"auto_sync": False, "before": "float s = 0;"}, "V_S>(eventVToS); s += ", "PIPE_ALL"),
        (
            "y(i) = x(i + 1) - x(i);",
            {},
            "Gather(y[i], x, offsets.template ReinterpretCast<uint32_t>(), (i + 1) *",
            "else",
        ),
        ("y(i) = x(n - 1 - i);", {}, "Adds(offsets, offsets, static_cast<int32_t>(((n - 1) - i) * sizeof", "else"),
        ("y(i) = xGm(2 * i);", {}, "{1, static_cast<uint32_t>(((chunkCount - 1) * 2 + 1) * sizeof(float))", "else"),
        ("yGm(i * shift) = x(i);", {}, "if (shift > 0 && shift <= (1 << 30)) {", "Gather"),
        (
            "y(i) = xGm(at); at += 40;",
            {"before": "int64_t at = 0;"},
            "at += static_cast<int64_t>(chunkCount) * 40;",
            "else",
        ),
        (
            "y(i) = x(i) * 3 + 1;",
            {"types": ("int16_t",)},
            "Muls(y, x, static_cast<int16_t>(3), n); Adds(y, y,",
            "Cast(",
        ),
        ("y(i) = x(i) > 0 ? x(i) : 0;", {"types": ("int8_t",)}, "Select(tmp, mask, tmp, static_cast<half>(", "else"),
        ("y(i) = x(i) > k ? -INFINITY : x(i);", {}, "Duplicate(y[i], -INFINITY,", "else"),
        (
            "y(i) = yGm(i) * k;",
            {"before": "yGm.SetValue(0, k);"},
            "DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(yGm);",
            "TBuf",
        ),
    ],
)
def test_what_is_written(tmp_path, body, parts, written, absent):
    text = rewritten(tmp_path, body, **parts)
    assert written in text
    assert absent not in text


@pytest.mark.parametrize(
    ("body", "parts", "reason"),
    [
        ("y(i) = y(shift + i) * k;", {}, "nothing proves that no pass touches"),
        ("y(i) = y(i) * y(40);", {}, "nothing proves that no pass touches"),
        (
            "last = x(i); y(i) = last * k;",
            {"before": "float last = 0;", "after": "y(0) = last;"},
            "`last` may be used after",
        ),
        ("y(i) = x(i) > k ? k : x(i);", {"room": 184000}, "nothing proves that the kernel leaves them"),
        ("y(i) = y(2 * i + 64);", {}, "nothing proves that no pass touches"),
        ("uint16_t at = shift + i; yGm(at) = x(i);", {}, "cut to under 32 bits"),
        ("y(i) = xGm(at); at += 3; at += shift;", {"before": "uint32_t at = 0;"}, "`at` cannot be written"),
        ("y(i) = (x(i) + 1) >> 1;", {"types": ("int16_t",)}, "`Cast` saturates"),
        ("y(i) = (int32_t)x(i);", {}, "`Cast` saturates"),
        ("y(i) = x(i) * 0.1;", {}, "computed in `double`"),
        ("if (x(i) > k) yGm(i) = k;", {}, "a copy would store all"),
        ("yGm(i) = x(i) * k;", {"before": "SetAtomicAdd<float>();"}, "may leave stores atomic"),
        ("y(i) = x(i) * k;", {"before": "SetVectorMask<float>(8);"}, "sets the vector mask itself"),
        ("sum += x(i);", {"types": ("int32_t",), "before": "T sum = 0;"}, "ascend910b has no `ReduceSum` of `int32_t`"),
        ("sum += x(i);", {"types": ("half",), "before": "T sum = 0;"}, "is a sum in `half`"),
        ("y(i) = p[i] * k;", {"before": "auto p = (__gm__ float*)a;"}, "raw pointer"),
        ('y(i) = x(i) * k; printf("%d", i);', {}, "calls `printf` for each element"),
    ],
)
def test_refusals(tmp_path, body, parts, reason):
    with pytest.raises(Refusal, match=reason):
        rewritten(tmp_path, body, **parts)


PLACED = """#if __NPU_ARCH__ == 3510
constexpr uint32_t TILE = 2048;
#else
constexpr uint32_t TILE = %d;
#endif
__global__ __aicore__ void entry(uint32_t n)
{
    LocalTensor<half> x(TPosition::VECCALC, 0, 1024), y(TPosition::VECCALC, 2 * TILE, 1024);
    for (uint32_t i = 0; i < n; i++) y.SetValue(i, (half)((float)x.GetValue(i) + 1.0f));
}
"""


@pytest.mark.parametrize(("tile", "reason"), [(1024, ""), (1001, "32-byte boundary"), (256, "no pass touches")])
def test_tensors_at_addresses_that_depend_on_the_chip(tmp_path, tile, reason):
    unit = unit_of(tmp_path, PLACED % tile)
    (finding,) = all_rules()[RULE].check(unit)
    with pytest.raises(Refusal, match=reason) if reason else nullcontext():
        (candidate,) = fixer_for(RULE, Language.ASCEND)(finding, unit)
        assert b"Adds(y, x, static_cast<half>(1.0f), n);" in apply_edits(candidate.edits)[unit.source.path]


def test_an_operator_gains_and_is_then_left_alone(tmp_path):
    folder = shutil.copytree(FIXTURES / "cases/operators/leak", tmp_path / "leak")
    result = kernlint.fix(folder, select=[RULE], isolated=True)
    (fix,) = result.fixes
    assert fix.status == "verified", fix
    assert fix.evidence.cycles_before > 8 * fix.evidence.cycles_after
    assert not result.remaining


def filling_ub(folder, tile):
    """The finding's fix in an operator whose host sizes its tiles from `ubSize`."""
    folder = shutil.copytree(FIXTURES / "cases/operators/leak", folder / "leak")
    host, asked = folder / "op_host/leak.cpp", "chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubSize);"
    sized = f"uint64_t ubSize = 0;\n    {asked}\n    tiling.set_tile({tile});"
    host.write_text(host.read_text().replace("tiling.set_tile(4096);", sized))
    path = folder / "op_kernel/leak.cpp"
    unit = unit_of(path.parent, path.read_text(), name=path.name)
    (finding,) = all_rules()[RULE].check(unit)
    (candidate,) = fixer_for(RULE, Language.ASCEND)(finding, unit)
    return b"".join(apply_edits(candidate.edits).values()).decode()


def test_a_host_that_fills_ub_leaves_room_for_the_scratch(tmp_path):
    text = filling_ub(tmp_path, "ubSize / 1024 * 64")
    assert "set_tile((ubSize - 13 * 1024) / 1024 * 64);" in text
    assert "GetValue" not in text


def test_no_guard_is_offered_that_a_full_tile_fails(tmp_path):
    with pytest.raises(Refusal, match="nothing proves that the kernel leaves them"):
        filling_ub(tmp_path, "std::min<uint64_t>(total, 12032)")


def findings_in(folder, **parts):
    parts = {
        "before": "",
        "after": "",
        "room": 4096,
        "start": 0,
        "runs": "Op<float> op; op.Run(a, b, n, shift, k);",
        **parts,
    }
    return list(all_rules()[RULE].check(unit_of(folder, KERNEL % parts, options=Options(target=ASCEND910B))))


SPARE = "TBuf<> spare; pipe.InitBuffer(spare, 4096); LocalTensor<T> w = spare.Get<T>();"


@pytest.mark.parametrize(
    ("after", "is_dropped"),
    [
        ("Exp(w, w, n); Abs(y, w, n);", True),
        ("if (shift < n) { y(0) = w.GetValue(shift); }", True),
        ("Abs(y, w, n + 8);", False),
        ("Exp(w, w, n); Add(y, w, x, n);", False),
        ("Abs(y, spare.Get<T>(), n);", False),
        ("Abs(y, w, n); k = w.GetSize();", False),
        ("PipeBarrier<PIPE_ALL>(); DataCopy(yGm, w, n);", False),
        ("\n#define ROOM w.GetSize()\nAbs(y, w, n); k = ROOM;", False),
    ],
)
def test_a_copy_is_dropped_if_its_source_can_stand_in(tmp_path, after, is_dropped):
    assert ("w = x;" in rewritten(tmp_path, "w(i) = x(i);", before=SPARE, after=after)) == is_dropped


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TQue<TPosition::VECIN, 1> in", "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> in"),
        (SPARE, f"{SPARE} LocalTensor<T>& same = w;"),
    ],
    ids=["the queue does not wait for vector calls", "a reference"],
)
def test_a_copy_stays_if_more_than_its_readers_would_notice(tmp_path, old, new):
    parts = {"body": "w(i) = x(i);", "before": SPARE, "after": "Abs(y, w, n);", "room": 4096, "start": 0}
    text = KERNEL % {**parts, "runs": "Op<float> op; op.Run(a, b, n, shift, k);"}
    assert "Adds(w" in fixed(unit_of(tmp_path, text.replace(old, new), options=Options(target=ASCEND910B)))


@pytest.mark.parametrize(("other", "is_aligned"), [("w", True), ("w[8]", True), ("w[4]", False)])
def test_tensors_that_a_loop_swaps_are_aligned_if_both_are(tmp_path, other, is_aligned):
    before = f"{SPARE} auto p = x; auto q = {other}; for (uint32_t j = 0; j < shift; j++) {{"
    with nullcontext() if is_aligned else pytest.raises(Refusal, match="32-byte boundary"):
        text = rewritten(tmp_path, "k += p(i);", before=before, after="auto t = p; p = q; q = t; } y(0) = k;")
        assert "ReduceSum(tmp, p[i]" in text


UNROLLED = """__global__ __aicore__ void entry(GM_ADDR a, uint32_t n)
{
    GlobalTensor<float> x;
    x.SetGlobalBuffer((__gm__ float*)a);
    float sum = 0, last = 0;
    uint32_t i = 0;
    // Two at a time.
    for (; i + 1 < n; i += 2) {
        const float first = x.GetValue(i), second = x.GetValue(i + 1);
        sum += first * 2.0f + second * 2.0f;
    }
    for (; i < n; i++) {
        sum += x.GetValue(i) * 2.0f;
    }
    x.SetValue(n, sum + last);
}
"""


def test_an_unrolled_sum_is_rewritten_with_its_rest(tmp_path):
    unit = unit_of(tmp_path, UNROLLED)
    (finding,) = all_rules()[RULE].check(unit)
    (candidate,) = fixer_for(RULE, Language.ASCEND)(finding, unit)
    text = apply_edits(candidate.edits)[unit.source.path].decode()
    assert finding.span.line == 8
    assert text.count("for (") == text.count("uint32_t i = 0;") == text.count("ReduceSum(") == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("second * 2.0f", "second * 3.0f"),
        ("GetValue(i + 1)", "GetValue(i + 2)"),
        ("i += 2", "i += 3"),
        ("second * 2.0f;", "second * 2.0f; last = first;"),
        ("GetValue(i) * 2.0f;", "GetValue(i) * 2.0f; x.SetValue(i, 0.0f);"),
        ("    for (; i < n", "    sum *= 2;\n    for (; i < n"),
        ("i + 1 < n", "i < n"),
        ("i + 1 < n", "i < n - 1"),
        ("for (; i + 1 < n", "for (uint32_t m = n; i + 1 < m"),
        ("    x.SetValue(n, sum + last);", "#define PUT() x.SetValue(i, sum)\n    PUT();"),
    ],
)
def test_an_unrolled_sum_that_differs_from_its_rest_is_left_alone(tmp_path, old, new):
    unit = unit_of(tmp_path, UNROLLED.replace(old, new))
    for finding in all_rules()[RULE].check(unit):
        with pytest.raises(Refusal, match=r"takes only elements|stands between|declares a|used after"):
            fixer_for(RULE, Language.ASCEND)(finding, unit)


IN_PARTS = """__global__ __aicore__ void entry(GM_ADDR a, uint32_t n)
{
    GlobalTensor<float> x;
    x.SetGlobalBuffer((__gm__ float*)a);
    uint64_t at = 3;
    float even = 0.0f, odd = 0.0f;
    uint32_t i = 0;
    const uint32_t pairs = n / 2 * 2;
    for (; i < pairs; i += 2) {
        even += x.GetValue(at);
        odd += x.GetValue(at + 50);
        at += 100;
    }
    float sum = even + odd;
    for (; i < n; i++) {
        sum += x.GetValue(at);
        at += 50;
    }
    x.SetValue(0, sum);
}
"""


def test_a_column_that_is_summed_in_parts_loses_them(tmp_path):
    text = fixed(unit_of(tmp_path, IN_PARTS))
    assert "float sum = 0.0f;" in text
    assert not any(name in text for name in ("even", "odd", "pairs"))
    assert "float sum = odd;" in fixed(unit_of(tmp_path, IN_PARTS.replace("odd = 0.0f", "odd = 1.0f")))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("even + odd", "even - odd"),
        ("even + odd", "even"),
        ("at += 100", "at += 50"),
        ("(0, sum)", "(0, sum + odd)"),
        ("uint32_t i = 0;", "float& same = odd; uint32_t i = 0;"),
    ],
)
def test_parts_that_are_more_than_a_sum_stay(tmp_path, old, new):
    unit = unit_of(tmp_path, IN_PARTS.replace(old, new))
    for finding in all_rules()[RULE].check(unit):
        with pytest.raises(Refusal, match="used after"):
            fixer_for(RULE, Language.ASCEND)(finding, unit)


def test_unrolled_stores_are_rewritten_with_their_rest(tmp_path):
    text = UNROLLED.replace("sum += first * 2.0f + second * 2.0f;", "x(i) = first * 2.0f; x(i + 1) = second * 2.0f;")
    text = text.replace("sum += x.GetValue(i) * 2.0f;", "x(i) = x(i) * 2.0f;")
    assert "second" not in fixed(unit_of(tmp_path, text))
    assert not list(all_rules()[RULE].check(unit_of(tmp_path, text.replace("= second", "= first"))))


@pytest.mark.parametrize(
    ("body", "after", "is_pedantic"),
    [
        ("y(i) = x(i) * k;", "", False),
        ("y(i) = k;", "", False),
        ("y(i) = (float)i * k;", "", True),
        ("y(i) = k;", "for (uint32_t j = 0; j < shift; j++) { y(0) = x(1); y(1) = y(0); }", True),
    ],
    ids=["data", "fill", "table", "dwarfed"],
)
def test_a_loop_that_takes_little_of_the_time_is_pedantic(tmp_path, body, after, is_pedantic):
    assert [each.is_pedantic for each in findings_in(tmp_path, body=body, after=after)] == [is_pedantic]


ASSIGNED = """// kernlint: target=ascend950
#include "kernel_operator.h"
#include "host.h"
using namespace AscendC;
__global__ __aicore__ __vector__ void Kernel(GM_ADDR in, GM_ADDR out)
{
    if (GetBlockIdx() > 0) return;
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer((__gm__ float*)in);
    y.SetGlobalBuffer((__gm__ float*)out);
    for (uint32_t i = 0; i < 1000; i++) {
        y(i) = x(i) * 2.0f;
    }
}
int main()
{
    aclrtStream stream = nullptr;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    Device device;
    Kernel<<<1, 0, stream>>>(device.Numbers<float>(1000, 1, 0), device.Numbers<float>(1100, 2, 0));
    aclrtSynchronizeStream(stream);
}
"""


def test_an_output_that_is_assigned_through_a_reference_is_not_taken_for_an_input(tmp_path):
    shutil.copy(HEADER, tmp_path)
    (tmp_path / "kernel.asc").write_text(ASSIGNED)
    (fix,) = kernlint.fix(tmp_path / "kernel.asc", select=[RULE], isolated=True).fixes
    assert fix.status == "verified", fix
