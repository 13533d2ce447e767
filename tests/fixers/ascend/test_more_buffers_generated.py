"""Generated streaming kernels give the same bytes after `--fix`, on shapes that no verification saw."""

import random
from dataclasses import replace

from support.streams import program

import kernlint
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.find import find_launches
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings

KERNELS = 10
UB_BYTES = 248 * 1024
OPERATIONS = ("Muls(b, a, ({T})3, n)", "Adds(b, a, ({T})1, n)", "Mul(b, a, a, n)", "Add(b, a, a, n)")

KERNEL = """
class Op{index} {{
public:
    __aicore__ inline void Run(GM_ADDR x, GM_ADDR y, uint32_t length, uint32_t given)
    {{
        const uint32_t tile = {tile};
        x_.SetGlobalBuffer((__gm__ {T}*)x);
        y_.SetGlobalBuffer((__gm__ {T}*)y);
        {allocations}
        {loop} {{
            const uint32_t n = length - {at} < tile ? length - {at} : tile;
            {body}
        }}
    }}
    __aicore__ inline void Move(uint32_t at, uint32_t n)
    {{
        {move}
    }}
    TPipe pipe_;
    TQue<{position}::VECIN, 1> in_;
    TQue<{position}::VECOUT, 1> out_;
    TBuf<{position}::VECCALC> spare_;
    GlobalTensor<{T}> x_, y_;
}};
__global__ __aicore__ void Kernel{index}(GM_ADDR x, GM_ADDR y, uint32_t length, uint32_t given)
{{
    Op{index} op;
    op.Run(x, y, length, given);
}}
"""
MOVE = """DataCopyExtParams copy{{1, (uint32_t)(n * sizeof({T})), 0, 0, 0}};
            LocalTensor<{T}> a = in_.AllocTensor<{T}>();
            DataCopyPad(a, x_[{at}], copy, DataCopyPadExtParams<{T}>{{false, 0, 0, 0}});
            in_.EnQue(a);
            a = in_.DeQue<{T}>();
            LocalTensor<{T}> b = out_.AllocTensor<{T}>();
            {operation};
            out_.EnQue(b);
            in_.FreeTensor(a);
            b = out_.DeQue<{T}>();
            DataCopyPad(y_[{at}], b, copy);
            out_.FreeTensor(b);"""
PROGRAM = """// kernlint: target=ascend950
#include "kernel_operator.h"
#include "host.h"
using namespace AscendC;
constexpr int ONE = 1;
{kernels}
int main(int argc, char** argv)
{{
    const uint32_t length = Arg(argc, argv, 1, 4096), tile = Arg(argc, argv, 2, 256);
    Device device;
    uint8_t* x = device.Upload(Noise(length));
    {launches}
}}
"""


def generate(index, rng):
    kind = rng.choice(("float", "half", "int32_t"))
    loop, at = rng.choice(
        (
            ("for (uint32_t at = 0; at < length; at += tile)", "at"),
            ("for (uint32_t i = 0; i < (length + tile - 1) / tile; ++i)", "i * tile"),
        )
    )
    count, operation = rng.choice(("1", "ONE")), rng.choice(OPERATIONS).format(T=kind)
    allocations = [f"pipe_.InitBuffer({queue}, {count}, tile * sizeof({kind}));" for queue in ("in_", "out_")]
    allocations.insert(rng.randrange(3), f"pipe_.InitBuffer(spare_, {rng.choice(('100', 'tile * 3 + 1'))});")
    return KERNEL.format(
        index=index,
        T=kind,
        tile=rng.choice(("given", "given", "given / 2 + 1", "1000")),
        allocations="\n        ".join(allocations),
        loop=loop,
        at=at,
        body=rng.choice((f"Move({at}, n);", MOVE.format(T=kind, at=at, operation=operation))),
        move=MOVE.format(T=kind, at="at", operation=operation),
        position=rng.choice(("TPosition", "AscendC::QuePosition")),
    )


def test_generated_kernels_keep_their_outputs_and_their_fit(tmp_path):
    rng = random.Random(7)
    launch = "Kernel{}<<<1, nullptr, device.stream>>>(x, device.Upload(std::vector<float>(length)), length, tile);"
    text = PROGRAM.format(
        kernels="".join(generate(index, rng) for index in range(KERNELS)),
        launches="\n    ".join(map(launch.format, range(KERNELS))),
    )
    path = program(tmp_path, text)
    result = kernlint.fix(path, select=["single-buffered-queue"], verify=False, unsafe=True)
    assert [fix.applied for fix in result.fixes] == [True] * KERNELS

    original = Project(tmp_path)
    fixed = original.with_changes(result.contents)
    (given,) = find_launches(path, original, Options())
    # Tiles on both sides of where the guards switch, up to the largest that the originals can hold.
    tiles = (64, 777, 13_350, 13_365, 13_370, 15_860, 15_870, 23_000)
    grown = kept = 0
    for tile in tiles:
        shape = replace(given, args=(str(rng.randrange(1, 4 * tile)), str(tile)))
        settings = RunSettings(capture_bytes=0, timed=False)
        old, new = (run_launch(shape, each, Options(), settings) for each in (original, fixed))
        assert old.clean, (old.reason, old.faults)
        assert new.clean, (shape.args, new.reason, new.faults)
        for was, now in zip(old.kernels, new.kernels, strict=True):
            assert [each.digest_after for each in was.buffers] == [each.digest_after for each in now.buffers]
            assert now.ub_bytes <= UB_BYTES
            grown, kept = grown + (now.ub_bytes > was.ub_bytes), kept + (now.ub_bytes == was.ub_bytes)
    assert grown
    assert kept
