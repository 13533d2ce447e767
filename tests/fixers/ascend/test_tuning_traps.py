"""Operators that are right as written, and wrong with another tile or core count. Nothing is run."""

import pytest
from support.command import FIXTURES
from support.operators import copied

import kernlint

TILE, CORES, BUFFERS = "small-tile", "idle-cores", "single-buffered-queue"
SHARE = "((total + BLOCK_DIM - 1) / BLOCK_DIM + 7) / 8 * 8"
MULS = "Muls(y, x, static_cast<T>(3), count);"
LAUNCH = "context->SetBlockDim(BLOCK_DIM);"
COUNT = "length_ - done < tile_ ? length_ - done : tile_"
LENGTH = "left < tiling.share ? left : tiling.share"
LOOP = "for (uint64_t done = 0; done < length_; done += tile_) {"
DIM = "context->GetInputShape(0)->GetStorageShape().GetDim"
FILLING_UB = "tiling.set_tile(ubBytes / 2 / 256 * 256 / width);"


def host(old, new):
    return "op_host/NAME.cpp", old, new


def kernel(old, new):
    return "op_kernel/NAME.cpp", old, new


SECOND_INPUT = [
    host('this->Output("y")', 'this->Input("b").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND}); this->Output("y")'),
    kernel("triple(GM_ADDR x,", "triple(GM_ADDR x, GM_ADDR b,"),
    kernel("op.Process();", "op.bGm_.SetGlobalBuffer((__gm__ DTYPE_X*)b); op.Process();"),
    kernel("public:", "public: GlobalTensor<T> bGm_;"),
    host(SHARE, "((total + BLOCK_DIM - 1) / BLOCK_DIM + 127) / 128 * 128"),
]
SCRATCH = [
    kernel("TPipe pipe_;", "TPipe pipe_; TBuf<TPosition::VECCALC> buf_;"),
    kernel("pipe_.InitBuffer(inQueue_", "pipe_.InitBuffer(buf_, 2 * tile_ * sizeof(T)); pipe_.InitBuffer(inQueue_"),
]
TRAPS = {
    "the host wants whole tiles": (
        TILE, "would reject", host(LAUNCH, f"if (total % TILE_LENGTH != 0) return ge::GRAPH_FAILED; {LAUNCH}")),
    "the host wants even shares": (
        CORES, "would reject", host(LAUNCH, f"if (total % BLOCK_DIM != 0) return ge::GRAPH_FAILED; {LAUNCH}")),
    "the host wants a row in a tile": (
        BUFFERS, "would reject",
        host(FILLING_UB, f"{FILLING_UB} if ({DIM}(1) > tiling.get_tile()) return ge::GRAPH_FAILED;")),
    "no tail": (TILE, "would go past", kernel(COUNT, "tile_")),
    "the last core takes the rest": (
        CORES, "would go past", host(SHARE, f"({DIM}(0) + BLOCK_DIM - 1) / BLOCK_DIM * {DIM}(1)"),
        kernel(LENGTH, "GetBlockIdx() == GetBlockNum() - 1 ? tiling.total - start : tiling.share")),
    "a table of the cores' lengths": (
        CORES, "an entry for each core", kernel(LENGTH, "tiling.lengths[GetBlockIdx()]"),
        ("op_host/NAME_tiling.h", "END_TILING", "TILING_DATA_FIELD_DEF_ARR(uint64_t, 8, lengths);\nEND_TILING")),
    "a tail that the model cannot follow": (
        TILE, "cannot be followed", kernel(COUNT, "tile_"),
        kernel(LOOP, "if (uint32_t rest = length_ % 128) { CopyIn(length_ - rest, rest); Compute(rest); "
               "CopyOut(length_ - rest, rest); } for (uint64_t i = 0; i < length_ / tile_; i++) { "
               "uint64_t done = i * tile_;")),
    "a bias as long as a tile": (
        TILE, "bytes of `b`", *SECOND_INPUT, *SCRATCH, kernel(MULS, "Add(y, x, buf_.Get<T>(), count);"),
        kernel(LOOP, f"DataCopy(buf_.Get<T>(), bGm_, tile_); PipeBarrier<PIPE_ALL>(); {LOOP}")),
    "a scale for each block": (
        TILE, "other elements of `b`", *SECOND_INPUT, kernel("static_cast<T>(3)", "scale"),
        kernel("Compute(count);", "Compute(count, bGm_.GetValue(done / 128));"),
        kernel("Compute(uint32_t count)", "Compute(uint32_t count, T scale)")),
    "a first tile that is always full": (
        TILE, "would go past", host(LAUNCH, f"if (total < 1024) return ge::GRAPH_FAILED; {LAUNCH}"),
        kernel(COUNT, f"done == 0 ? tile_ : {COUNT}")),
    "scratch for a few repeats": (
        TILE, "more of `buf_`", SCRATCH[0],
        kernel("pipe_.InitBuffer(in", "pipe_.InitBuffer(buf_, 1024); pipe_.InitBuffer(in"),
        kernel(MULS, "auto w = buf_.Get<T>(); const uint8_t times = tile_ * sizeof(T) / 256; "
               "Abs(w, x, 256 / sizeof(T), times, {1, 1, 8, 8}); Exp(y, w, 256 / sizeof(T), times, {1, 1, 8, 8});")),
    "blocks in reverse": (
        TILE, "would come from other elements", kernel("CopyOut(done,", "CopyOut(length_ - done - count,")),
    "the kernel has its own step": (
        BUFFERS, "other parts of `y`", kernel("done += tile_", "done += 94208 / sizeof(T)")),
}  # fmt: skip


def fixed(path, rule):
    result = kernlint.fix(path, select=[rule], verify=False, unsafe=True)
    return " ".join(each.refusal for each in result.fixes), {path.parent.name for path in result.contents}


def operator(folder, rule, *edits):
    name = "soft_gate" if rule == BUFFERS else "triple"
    named = ((path.replace("NAME", name), old, new) for path, old, new in edits)
    return copied(FIXTURES / "cases/operators" / name, folder / name, *named)


@pytest.mark.parametrize("name", TRAPS)
def test_a_split_that_changes_the_work_is_refused(tmp_path, name):
    rule, reason, *edits = TRAPS[name]
    refusals, edited = fixed(operator(tmp_path, rule, *edits), rule)
    assert reason in refusals
    assert not edited


def test_a_tile_keeps_room_for_one_long_row(tmp_path):
    rows = f"uint64_t cols = {DIM}(1); uint32_t rows = ubBytes / 2 / (cols * width); tiling.set_tile(rows * cols);"
    check = f"if ({DIM}(1) == 0 || {DIM}(1) > ubBytes / 2 / width) return ge::GRAPH_FAILED;"
    assert "op_host" not in fixed(operator(tmp_path, BUFFERS, host(FILLING_UB, check + rows)), BUFFERS)[1]


@pytest.mark.parametrize(
    "work",
    [
        "Adds(y, x, -x.GetValue(0), count);",
        "Mul(y, x, x[tile_ / 2], tile_ / 2); Abs(y[tile_ / 2], x[tile_ / 2], tile_ / 2);",
        f"{MULS} Duplicate(y, static_cast<T>(0), 8);",
        f"{MULS} Mins(y, y, static_cast<T>(60000), 64, 2, {{1, 1, 8, 8}});",
        f"if (x.GetValue(0) < -1e30f) {{ Duplicate(y, static_cast<T>(0), count); }} else {{ {MULS} }}",
    ],
)
def test_work_on_a_part_of_each_tile_is_not_reported(tmp_path, work):
    assert fixed(operator(tmp_path, TILE, kernel(MULS, work)), TILE) == ("", set())


@pytest.mark.parametrize(("factor", "edited"), [("3", {"op_host"}), ("1", set())])
def test_two_arms_must_give_their_tiles_the_same_scalars(tmp_path, factor, edited):
    arms = f"if (done < 128) {{ Muls(y, x, static_cast<T>({factor}), count); }} else {{ {MULS} }}"
    given = kernel("Compute(count)", "Compute(done, count)"), kernel("Compute(uint32", "Compute(uint64_t done, uint32")
    assert fixed(operator(tmp_path, TILE, *given, kernel(MULS, arms)), TILE) == ("", edited)


def test_two_regions_of_one_buffer_are_no_parts_of_a_tile(tmp_path):
    work = "auto a = buf_.Get<T>(); auto b = a[tile_]; Abs(a, x, count); Exp(b, x, count); Add(y, a, b, count);"
    assert fixed(operator(tmp_path, TILE, *SCRATCH, kernel(MULS, work)), TILE) == ("", {"op_host"})


@pytest.mark.parametrize(
    ("name", "reason", "edits"),
    [
        ("one_core", "left in `ones`", [
            ("TPipe pipe;", "TPipe pipe; TBuf<TPosition::VECCALC> ones; pipe.InitBuffer(ones, TILE * sizeof(float));"),
            ("Muls(b, a, 2.0f,", "if (at == 0) Duplicate(ones.Get<float>(), 1.0f, TILE); Add(b, a, ones.Get<float>(),"),
        ]),
        ("own_count", "would go past", [
            ("1 << 20", "8 * 2048 * 33"), ("SHARE / TILES", "2048"), ("i < TILES; i++", "i < SHARE; i += TILE"),
            ("i * TILE;", "i;"),
        ]),
    ],
    ids=["a buffer that the first pass fills", "a share that is no multiple of the tile"],
)  # fmt: skip
def test_a_program_keeps_its_cores(tmp_path, name, reason, edits):
    text = (FIXTURES / "rules" / CORES / f"{name}.asc").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (path := tmp_path / "program.asc").write_text(text)
    refusals, edited = fixed(path, CORES)
    assert reason in refusals
    assert not edited
