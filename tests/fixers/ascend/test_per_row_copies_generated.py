"""Generated row-by-row kernels give the same bytes after `--fix`, on shapes that no verification saw."""

import random
from dataclasses import replace

import pytest
from support.streams import program

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND950
from kernlint.checks.ascend import per_row_load, per_row_store
from kernlint.fixers.ascend.per_row_copies import fix
from kernlint.launches.find import find_launches
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings


def wait(event):
    return [f"SetFlag<HardEvent::{event}>(EVENT_ID0);", f"WaitFlag<HardEvent::{event}>(EVENT_ID0);"]


def queued(name, queue, method="AllocTensor"):
    return f"LocalTensor<T> {name} = {queue}.template {method}<T>();"


# For each way to hold a row: its members, what runs before the loop, and the two halves of a pass.
BOUND = "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> in_;"
FORMS = {
    "bound queue": (
        BOUND,
        [],
        [queued("a", "in_"), "LOAD(a)", "in_.EnQue(a);"],
        [queued("b", "in_", "DeQue"), "STORE(b)", "in_.FreeTensor(b);"],
    ),
    "two queues": (
        "TQue<TPosition::VECIN, 1> in_;\n    TQue<TPosition::VECOUT, 1> out_;",
        [],
        [
            *(queued("a", "in_"), "LOAD(a)", "in_.EnQue(a);", "a = in_.template DeQue<T>();", queued("c", "out_")),
            *("Adds(c, a, (T)1, n);", "out_.EnQue(c);", "in_.FreeTensor(a);"),
        ],
        [queued("b", "out_", "DeQue"), "STORE(b)", "out_.FreeTensor(b);"],
    ),
    "in place in a bound queue": (
        BOUND,
        [],
        [queued("a", "in_"), "LOAD(a)", "in_.template EnQue<TPosition::GM, TPosition::VECIN>(a);"],
        [
            "LocalTensor<T> b = in_.template DeQue<TPosition::GM, TPosition::VECIN, T>();",
            *("Adds(b, b, (T)1, n);", "in_.template EnQue<TPosition::VECOUT, TPosition::GM>(b);"),
            *("b = in_.template DeQue<TPosition::VECOUT, TPosition::GM, T>();", "STORE(b)", "in_.FreeTensor(b);"),
        ],
    ),
    "input queue and flags": (
        "TQue<TPosition::VECIN, 1> in_;",
        [],
        [queued("a", "in_"), "LOAD(a)", "in_.EnQue(a);"],
        [queued("b", "in_", "DeQue"), *wait("MTE2_MTE3"), "STORE(b)", *wait("MTE3_MTE2"), "in_.FreeTensor(b);"],
    ),
    "TBuf and flags": (
        "TBuf<> in_;",
        [],
        [queued("a", "in_", "Get"), "LOAD(a)", *wait("MTE2_V"), "Adds(a, a, (T)1, n);"],
        [queued("b", "in_", "Get"), *wait("V_MTE3"), "STORE(b)", *wait("MTE3_MTE2")],
    ),
    "tensor kept in a member": (
        "TBuf<> in_;\n    LocalTensor<T> row_;",
        ["row_ = in_.template Get<T>();"],
        ["LOAD(row_)", "PipeBarrier<PIPE_ALL>();"],
        ["STORE(row_)", "PipeBarrier<PIPE_ALL>();"],
    ),
}
LOOPS = (
    ("for (uint64_t i = 0; i < rows; i++) {", ""),
    ("uint64_t i = 0;\nwhile (rows > i) {", "i += 1;"),
    ("for (int64_t last = 1; last <= rows; ++last) {\nconst uint64_t i = last - 1;", ""),
    ("uint64_t i = 0;\nfor (uint32_t left = rows; left > 0; left--) {", "i++;"),
    ("for (uint64_t twice = 4; twice < 2 * rows + 4; twice += 2) {", "r_++;"),
)
KERNEL = """
template <typename T>
class Op{index} {{
public:
    __aicore__ inline void Run(GM_ADDR x, GM_ADDR order, GM_ADDR y, uint32_t rows, uint32_t given)
    {{
        cols_ = {cols};
        piece_ = {piece};
        x_.SetGlobalBuffer((__gm__ T*)x);
        y_.SetGlobalBuffer((__gm__ T*)y);
        order_.SetGlobalBuffer((__gm__ int32_t*)order);
        {set_up}
        {loop}
    }}
    {helpers}
    TPipe pipe_;
    {members}
    TBuf<> spare_;
    GlobalTensor<T> x_, y_;
    GlobalTensor<int32_t> order_;
    uint32_t cols_, piece_;
    uint64_t r_ = 0;
}};
__global__ __aicore__ void Kernel{index}(GM_ADDR x, GM_ADDR order, GM_ADDR y, uint32_t rows, uint32_t cols)
{{
    Op{index}<{kind}> op;
    op.Run(x, order, y, rows, cols);
}}
"""
PROGRAM = """// kernlint: target=ascend950
#include "kernel_operator.h"
#include "host.h"
using namespace AscendC;
{kernels}
int main(int argc, char** argv)
{{
    const uint32_t rows = Arg(argc, argv, 1, 100), cols = Arg(argc, argv, 2, 24), most = rows * (cols + 64);
    std::vector<int32_t> indices(rows);
    for (uint32_t i = 0; i < rows; i++) indices[i] = (i * 31 + 3) % rows;
    Device device;
    uint8_t *x = device.Upload(Noise(most)), *order = device.Upload(indices);
    {launches}
}}
"""


def copies(lines, padded):
    def copy(line):
        direction, _, tensor = line.removesuffix(")").partition("(")
        ends = {"LOAD": f"{tensor}, x_[from]", "STORE": f"y_[to], {tensor}"}.get(direction)
        if ends is None or not padded:
            return line if ends is None else f"DataCopy({ends}, n);"
        padding = ", DataCopyPadExtParams<T>{false, 0, 0, 0}" * (direction == "LOAD")
        return f"DataCopyPad({ends}, {{1, static_cast<uint32_t>(n * sizeof(T)), 0, 0, 0}}{padding});"

    return list(map(copy, lines))


def generate(index, form, source, rng):
    members, before, *halves = FORMS[form]
    cols = rng.choice(("given", "given", "13", "64"))
    in_pieces = source == "pieces"
    first, second = (copies(half, padded=cols != "64") for half in halves)
    (head, step), helpers = rng.choice(LOOPS), ""
    row = "r_" if "r_" in step else "i"
    if rng.random() < 0.5:
        method = "__aicore__ inline void {}(uint64_t {}, uint32_t n)\n{{\n{}\n}}\n".format
        helpers = method("Begin", "from", "\n".join(first)) + method("End", "to", "\n".join(second))
        first, second = ["Begin(from, n);"], ["End(to, n);"]
    place = f"const uint64_t from = index * cols_ + at, to = {row} * cols_ + at;"
    body = ["const uint32_t at = 0, n = cols_;", place, *first, *second]
    if in_pieces:
        length = "const uint32_t n = cols_ - at < piece_ ? cols_ - at : piece_;"
        body = ["for (uint32_t at = 0; at < cols_; at += piece_) {", length, *body[1:], "}"]
    index_of = row if source == "in order" else f"order_.GetValue({row})"
    count = "" if "TBuf" in members else f"{rng.choice((1, 2))}, "
    set_up = [f"pipe_.InitBuffer({name}, {count}piece_ * sizeof(T));" for name in ("in_", "out_") if name in members]
    set_up.insert(rng.randrange(len(set_up) + 1), f"pipe_.InitBuffer(spare_, {rng.choice(('100', '220 * 1024'))});")
    return KERNEL.format(
        index=index,
        kind=rng.choice(("float", "half", "int32_t")),
        cols="given" if in_pieces and cols != "64" else cols,
        piece="cols_ < 512 ? cols_ : 512" if in_pieces else "cols_",
        set_up="\n".join(set_up + before),
        loop="\n".join([head, f"const uint64_t index = {index_of};", *body, step, "}"]),
        helpers=helpers,
        members=members,
    )


def batched(project, path, rule):
    """Each kernel is a class of its own, so one round can rewrite them all."""
    unit = TracedUnit(project.source(path), project, Options(target=ASCEND950))
    edits = [edit for finding in rule.check(unit) for edit in fix(finding, unit)[0].edits]
    return project.with_changes(apply_edits(edits))


@pytest.mark.parametrize("seed", [7])
def test_generated_kernels_keep_their_outputs_and_their_fit(tmp_path, seed):
    rng = random.Random(seed)
    kinds = [(form, source) for form in FORMS for source in ("gathered", rng.choice(("in order", "pieces")))]
    launch = "Kernel{}<<<1, nullptr, device.stream>>>(x, order, device.Upload(Noise(most, 2, 3)), rows, cols);"
    text = PROGRAM.format(
        kernels="".join(generate(index, *kind, rng) for index, kind in enumerate(kinds)),
        launches="\n    ".join(map(launch.format, range(len(kinds)))),
    )
    path = program(tmp_path, text)
    original = Project(tmp_path)
    fixed = batched(batched(original, path, per_row_load), path, per_row_store)
    classes = fixed.source(path).data.split(b"template <typename T>")[1:]
    assert [kind for kind, code in zip(kinds, classes, strict=True) if b"Batch" not in code] == []

    (given,) = find_launches(path, original, Options())
    # Around whole batches, with rows that are ragged, whole, in pieces, and as long as the crowded kernels can hold.
    for rows, cols in ((1, 1), (63, 8), (64, 21), (65, 512), (131, 5), (17, 513), (9, 1700)):
        shape, settings = replace(given, args=(str(rows), str(cols))), RunSettings(capture_bytes=0, timed=False)
        old, new = (run_launch(shape, each, Options(), settings) for each in (original, fixed))
        assert old.clean, (old.reason, old.faults)
        assert new.clean, (shape.args, new.reason, new.faults)
        for was, now in zip(old.kernels, new.kernels, strict=True):
            assert [each.digest_after for each in was.buffers] == [each.digest_after for each in now.buffers]
