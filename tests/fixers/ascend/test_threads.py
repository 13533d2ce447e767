"""The fixes that move a loop into SIMT threads: what they write and refuse. `test_generated.py` runs them."""

import pytest
from support.ascend import unit_of

import kernlint
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal, fixer_for

RULES = ("scalar-gather-loop", "serial-scalar-scan")
KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
template <typename U> __aicore__ inline U Least(U a, U b) { return a < b ? a : b; }
template <typename T, int32_t SCALE>
class Op {
public:
    __aicore__ inline void Run(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t n, uint32_t room)
    {
        xGm_.SetGlobalBuffer((__gm__ T*)a);
        atGm_.SetGlobalBuffer((__gm__ int32_t*)b);
        yGm_.SetGlobalBuffer((__gm__ T*)c);
        n_ = n;
        pipe_.InitBuffer(ids_, 4096);
        pipe_.InitBuffer(out_, %(room)s);
        LocalTensor<int32_t> at = ids_.Get<int32_t>();
        LocalTensor<T> y = out_.Get<T>();
        DataCopy(at, atGm_, 1024);
        Duplicate(y, static_cast<T>(0), 1024);
        %(before)s
        %(head)s {
            %(body)s
        }
        %(after)s
        DataCopy(yGm_, y, 1024);
    }
    __aicore__ inline T Take(int32_t k) { return xGm_.GetValue(k); }
    TPipe pipe_;
    TBuf<> ids_, out_;
    GlobalTensor<T> xGm_, yGm_;
    GlobalTensor<int32_t> atGm_;
    uint32_t n_;
    int32_t last_;
};
__global__ __aicore__ void entry(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint32_t n, uint32_t room)
{
    Op<%(type)s, 3> op;
    op.Run(a, b, c, n, room);
}
%(host)s
"""
DEFAULTS = {"head": "for (uint32_t i = 0; i < n_; i++)", "room": "4096", "type": "int32_t"}
TAKE = "y.SetValue(i, xGm_.GetValue(at.GetValue(i)));"
BY_STAGE = "for (int stage = 0; stage < 2; stage++) { if (stage == 0) { xGm_.SetValue(3, 1); } if (stage == 1) {"
PREVIOUS = "int32_t last = -1;"
LAUNCH = "void Start(GM_ADDR a, GM_ADDR b, GM_ADDR c) { entry<<<1, %s, 0>>>(a, b, c, 1000, 0); }"


def source(body, **parts):
    return KERNEL % {"before": "", "after": "", "host": "", **DEFAULTS, "body": body, **parts}


def rewritten(folder, body, target=ASCEND950, **parts):
    unit = unit_of(folder, source(body, **parts), options=Options(target=target))
    rule, finding = next((rule, each) for rule in RULES for each in all_rules()[rule].check(unit))
    (candidate,) = fixer_for(rule, Language.ASCEND)(finding, unit)
    (text,) = apply_edits(candidate.edits).values()
    return " ".join(text.decode().split())


@pytest.mark.parametrize(
    ("body", "parts", "expected"),
    [
        (TAKE, {}, "for (uint32_t i = Simt::GetThreadIdx(); i < n; i += Simt::GetThreadNum()) { y[i] = xGm[at[i]]; }"),
        ("y(i) = SCALE * xGm_(Least(at(i), 9));", {}, "y[i] = SCALE * xGm[LeastSimt(at[i], 9)];"),
        ("y(i) = SCALE * xGm_(at(i));", {}, "Simt::VF_CALL<RunSimt<T, SCALE>>("),
        (TAKE, {"head": "for (uint32_t i = room; i < n; i += 4)"}, "if (n > room) { PipeBarrier<PIPE_ALL>();"),
        ("y(at(i)) = 1;", {"head": "for (uint8_t i = 0; i < n; i++)"}, "const uint8_t i = static_cast<uint8_t>(next);"),
        ("T w = xGm_(i); y.SetValue(at(i), w + y(at(i)));", {}, "T w = xGm[i]; Simt::AtomicAdd(&y[at[i]], "),
        ("y(at(i)) += 1.0f;", {"type": "float"}, "Simt::AtomicAdd(&y[at[i]], static_cast<T>(1.0f));"),
        ("y.SetValue(i, at(i) < 0 ? -1 : xGm_(at(i))); y.SetValue(i, -2);", {}, "y[i] = -2;"),
        ("y(at(i)) += .5f;", {"type": "float"}, "static_cast<T>(.5f)"),
        ("y(i) = at(static_cast<int64_t>(xGm_(i)));", {}, "at[static_cast<uint32_t>("),
        ("y.SetValue(at(i), i);", {}, "Simt::AtomicExch(&y[at[i]], i); } Simt::ThreadBarrier();"),
        ("DataCopy(y[8 * i], xGm_[at(i)], 8);", {}, "j < 8; j++) { y[8 * i + j] = (xGm + (at[i]))[j]; }"),
        (TAKE, {"before": "DataCopy(xGm_, y, 64);"}, "volatile __gm__ T* xGm"),
        (TAKE, {"room": "room"}, "hasSimtCache_ = takenBytes + 131072 <= 253952"),
        (TAKE, {"room": "200 * 1024", "host": LAUNCH % "nullptr"}, "entry<<<1, 216 * 1024, 0>>>"),
        (
            "int32_t id = at(i); y(i) = id != last; last = id;",
            {"before": PREVIOUS},
            "int32_t last = i == 0 ? firstLast : at[i - 1]; int32_t id = at[i]; y[i] = id != last;",
        ),
        ("int32_t id = at(i); if (id != last_) { y(i) = 1; last_ = id; }", {}, "last_ = at(n_ - 1);"),
    ],
)  # fmt: skip
def test_what_is_written(tmp_path, body, parts, expected):
    assert expected in rewritten(tmp_path, body, **parts)


@pytest.mark.parametrize(
    ("body", "parts", "reason"),
    [
        (TAKE, {"target": ASCEND910B}, "only the 950"),
        ("y(i) = y(at(i));", {}, "what an earlier one did"),
        ("y(i / 2) = xGm_(at(i));", {}, "what an earlier one did"),
        ("y(i) = xGm_(at(i)); at(i + 1) = 0;", {}, "what an earlier one did"),
        ("y.SetValue(at(i), xGm_(i));", {}, "no two passes store to one element"),
        ("y.SetValue(at(i), n_ - i);", {}, "no two passes store to one element"),
        ("y(at(i)) = room + i;", {}, "no two passes store to one element"),
        (TAKE, {"head": "for (uint8_t i = room; i != static_cast<uint8_t>(n); i++)"}, "may wrap round"),
        ("y(i) = xGm_(at(i)) + last_ + this->last_;", {"before": "int32_t last_ = 1;"}, "more than one thing"),
        ("y(i) = xGm_(at(i)) * GAIN;", {"before": "\n#define GAIN 3\n"}, "may mean something else"),
        ("y(i) = xGm_(Least(at(i), 9));", {"before": "auto Least = [](int p, int q) { return p; };"}, "cannot call"),
        ("y(i) = xGm_(at(i)) * gain;", {"before": "constexpr double gain = 0.1;", "type": "float"}, "no `double`"),
        ("y(i) = xGm_(at(i)) + (room ? op->n_ : 0);", {"before": "Op* op = room ? this : nullptr;"}, "may be null"),
        ("if (at(i) < 0) break;" + TAKE, {}, "may end early"),
        ("y(i) = Take(at(i));", {}, "accesses memory"),
        ("y(at(i)) += xGm_(i);", {"type": "float"}, "order that changes"),
        ("y(at(i)) += 0.5f;", {}, "may add floats"),
        ("y(at(i)) += 1;", {"type": "int16_t"}, "no atomic addition"),
        ("T seen = y(at(i)); y(at(i)) = seen + 1; atGm_(i) = seen;", {}, "may read an element"),
        ("last += xGm_(at(i)); y(i) = last;", {"before": PREVIOUS}, "more of those before it"),
        ("last = at(i); y(i) = xGm_(last);", {"before": PREVIOUS, "after": "y(0) = last;"}, "may be used after"),
        (TAKE, {"before": "xGm_.SetValue(3, 1);"}, "through a cache"),
        (TAKE, {"before": BY_STAGE, "after": "} }"}, "through a cache"),
        (TAKE, {"room": "200 * 1024"}, "leaves 128 KiB"),
        (TAKE, {"room": "200 * 1024", "host": LAUNCH % "64"}, "leaves 128 KiB"),
        (TAKE, {"room": "220 * 1024", "host": LAUNCH % "nullptr"}, "leaves 32 KiB"),
        (TAKE, {"after": "CrossCoreWaitFlag(1);"}, "could deadlock"),
        ("SetFlag<HardEvent::S_V>(EVENT_ID0);" + TAKE, {}, "partner outside"),
        ("int32_t id = at(i); if (id != last && id > 3) { y(i) = 1; last = id; }", {"before": PREVIOUS}, "more of"),
        ("T id = at(i); y(i) = id != last; at.SetValue(i, 0); last = id;", {"before": PREVIOUS}, "misses in `at`"),
        ("T v = xGm_(i); if (v != old) { y(i) = old; old = v; }", {"before": "T old = 1;", "type": "float"}, "more of"),
    ],
)  # fmt: skip
def test_what_is_refused(tmp_path, body, parts, reason):
    with pytest.raises(Refusal, match=reason):
        rewritten(tmp_path, body, **parts)


def test_the_rewrite_is_not_reported_again(tmp_path):
    unit = unit_of(tmp_path, source(TAKE, room="room"), options=Options(target=ASCEND950))
    (finding,) = all_rules()[RULES[0]].check(unit)
    (candidate,) = fixer_for(RULES[0], Language.ASCEND)(finding, unit)
    for path, text in apply_edits(candidate.edits).items():
        path.write_bytes(text)
    others = ("scalar-element-loop", "missing-pipe-sync", "lost-address-space")
    assert [
        each.rule
        for each in kernlint.lint(unit.source.path, select=[*RULES, *others], target="ascend950", isolated=True)
    ] == []
