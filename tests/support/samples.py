"""Small sources with one finding each, for tests of the driver."""

TRITON = """\
import triton
import triton.language as tl


@triton.jit
def add_kernel(xs, ys, out, total, SPAN: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * SPAN + tl.arange(0, SPAN)
    live = at < total
    x = tl.load(xs + at, mask=live, other=0.0)
    y = tl.load(ys + at)
    tl.store(out + at, x + y, mask=live)


def add(xs, ys, out):
    total = xs.numel()
    add_kernel[(triton.cdiv(total, 512),)](xs, ys, out, total, SPAN=512)
"""
"""`unmasked-tail` on line 10."""

FLAGGED = "    y = tl.load(ys + at)"
CLEAN_TRITON = TRITON.replace("ys + at)", "ys + at, mask=live, other=0.0)")
FIXABLE_TRITON = """\
# kernlint: target=kl3
import triton
import triton.language as tl


@triton.jit
def first_column_kernel(table, out, pitch):
    row = tl.program_id(0).to(tl.int64)
    tl.store(out + row, tl.load(table + row * pitch))


def first_column(table, out):
    first_column_kernel[(table.shape[0],)](table, out, table.stride(0))
"""
"""`missing-do-not-specialize`, whose fix is verified without a run."""

ASCEND = """\
#include "kernel_operator.h"
#include "depth.h"
using namespace AscendC;

__global__ __aicore__ void Copy(GM_ADDR x, GM_ADDR y, uint32_t tiles)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float*)x);
    to.SetGlobalBuffer((__gm__ float*)y);
    pipe.InitBuffer(in, DEPTH, 4096);
    pipe.InitBuffer(out, DEPTH, 4096);
    for (uint64_t tile = 0; tile < tiles; tile++) {
        LocalTensor<float> loaded = in.AllocTensor<float>();
        DataCopy(loaded, from[tile * 1024], 1024);
        in.EnQue(loaded);
        LocalTensor<float> a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Muls(b, a, 2.0f, 1024);
        out.EnQue(b);
        in.FreeTensor(a);
        LocalTensor<float> result = out.DeQue<float>();
        DataCopy(to[tile * 1024], result, 1024);
        out.FreeTensor(result);
    }
}
"""
"""`single-buffered-queue` on line 13, if `depth.h` sets DEPTH to 1."""


def depth_header(depth):
    return f"constexpr int DEPTH = {depth};\n"


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder
