"""A drafted `[[launch]]`, pasted into the configuration, is valid and builds."""

import tomllib

import pytest
from support.command import kernlint

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.drafts import draft_launch

COPIER = """#include "kernel_operator.h"
using namespace AscendC;
template <typename T> struct Copier {
    using Index = int64_t;
    __aicore__ inline void Run(__gm__ void* from, __gm__ void* starts, __gm__ void* to, uint32_t blocks)
    {
        GlobalTensor<T> in, out;
        GlobalTensor<Index> offsets;
        in.SetGlobalBuffer((__gm__ T*)from);
        offsets.SetGlobalBuffer(reinterpret_cast<__gm__ Index*>(starts));
        out.SetGlobalBuffer((__gm__ T*)to);
        TPipe pipe;
        TBuf<> buffer;
        pipe.InitBuffer(buffer, 32 * blocks);
        DataCopy(buffer.Get<T>(), in[offsets.GetValue(0)], 32 * blocks / sizeof(T));
        PipeBarrier<PIPE_ALL>();
        DataCopy(out, buffer.Get<T>(), 32 * blocks / sizeof(T));
    }
};
"""
BY_MACRO = """#define DECLARE_AS(NAME, TYPE) \\
    extern "C" __global__ __aicore__ void NAME##_##TYPE(__gm__ void* x, __gm__ void* at, __gm__ void* y, \\
                                                        uint32_t blocks, float scale, bool flip) \\
    { Copier<TYPE> op; op.Run(x, at, y, blocks); }
#define DECLARE(TYPE) DECLARE_AS(take, TYPE)
DECLARE(half)
DECLARE(float)
at::Tensor take(const at::Tensor& x) { take_half<<<1, nullptr, nullptr>>>(0, 0, 0, 1, 1, true); return x; }
"""
TEMPLATE = """struct Part { int32_t start; };
struct Plan { uint32_t blocks; float weights[2]; Part part; };
template <typename T, int mode> __global__ __aicore__ void take(GM_ADDR x, GM_ADDR at, GM_ADDR y, Plan plan)
{ Copier<T> op; op.Run(x, at, y, plan.blocks); }
void start(Plan plan) { take<int16_t, 2><<<1, nullptr, nullptr>>>(0, 0, 0, plan); }
"""
OPERATOR = """extern "C" __global__ __aicore__ void take(GM_ADDR x, GM_ADDR at, GM_ADDR y, GM_ADDR workspace, GM_ADDR t)
{
    GET_TILING_DATA(data, t);
    if (TILING_KEY_IS(7)) { Copier<DTYPE_X> op; op.Run(x, at, y, data.blocks); }
}
"""


@pytest.mark.parametrize(
    ("kernel", "element", "keys", "rest"),
    [
        (BY_MACRO, "float16", {"entry": "take_half"}, [1, 1.0, False]),
        (
            TEMPLATE,
            "int16",
            {"entry": "take<int16_t, 2>"},
            [{"tiling": "Plan", "fields": {"blocks": 1, "weights": [1.0], "part": {"start": 1}}}],
        ),
        (
            OPERATOR,
            "float32",
            {"entry": "take", "tiling-key": 7, "defines": {"DTYPE_X": "float"}},
            [{"workspace": 1 << 25}, {"tiling": "Tiling", "fields": {"blocks": 1}, "declare": {"blocks": "uint32"}}],
        ),
    ],
    ids=["macro", "template", "operator"],
)
def test_sim_prints_a_draft_that_runs(tmp_path, kernel, element, keys, rest):
    (tmp_path / "copier.h").write_text(COPIER)
    (tmp_path / "take.cpp").write_text(f'#include "copier.h"\n{kernel}')
    refused = kernlint("sim", "take.cpp", cwd=tmp_path)
    assert refused.returncode == 2
    draft = refused.stderr[refused.stderr.rindex("[[launch]]") :]

    tensor = {"type": element, "count": 65536}
    arguments = [tensor, {"type": "int64", "count": 65536}, {**tensor, "fill": 0}, *rest]
    assert tomllib.loads(draft) == {"launch": [{"file": "take.cpp", "cores": 1, "args": arguments, **keys}]}
    (tmp_path / "kernlint.toml").write_text(draft)
    done = kernlint("sim", "take.cpp", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 copy of 32 B" in done.stdout


@pytest.mark.parametrize("text", [COPIER, "int x;", "\0", "#define A __global__ A A\nA __aicore__"])
def test_a_file_with_no_kernel_has_no_draft(tmp_path, text):
    (tmp_path / "k.h").write_text(text)
    assert draft_launch(tmp_path / "k.h", Project(tmp_path), Options()) is None
