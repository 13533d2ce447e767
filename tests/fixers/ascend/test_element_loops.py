"""The fix of `scalar-element-loop`: what it writes, what it refuses, and that a whole operator gains."""

import shutil
from contextlib import nullcontext

import pytest
from support.ascend import unit_of
from support.command import FIXTURES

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


def rewritten(folder, body, types=("float",), auto_sync=None, **parts):
    """The new text, without its line breaks."""
    runs = " else ".join(
        f"if (TILING_KEY_IS({key})) {{ Op<{each}> op; op.Run(a, b, n, shift, k); }}" for key, each in enumerate(types)
    )
    text = KERNEL % {"body": body, "runs": runs, "before": "", "after": "", "room": 4096, "start": 0, **parts}
    unit = unit_of(folder, text, options=Options(target=ASCEND910B, auto_sync=auto_sync))
    (finding,) = all_rules()[RULE].check(unit)
    (candidate,) = fixer_for(RULE, Language.ASCEND)(finding, unit)
    new = apply_edits(candidate.edits)[unit.source.path].decode()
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
        ("y(i) += k;", {"before": "DataCopy(y, yGm, 1024);"}, "PipeBarrier<PIPE_ALL>(); Adds(y, y, k, n); }", "TBuf"),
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
