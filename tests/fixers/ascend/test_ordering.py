"""Narrowed barriers and added events: what is written, and what stays. Generated programs run them."""

import pytest
from support.ascend import fixed

from kernlint.analyzer.options import Options
from kernlint.fixers.registry import Refusal

BARRIER, RACE = "barrier-in-stream", "missing-pipe-sync"
ALL = "PipeBarrier<PIPE_ALL>();"
LOAD = "auto a = in.AllocTensor<float>(); DataCopy(a, xGm[i * 256], 256); in.EnQue(a);"
COMPUTE = "a = in.DeQue<float>(); auto b = out.AllocTensor<float>(); Muls(b, a, 2.0f, 256);"
STORE = "out.EnQue(b); in.FreeTensor(a); b = out.DeQue<float>(); DataCopy(yGm[i * 256], b, 256); out.FreeTensor(b);"
SIDE_LOAD, SIDE_STORE = "DataCopy(side, xGm[i * 256], 256);", "DataCopy(zGm[i * 256], side, 256);"


def kernel(*steps, first="", last="", before="", buffers=2):
    body = "\n        ".join(steps)
    return f"""using namespace AscendC;
{before}
__global__ __aicore__ void Entry(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t n)
{{
    TPipe pipe; TQue<TPosition::VECIN, 1> in; TQue<TPosition::VECOUT, 1> out; TBuf<> buffer;
    GlobalTensor<float> xGm, yGm, zGm;
    xGm.SetGlobalBuffer((__gm__ float*)x); yGm.SetGlobalBuffer((__gm__ float*)y); zGm.SetGlobalBuffer((__gm__ float*)z);
    pipe.InitBuffer(in, {buffers}, 1024); pipe.InitBuffer(out, {buffers}, 1024); pipe.InitBuffer(buffer, 1024);
    LocalTensor<float> side = buffer.Get<float>();
    {first}
    for (uint64_t i = 0; i < n; i++) {{
        {body}
    }}
    {last}
}}
int main() {{
    uint8_t *x, *y, *z;
    aclrtMalloc((void**)&x, 64, 0); aclrtMalloc((void**)&y, 64, 0); aclrtMalloc((void**)&z, 64, 0);
    Entry<<<1, nullptr, nullptr>>>(x, y, z, 8);
}}
"""


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (kernel(LOAD, ALL, COMPUTE, ALL, STORE, ALL), "remove 3 full barriers"),
        (kernel(LOAD, COMPUTE, STORE, ALL, buffers=1), "remove the full barrier"),
        (kernel(LOAD, SIDE_LOAD, ALL, COMPUTE, "Add(b, b, side, 256);", STORE, ALL), "to `MTE2_V`, `V_MTE2`"),
        (kernel(LOAD, COMPUTE, STORE.replace("i * 256", "i % 2 * 256"), ALL), "to `PIPE_MTE3`"),
        (kernel(LOAD.replace("xGm[i", "yGm[n + 0 * i + i / 2"), COMPUTE, STORE, ALL), "to `MTE3_MTE2`"),
        (kernel(LOAD, COMPUTE, STORE, "Abs(side, side, 256);", ALL, last="DataCopy(zGm, side, 256);"), "`V_MTE3`"),
        (
            kernel(LOAD, COMPUTE, "in.FreeTensor(a); Abs(b, a, 256);", STORE.replace("in.FreeTensor(a);", ""), ALL),
            "V_MTE2",
        ),
    ],
    ids=["queues", "one buffer", "side load", "ring", "reads back", "read after the loop", "used after it is freed"],
)
def test_a_barrier_leaves_the_waits_that_are_needed(text, title, tmp_path):
    written, candidate = fixed(BARRIER, tmp_path, text)
    assert title in candidate.title
    assert "PIPE_ALL" not in written


def test_only_the_barrier_that_a_scalar_read_needs_stays(tmp_path):
    text = kernel(LOAD, ALL, COMPUTE, ALL, "side.SetValue(0, side.GetValue(1));", STORE, "Abs(side, side, 8);", ALL)
    assert fixed(BARRIER, tmp_path, text)[0].count("PIPE_ALL") == 1


FLAG = "SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);", "WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);"
USES_SIDE = (LOAD, COMPUTE, "Abs(side, a, 256);", STORE, ALL, SIDE_STORE)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (kernel(LOAD, COMPUTE, "Abs(side, a, 8);", STORE, ALL, last="side.GetValue(0);"), "orders a scalar access"),
        (kernel(LOAD, FLAG[0], ALL, COMPUTE, FLAG[1], STORE), "may order the flag"),
        (kernel(LOAD, COMPUTE, STORE, ALL, last="Finish();"), "orders code that is not followed"),
        (kernel(LOAD, COMPUTE, STORE, ALL, "SetAtomicNone();"), "orders `SetAtomicNone`"),
        (kernel(LOAD, COMPUTE, STORE, ALL, last="CrossCoreSetFlag<0, PIPE_V>(1);"), "another core's"),
        (kernel(LOAD, COMPUTE, STORE, ALL, last="while (zGm.GetValue(0) == 0) {}"), "may poll GM"),
        (kernel(LOAD, COMPUTE, STORE, ALL, SIDE_STORE), "may be a flag for another core"),
        (kernel(*USES_SIDE, buffers=8), "no event ID is known to be free"),
        (kernel(LOAD, COMPUTE, STORE, "SETTLE();", before="#define SETTLE() " + ALL), "is in a macro"),
        (kernel(LOAD, COMPUTE, STORE, ALL).replace("__global__", "inline"), "no entry point"),
        (kernel(LOAD, COMPUTE, STORE, ALL, first="Last l;", before="struct Last { ~Last() { Go(); } };"), "destructor"),
    ],
)
def test_barriers_that_stay(text, reason, tmp_path):
    with pytest.raises(Refusal, match=reason):
        fixed(BARRIER, tmp_path, text)


FILL = "Duplicate(side, 1.0f, 256);"
HELPER = """template <HardEvent event> __aicore__ inline void Sync()
{
    auto id = GetTPipePtr()->FetchEventID(event);
    SetFlag<event>(id);
    WaitFlag<event>(id);
}"""
OPEN = {"first": "SetFlag<HardEvent::V_MTE3>(EVENT_ID0);", "last": "WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);"}


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (
            kernel(FILL, SIDE_STORE),
            "FetchEventID(HardEvent::V_MTE3);\n        SetFlag<HardEvent::V_MTE3>(eventVToMte3);",
        ),
        (kernel(SIDE_STORE, first=FILL), "WaitFlag<HardEvent::V_MTE3>(eventVToMte3);\n    for ("),
        (kernel(FILL, SIDE_STORE, before=HELPER, first="Sync<HardEvent::S_V>();"), "Sync<HardEvent::V_MTE3>();"),
        (kernel(FILL, SIDE_STORE, **OPEN), "SetFlag<HardEvent::V_MTE3>(EVENT_ID1);"),
        (kernel(LOAD, COMPUTE, STORE, FILL, SIDE_STORE, **OPEN), f"{ALL}\n        {SIDE_STORE}"),
        (kernel(FILL, f"if (i % 2) {SIDE_STORE}"), "(eventVToMte3);\n        if (i % 2)"),
        (kernel(last="DataCopy(side, xGm, 8);\n    DataCopy(side, yGm, 8);"), "PIPE_MTE2>();\n    DataCopy(side, y"),
    ],
    ids=["fetched", "before the loop", "own helper", "open flag", "no free ID", "no braces", "one pipe"],
)
def test_a_race_gets_the_narrowest_wait(text, written, tmp_path):
    assert written in fixed(RACE, tmp_path, text)[0]


def test_a_scalar_read_gets_an_event_without_auto_sync(tmp_path):
    text = kernel(last=f"{FILL}\n    float first = side.GetValue(0);")
    assert "V_S>(eventVToS);\n    float first" in fixed(RACE, tmp_path, text, options=Options(auto_sync=False))[0]


@pytest.mark.parametrize(
    "around", [{"last": "CrossCoreWaitFlag(1);"}, {"first": FLAG[1], "last": FLAG[0]}], ids=["cross-core", "early wait"]
)
def test_a_wait_that_could_deadlock_is_refused(around, tmp_path):
    with pytest.raises(Refusal, match="could deadlock"):
        fixed(RACE, tmp_path, kernel(FILL, SIDE_STORE, **around))
