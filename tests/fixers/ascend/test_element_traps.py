"""Element loops that tempt a wrong rewrite, beside look-alikes that must keep theirs."""

import pytest
from support.ascend import fixed, unit_of

from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND910B
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal

RULE, OPTIONS = "scalar-element-loop", Options(target=ASCEND910B)
FOR = "for (uint32_t i = 0; i < n; i++) "
SET_UP = "op.Init(&pipe, x, z); op.Run(n, a, b);"


def kernel(code, head="struct P0 {};", members="", kinds=("P0",), runs="", room=4096):
    arms = " else ".join(f"if (a == {at}) {{ Op<{each}> op; {SET_UP} }}" for at, each in enumerate(kinds))
    return f"""using namespace AscendC;
struct Base {{ float k = 2; __aicore__ float Scaled(float v) {{ return v * k; }} }};
{head}
template <typename P> struct Op : Base {{
    __aicore__ void Init(TPipe* pipe, GM_ADDR x, GM_ADDR z)
    {{
        xGm.SetGlobalBuffer((__gm__ float*)x); zGm.SetGlobalBuffer((__gm__ float*)z);
        pipe->InitBuffer(in, 2, {room});
        pipe->InitBuffer(out, 1, 4096);
    }}
    __aicore__ void Run(uint32_t n, uint32_t a, uint32_t b)
    {{
        LocalTensor<float> x = in.AllocTensor<float>(); DataCopy(x, xGm, 1024); in.EnQue(x); x = in.DeQue<float>();
        LocalTensor<float> y = out.AllocTensor<float>();
        {code}
        {"" if "FreeTensor" in code else "in.FreeTensor(x);"}
        out.EnQue(y); y = out.DeQue<float>(); DataCopy(xGm, y, 1024); out.FreeTensor(y);
    }}
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<float> xGm, zGm;
    {members}
}};
__global__ __aicore__ void Entry(GM_ADDR x, GM_ADDR z, uint32_t n, uint32_t a, uint32_t b)
{{
    TPipe pipe;
    {runs or arms}
}}
int main() {{
    uint8_t *x, *z;
    aclrtMalloc((void**)&x, 64, 0); aclrtMalloc((void**)&z, 64, 0);
    Entry<<<1, nullptr, nullptr>>>(x, z, 8, 8, 8);
}}
"""


def policies(code, first, second):
    return kernel(code, f"struct P0 {{ {first} }}; struct P1 {{ {second} }};", kinds=("P0", "P1"))


APPLY, FACTOR = "__aicore__ static float Apply(float v) { return %s; }", "static constexpr float FACTOR = %d;"
STEP = "static constexpr int STEP = %d;"
VIEWS = "auto p = x.template ReinterpretCast<%s>(); auto q = y.template ReinterpretCast<%s>();"
TO_GM, CHOICE = FOR + "zGm(i) = x(i) * 2.0f;", FOR + "y(i) = x(i) > 1.0f ? x(i) * x(i) : 1.0f - x(i);"
DOT = "float s, w; __aicore__ void Dot(LocalTensor<float> x, uint32_t n, float& sum, const float& by) { %s }"
DOT %= FOR + "sum += x(i) * by;"
FREED = "SetFlag<HardEvent::MTE3_V>(%s); WaitFlag<HardEvent::MTE3_V>(%s);"
REFUSED = {
    "division in one arm": (kernel(FOR + "y(i) = x(i) > 0 ? x(i) * (int)(a / b) : 0.0f;"), "divide by `b`"),
    "division after &&": (kernel(FOR + "y(i) = x(i) > 0 && a % b == 0 ? x(i) : 0.0f;"), "divide by `b`"),
    "division in an address": (kernel(FOR + "if (b) y(a / b * 8 + i) = x(i) * 2.0f;"), "divide by `b`"),
    "sum set in the header": (
        kernel("float sum = 5; uint32_t i; for (sum = 0, i = 0; i < n; i++) sum += x(i); y(0) = sum;"),
        "set in the loop's header",
    ),
    "call in the header": (
        kernel("uint32_t i; for (Duplicate(y, 3.0f, 1024), i = 0; i < n; i++) y(i) = x(i) * 2.0f;"),
        "header does other work",
    ),
    "macro reads a temporary": (
        kernel(
            f"float last = 0; {FOR} {{ last = x(i); y(i) = last * 2.0f; }} FINISH();",
            "struct P0 {};\n#define KEEP() y.SetValue(0, last)\n#define FINISH() KEEP()",
        ),
        "`last` may be used after",
    ),
    "two policies": (policies(FOR + "y(i) = P::Apply(x(i));", APPLY % "v * 2", APPLY % "v + 1"), "several types"),
    "two divisors": (policies(FOR + "y(i) = x(i) / P::FACTOR;", FACTOR % 4, FACTOR % 3), "several types"),
    "two strides": (policies(FOR + "y(i) = x(i * P::STEP);", STEP % 2, STEP % 1), "other elements for each type"),
    "two element types": (
        policies(VIEWS % (("typename P::T",) * 2) + FOR + "q(i) = p(i) * 2;", "using T = float;", "using T = int;"),
        "several types",
    ),
    "hidden member": (kernel(FOR + "y(i) = Base::Scaled(x(i)) + k;", members="float k = 5;"), "each have a `k`"),
    "two references": (kernel("Dot(x, n, s, w); Dot(x, n, w, w);", members=DOT), "the one before has set"),
    "atomic in one arm": (
        kernel(f"if (b) {{ SetAtomicAdd<float>(); }} else {{ SetAtomicNone(); }} {TO_GM} SetAtomicNone();"),
        "may leave stores atomic",
    ),
    "mask of an earlier call": (
        kernel(
            f"Abs(y, x, 8, 1, {{1, 1, 8, 8}}); {TO_GM} Abs<float, false>(y, y, MASK_PLACEHOLDER, 1, {{1, 1, 8, 8}});"
        ),
        "the mask of an earlier call",
    ),
    "open flag": (
        kernel(f"SetFlag<HardEvent::V_MTE3>(EVENT_ID1); {TO_GM} WaitFlag<HardEvent::V_MTE3>(EVENT_ID1);"),
        "may take the ID",
    ),
    "later flag": (kernel(TO_GM + FREED % (("EVENT_ID1",) * 2)), "may take the ID"),
    "short counter": (kernel("uint16_t i = a; while (i < n) { zGm(i) = 2.0f; i++; }"), "under 32 bits"),
    "far shift": (kernel(VIEWS % (("int16_t",) * 2) + FOR + "q(i) = p(i) >> 20;"), "saturates"),
    "double": (kernel(FOR + "y(i) = exp((double)x(i)) / exp((double)x(i + 512));"), "`exp` on `double`"),
    "tests its own fill": (kernel(FOR + "{ y(i) = k; zGm(i) = y(i) > 4.0f ? x(i) : 0.0f; }"), "has just set"),
    "a buffer that is set up later": (
        kernel(CHOICE, runs="Op<P0> op; op.Init(&pipe, x, z); TBuf<> t; pipe.InitBuffer(t, b); op.Run(n, a, b);"),
        "a test at run time fails too",
    ),
    "the element before, unless it is the first": (
        kernel(FOR + "y(i) = zGm(i) > 0 ? x(i) : x(i) - x(i - 1);"),
        r"only some passes reach `x\[i - 1",
    ),
    "the next, unless it is the last": (
        kernel(FOR + "{ if (x(i) > 0) continue; y(i) = zGm(a + i + 1); }"),
        "only some passes reach `zGm",
    ),
    "a column with a mask": (kernel(FOR + "y(i) = x(i) > 0 ? zGm(i * a) : 0.0f;"), "only some passes reach `zGm"),
    "cube core too": (
        kernel(TO_GM, runs=f"if ASCEND_IS_AIV {{ Op<P0> op; {SET_UP} }} else {{ Op<P0> op; {SET_UP} }}"),
        "on a cube core",
    ),
}
WRITTEN = {
    "division before the loop": (kernel(f"int q = a / b; {FOR} y(i) = x(i) > 0 ? x(i) * q : 0.0f;"), "Select("),
    "division under a setting": (kernel(FOR + "y(i) = b ? x(i) * (int)(a / b) : x(i);"), "if (b) { Muls("),
    "policies that agree": (policies(FOR + "y(i) = x(i) * P::FACTOR;", FACTOR % 4, FACTOR % 3), "x, P::FACTOR, n)"),
    "unsigned start": (
        kernel("int m = n; for (int32_t i = (a - b) * 8; i < m; i++) y(i + 64) = x(i + 64) * 2.0f;"),
        "if (m > static_cast<int32_t>((a - b) * 8))",
    ),
    "negative start": (
        kernel("int lo = ((int)a - 8) * 8; for (int64_t i = lo; i < n; i++) y(i + 64) = x(i + 64) * 2.0f;"),
        "n - static_cast<int64_t>(lo));",
    ),
    "wide counter": (
        kernel("int64_t base = 64; for (int64_t i = 0; i < n; i++) zGm(base + (i + a - b)) = x(i);"),
        "static_cast<int64_t>(0) + a",
    ),
    "local hides a member": (
        kernel(
            f"float total = 0; {FOR} {{ total += x(i); Note(x(i) * 2.0f); }} y(0) = total;",
            members="float total; __aicore__ void Note(float v) { total += v; }",
        ),
        "this->total += ",
    ),
    "atomics are off again": (
        kernel(f"if (b) {{ SetAtomicAdd<float>(); }} DataCopy(xGm, x, 8); if (b) {{ SetAtomicNone(); }} {TO_GM}"),
        "DataCopyPad(zGm[i]",
    ),
    "fetched flag": (
        kernel(TO_GM + "auto id = GetTPipePtr()->FetchEventID(HardEvent::MTE3_V);" + FREED % ("id", "id")),
        "DataCopyPad(zGm[i]",
    ),
    "first passes go through the cache": (
        kernel("for (uint32_t i = 1; i < n; i++) zGm(a + i) = x(i) * 2.0f;"),
        "x(i) * 2.0f; DataCacheCleanAndInvalid<",
    ),
    "a copy that a queue orders": (
        kernel("in.FreeTensor(x); Abs(y, y, 8); out.EnQue(y); y = out.DeQue<float>();" + FOR + "zGm(i) = y(i);"),
        "if (n > 0) { const DataCopyExtParams copyParams",
    ),
    "a copy of what a call has just made": (
        kernel("Abs(y, x, n);" + FOR + "zGm(i) = y(i);"),
        "WaitFlag<HardEvent::V_MTE3>(eventVToMte3); const DataCopyExtParams",
    ),
    "offset in the header": (kernel("for (uint32_t i = 0, p = a; i < n; i++, p++) zGm(p) = x(i);"), "(zGm[a], x,"),
    "another core is told": (
        kernel(TO_GM + " DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(zGm);"),
        "PipeBarrier<PIPE_ALL>(); DataCacheCleanAndInvalid<",
    ),
    "a choice between two regions": (kernel(FOR + "y(i) = x(i) > 0 ? x(i + 512) : zGm(a + i);"), "Select("),
    "a column under a setting": (kernel(FOR + "y(i) = b ? zGm(i * 16) : x(i);"), "if (b) {"),
    "an offset moves first": (kernel(f"uint32_t at = b; {FOR} zGm(++at) = x(i);"), "DataCopyPad(zGm[at + 1], x,"),
    "an offset is a reference": (
        kernel(f"uint32_t used[2] = {{0, 8}}; uint32_t& at = used[a]; {FOR} zGm(at++) = x(i); y(0) = used[b];"),
        "at += n;",
    ),
    "a fixed element shares a cache line": (
        kernel(f"for (uint32_t r = 1; r < b; r++) {FOR} zGm(r * n + i) = x(i) * zGm(r * n - 1);"),
        "PipeBarrier<PIPE_ALL>(); DataCacheCleanAndInvalid<",
    ),
    "the buffer's place is given away": (
        kernel(FOR + "zGm(i) = y(i); GetTPipePtr()->Reset(); GetTPipePtr()->InitBuffer(out, 1, 8192);"),
        "DataCopyPad(zGm, y, copyParams); PipeBarrier<PIPE_ALL>();",
    ),
    "a store is read back after the loop has waited for it": (
        kernel(f"TBuf<> t; DataCopy(zGm, y, 8); {FOR} y(i) = 0.0f; DataCopy(t.Get<float>(), zGm, 8);"),
        "Duplicate(y, 0.0f, n); PipeBarrier<PIPE_ALL>();",
    ),
    "room is tested at run time": (
        kernel(CHOICE, members="uint32_t bytes;", room="bytes", runs=f"Op<P0> op; op.bytes = b; {SET_UP}"),
        "if (hasScratch) { LocalTensor<float> tmp",
    ),
    "the pipe is started anew": (kernel(CHOICE, runs=f"pipe.Init(); Op<P0> op; {SET_UP}"), "CHUNK_LENGTH = 4096;"),
    "two objects": (
        kernel(CHOICE, room=40704, runs=f"Op<P0> op, two; two.Init(&pipe, x, z); {SET_UP} two.Run(n, a, b);"),
        "CHUNK_LENGTH = 2048;",
    ),
    "source outlives its pass": (
        kernel(
            FOR + "y(i) = (x(i) + 1.0f) * (x(i) - 2.0f); if (a) { Add(y, y, prev, n); in.FreeTensor(prev); } prev = x;",
            members="LocalTensor<float> prev;",
            runs="Op<P0> op; op.Init(&pipe, x, z); for (uint32_t r = 0; r < a; r++) op.Run(n, r, b);",
        ),
        "Adds(tmp, x[i], -2.0f",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name, tmp_path):
    text, reason = REFUSED[name]
    with pytest.raises(Refusal, match=reason):
        fixed(RULE, tmp_path, text, options=OPTIONS)


@pytest.mark.parametrize("name", WRITTEN)
def test_what_is_written(name, tmp_path):
    text, written = WRITTEN[name]
    assert written in " ".join(fixed(RULE, tmp_path, text, options=OPTIONS)[0].split())


@pytest.mark.parametrize(
    ("body", "waits"),
    [
        ("y(r * 512 + i) = x(i) * y(r * 512 - 1);", True),
        ("y(r * b + i) += x(i);", True),
        ("y(r * 512 + i) = x(i) * x(r);", False),
    ],
    ids=["a fixed element", "the loop as a fallback", "only what the calls read"],
)
def test_what_stays_scalar_waits_for_the_calls_of_an_earlier_run(body, waits, tmp_path):
    text = kernel(f"for (uint32_t r = 1; r < n; r++) for (uint32_t i = 0; i < 512; i++) {body}")
    new, _ = fixed(RULE, tmp_path, text, options=Options(target=ASCEND910B, auto_sync=False))
    assert ("HardEvent::V_S" in new) == waits


FREE = """using namespace AscendC;
constexpr float SCALE = 3.0f;
%s
__global__ __aicore__ %s void Entry(GM_ADDR x, uint32_t n)
{
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer((__gm__ float*)x);
    %s
}
"""
LEAK = "constexpr float SCALE = 0.25f; __aicore__ static float Leak(float v) { return v * SCALE; }"


@pytest.mark.parametrize("helper", [f"namespace act {{ {LEAK} }}", f"struct act {{ static {LEAK} }};"])
def test_a_helpers_constant_is_not_taken_for_its_namesake(helper, tmp_path):
    text, _ = fixed(RULE, tmp_path, FREE % (helper, "", FOR + "gm(i) = act::Leak(gm(i)) * SCALE;"), options=OPTIONS)
    assert "gmIn, 0.25f, " in text
    assert "gmOut, SCALE, " in text


@pytest.mark.parametrize(
    ("kind", "code", "count"),
    [
        ("__cube__", "%s", 0),
        ("", "if ASCEND_IS_AIC { %s }", 0),
        ("", "if (g_coreType == AIV) { return; } %s", 0),
        ("", "if ASCEND_IS_AIC { return; } %s", 1),
    ],
)
def test_a_cube_core_has_no_vector_unit(kind, code, count, tmp_path):
    unit = unit_of(tmp_path, FREE % ("", kind, code % (FOR + "gm(i) = gm(i) * SCALE;")))
    assert len(list(all_rules()[RULE].check(unit))) == count
