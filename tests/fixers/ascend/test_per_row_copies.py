import shutil

import pytest
from support.ascend import unit_of
from support.command import FIXTURES, findings, kernlint
from support.streams import after, edited

from kernlint import lint
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND310B, ASCEND310P, ASCEND910B, ASCEND950
from kernlint.checks.ascend import per_row_load, per_row_store
from kernlint.fixers.ascend.per_row_copies import fix
from kernlint.fixers.registry import Refusal
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Verdict

NEGATE = (FIXTURES / "fixers/negate_rows.asc").read_text()
GATHER = (FIXTURES / "cases/fixes/gather_rows.asc").read_text()
COLUMN_MAX = (FIXTURES / "cases/fixes/column_max.asc").read_text()
ROW_BY_ROW = COLUMN_MAX.replace("load{static_cast<uint16_t>(rows),", "load{1,").replace(
    "    DataCopyPad(in, xGm, load, DataCopyPadExtParams<float>{false, 0, 0, 0.0f});\n",
    "    for (uint32_t r = 0; r < rows; r++) {\n"
    "        DataCopyPad(in[r * pitch], xGm[r * cols], load, DataCopyPadExtParams<float>{false, 0, 0, 0.0f});\n"
    "    }\n",
)
WRAPPED = GATHER.replace("DataCopy(yGm_[i * COLS], row, COLS);", "Write(yGm_, i * COLS, row, COLS);").replace(
    "class MoveRows",
    """template <typename T>
__aicore__ inline void Write(GlobalTensor<T>& to, uint64_t at, const LocalTensor<T>& from, uint32_t count)
{
    DataCopyPad(to[at], from, {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0});
}

class MoveRows""",
)
IN_A_TBUF = edited(
    GATHER,
    ("TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue_", "TBuf<> buffer_"),
    ("queue_, 2,", "buffer_,"),
    ("queue_.AllocTensor<float>()", "buffer_.Get<float>()"),
    ("queue_.EnQue(row);", "SetFlag<HardEvent::MTE2_MTE3>(0);"),
    ("row = queue_.DeQue<float>();", "WaitFlag<HardEvent::MTE2_MTE3>(0);"),
    ("queue_.FreeTensor(row);", "PipeBarrier<PIPE_ALL>();"),
)
GET = "LocalTensor<float> row = buffer_.Get<float>();"
HELD = edited(IN_A_TBUF, (GET, ""), ("for (uint64_t i", f"{GET}\n        for (uint64_t i"))
BOTH = ("--select", "per-row-store,per-row-load")


@pytest.fixture
def folder(tmp_path):
    shutil.copy(FIXTURES / "cases/fixes/host.h", tmp_path)
    return tmp_path


def candidates(folder, text, rule=per_row_store, target=ASCEND950):
    unit = unit_of(folder, text, name="rows.asc", options=Options(target=target))
    return unit, fix(next(rule.check(unit)), unit)


@pytest.mark.parametrize(
    ("text", "shapes"),
    [(NEGATE, ["1 1", "65 8", "131 333", "9 15000"]), (ROW_BY_ROW, ["1 1", "33 577", "5000 3"]), (WRAPPED, ["65"])],
    ids=["through helpers", "rows that lie in UB", "through a shared wrapper"],
)
def test_rows_are_batched_and_other_shapes_still_pass(folder, text, shapes):
    (folder / "rows.asc").write_text(text)
    (folder / "kernlint.toml").write_text("bounds = { cols = 1000 }" if text is ROW_BY_ROW else "")
    done = kernlint("rows.asc", "--fix", *BOTH, cwd=folder)
    assert done.returncode == 0, done.stdout
    assert findings("rows.asc", *BOTH, cwd=folder) == []
    for shape in shapes:
        run = kernlint("sim", "rows.asc", "--", *shape.split(), cwd=folder)
        assert (run.returncode, "PASSED" in run.stdout) == (0, True), run.stdout


def test_the_batch_shrinks_to_the_ub_that_is_left(folder):
    crowded = GATHER.replace("    TPipe pipe_;", "    TPipe pipe_;\n    TBuf<> big_;").replace(
        "        rows_ = rows;", "        rows_ = rows;\n        pipe_.InitBuffer(big_, 248 * 1024 - 5 * 256);"
    )
    assert [each.title for each in candidates(folder, crowded)[1]] == ["store 5 rows at a time through `queue_`"]
    with pytest.raises(Refusal, match="no second row fits"):
        candidates(folder, crowded.replace("5 * 256", "256"))


def rewritten(folder, text):
    (data,) = apply_edits(candidates(folder, text)[1][0].edits).values()
    return " ".join(data.decode().split())


def test_a_queue_with_one_buffer_gets_a_second_where_that_fits(folder):
    single = edited(GATHER, ("queue_, 2,", "queue_, 1,"))
    assert "(queue_, 2, STORE_MAX_ROWS" in rewritten(folder, single)
    crowded = edited(
        single, after("TPipe pipe_;", "TBuf<> big_;"), after("rows_ = rows;", "pipe_.InitBuffer(big_, 253952 - 384);")
    )
    assert "(queue_, 1, STORE_MAX_ROWS" in rewritten(folder, crowded)
    at_run_time = rewritten(folder, edited(NEGATE, ("outQueue_, 2,", "outQueue_, 1,")))
    assert "storeBuffers = (2 * storeMaxRows_ * storeSlotBytes_ + otherBytes <= 253952) ? 2 : 1;" in at_run_time


def test_waits_move_into_the_flush_unless_they_may_order_another_buffer(folder):
    flush = "if (++storeSlot == storeRows) { SetFlag<HardEvent::MTE2_MTE3>(0);"
    assert flush in rewritten(folder, IN_A_TBUF)
    with_scratch = edited(
        IN_A_TBUF,
        after("TPipe pipe_;", "TBuf<> other_;"),
        after("rows_ = rows;", "pipe_.InitBuffer(other_, 32);"),
        after(GET, "DataCopy(other_.Get<float>(), xGm_, 8);"),
    )
    assert "WaitFlag<HardEvent::MTE2_MTE3>(0); if (storeSlot == 0)" in rewritten(folder, with_scratch)


def test_instantiations_with_other_sizes_share_one_general_rewrite(folder):
    eight = edited(NEGATE, ("cols_ = cols;", "cols_ = cols = 8;"), (" + 64);", ");"))
    assert "storeSlotBytes_ = cols * sizeof(T);" in rewritten(folder, eight)
    entry = "__global__ __aicore__ void Half(GM_ADDR x, GM_ADDR y, uint32_t n)"
    both = f"{eight}\n{entry} {{ NegateRows<half> op; op.Init(x, y, 8); op.Process(n); }}"
    assert "storeSlotBytes_ = (cols * sizeof(T) + 31) / 32 * 32;" in rewritten(folder, both)
    with pytest.raises(Refusal, match="`Half` also runs the loop"):
        candidates(folder, edited(both, ("CopyOut(r);", "CopyOut(r); if constexpr (sizeof(T) == 2) r += r % 3;")))


def test_comments_and_pragmas_stay_with_their_code(folder):
    text = edited(
        GATHER, ("row, COLS);", "row, /* floats */ COLS);"), ("        for (uint64_t", "#pragma unroll\nfor (uint64_t")
    )
    fixed = rewritten(folder, text)
    assert "storeRowsLeft = rows_; #pragma unroll for (" in fixed
    assert "/* floats */ if (storeSlot == 0)" in fixed


def test_a_queue_of_a_base_class_is_batched_unless_a_sibling_shares_it(folder):
    queue = "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue_;"
    text = edited(GATHER, (queue, ""), ("class MoveRows {", f"struct Base {{\n{queue}\n}};\nclass MoveRows : Base {{"))
    assert "rows_; static constexpr uint32_t STORE_SLOT_BYTES" in rewritten(folder, text)
    with pytest.raises(Refusal, match="other derived classes"):
        candidates(folder, f"{text}\nstruct Sibling : Base {{}};")


TOTAL = """LocalTensor<float> all = queue_.AllocTensor<float>();
    DataCopy(all, xGm_, COLS); queue_.EnQue(all); all = queue_.DeQue<float>();
    DataCopy(yGm_[rows_ * COLS], all, COLS); queue_.FreeTensor(all);"""
LOOP_END = "queue_.FreeTensor(row);\n        }"
SHARED = edited(GATHER, after(LOOP_END, TOTAL))
CLEARED = edited(IN_A_TBUF, after("COLS * sizeof(float));", "Duplicate(buffer_.Get<float>(), 0.0f, COLS);"))


def test_a_buffer_that_other_code_uses_grows_and_that_code_stays(folder):
    fixed = rewritten(folder, edited(SHARED, ("queue_, 2,", "queue_, 1,")))
    assert "(queue_, 1, STORE_MAX_ROWS * STORE_SLOT_BYTES)" in fixed
    assert " ".join(TOTAL.split()) in fixed
    assert "storeBatch" in rewritten(folder, CLEARED)


def test_short_rows_share_a_buffer_that_holds_tiles_elsewhere_and_take_no_more_ub(folder):
    text = edited(SHARED, ("2, COLS * sizeof(float)", "2, 120 * 1024"), ("y, rows * COLS)", "y)"))
    fixed = rewritten(folder, text)
    assert "STORE_SLOT_BYTES = 128;" in fixed
    assert "InitBuffer(queue_, 2, 120 * 1024)" in fixed


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        (SHARED, "DataCopy(all, xGm_, COLS);", "DataCopy(all, xGm_, 8);", "reads only what was written to `queue_`"),
        (SHARED, "DataCopy(all, xGm_, COLS);", "DataCopy(all, xGm_, all.GetSize());", "asks a tensor for its size"),
        (SHARED, "queue_.EnQue(all);", "queue_.EnQue(all); Inspect(all);", "`Inspect` on line"),
        (GATHER, "for (uint64_t i", "queue_.EnQue(queue_.AllocTensor<float>()); for (uint64_t i", "another is held"),
        (GATHER, "for (uint64_t i", f"{TOTAL.replace('all = queue_.De', '//')} for (uint64_t i", "may leave a tensor"),
        (CLEARED, "index * COLS], COLS", "index * COLS], 8", "left in `buffer_` earlier"),
        (
            edited(IN_A_TBUF, ("for (uint64_t i", "auto first = buffer_.Get<float>(); for (uint64_t i")),
            "DataCopy(row, xGm_[",
            "DataCopy(first, xGm_[",
            "taken from `buffer_` outside the loop",
        ),
    ],
)
def test_other_uses_that_a_batch_would_disturb_are_refused(folder, text, old, new, reason):
    with pytest.raises(Refusal, match=reason):
        candidates(folder, edited(text, (old, new)))


def test_a_row_that_either_arm_fills_is_batched(folder):
    work = "AscendC::Muls(y, x, T(-1), cols_);"
    either = f"if (x.GetValue(0) > 0) {{ {work} }} else {{ AscendC::Duplicate(y, T(0), cols_); }}"
    assert "storeBatch_" in rewritten(folder, edited(NEGATE, (work, either)))


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        (per_row_store, "storeRowsLeft_ < storeMaxRows_ ? storeRowsLeft_ : storeMaxRows_", "storeMaxRows_"),
        (per_row_store, "(cols * sizeof(T) + 64 + 31) / 32 * 32", "cols * sizeof(T) + 64"),
        (per_row_store, "(storeSlotBytes_ - row.blockLen) / 32", "0"),
        (per_row_store, "outQueue_.EnQue(storeBatch_);\n            storeBatch_ = outQueue_.DeQue<T>();", ""),
        (per_row_store, "2, storeMaxRows_ * storeSlotBytes_", "2, storeSlotBytes_"),
        (per_row_store, "2, storeMaxRows_ * storeSlotBytes_", "2, 16 * storeMaxRows_ * storeSlotBytes_"),
        (per_row_store, "if (storeSlot_ == 0) {\n            storeGm_", "{\n            storeGm_"),
        (per_row_store, "outQueue_.FreeTensor(storeBatch_);", ""),
        (per_row_load, "loadRowsLeft_ -= loadRows_;", ""),
        (per_row_load, "inQueue_.EnQue(loadBatch_);\n            loadBatch_ = inQueue_.DeQue<T>();", ""),
        (per_row_load, "loadBatch_[loadSlot_ * loadSlotBytes_ / sizeof(T)]", "loadBatch_"),
    ],
)
def test_a_wrong_rewrite_is_refuted(folder, rule, right, wrong):
    unit, (candidate, _) = candidates(folder, NEGATE, rule)
    ((path, data),) = apply_edits(candidate.edits).items()
    assert right.encode() in data
    change = Change(unit.project, {path: data.replace(right.encode(), wrong.encode())}, unit.options)
    assert candidate.verify(change).verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        (GATHER, "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1>", "TQue<TPosition::VECIN, 1>", "does not order"),
        (GATHER, "DataCopy(row, xGm_[", "DataCopy(row, yGm_[", "never accesses what line"),
        (GATHER, "queue_.EnQue(row);", "queue_.EnQue(row); Trace(i + 1);", "`Trace` on line 29 cannot be followed"),
        (GATHER, "queue_.FreeTensor(row);", "if (i % 2) queue_.FreeTensor(row);", "just once in each pass"),
        (GATHER, "index * COLS], COLS", "index * COLS], row.GetSize()", "asks a tensor for its size"),
        (GATHER, "VECOUT, 1>", "VECOUT, 1, &config>", "TQueConfig"),
        (IN_A_TBUF, "DataCopy(row, xGm_[", "if (index > 0) DataCopy(row, xGm_[", "in some passes; the rest is kept"),
        (IN_A_TBUF, "index * COLS], COLS", "index * COLS], i == 0 ? COLS : 8", "in some passes; the rest is kept"),
        (HELD, GET, f"{GET} auto same = row;", "`row` is also used outside"),
        (HELD, GET, f"const {GET}", "its tensor is `const`"),
        (NEGATE, "AscendC::Muls(", "if (x.GetValue(0) < 0) return; AscendC::Muls(", "just once in each pass"),
        (NEGATE, "yGm_[r * cols_]", "yGm_[r * uint16_t(cols_)]", "converts to `uint16_t`"),
        (NEGATE, "yGm_[r * cols_]", "yGm_[uint8_t(r) * cols_]", "converts to `uint8_t`"),
        (NEGATE, "Muls(y, x, T(-1), cols_)", "Sub(y, y, x, cols_)", "before it is written"),
        (
            NEGATE,
            "private:",
            "    __aicore__ void Again() { if constexpr (false) CopyOut(0); }\nprivate:",
            "also used outside",
        ),
    ],
)
def test_refusals(folder, text, old, new, reason):
    assert old in text
    with pytest.raises(Refusal, match=reason):
        candidates(folder, text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("chip", "element", "is_refused"),
    [
        (ASCEND310P, "float", True),
        (ASCEND310B, "int64_t", True),
        (ASCEND310B, "float", False),
        (ASCEND910B, "int64_t", False),
    ],
)
def test_no_copy_is_written_that_the_chip_lacks_for_the_type(folder, chip, element, is_refused):
    text = edited(GATHER, ("// kernlint: target=ascend950\n", ""), ("COLS = 32", "COLS = 21")).replace("float", element)
    if is_refused:
        with pytest.raises(Refusal, match=f"`DataCopyPad`, which {chip.name} lacks for `{element}`"):
            candidates(folder, text, target=chip)
    else:
        _, (first, *_) = candidates(folder, text, target=chip)
        assert "DataCopyPad(" in str(first.edits)


@pytest.mark.parametrize(("length", "count"), [("cols", 1), ("tileCols", 0)])
def test_a_row_whose_length_is_named_like_a_tile_is_not_reported(tmp_path, length, count):
    source = f"""__aicore__ inline void Out(GlobalTensor<float> y, LocalTensor<float> ub, uint32_t n, uint32_t {length},
                                            uint32_t pitch)
    {{
        DataCopyExtParams row{{1, {length} * 4, 0, 0, 0}};
        for (uint32_t i = 0; i < n; i++) DataCopyPad(y[i * {length}], ub[i * pitch], row);
    }}"""
    assert len(lint(tmp_path / "k.cpp", source=source, select=["per-row-store"])) == count
