"""Loops that only copy rows. The generated programs run these rewrites; here their text and refusals are checked."""

import pytest
from support.ascend import unit_of

from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND910B
from kernlint.checks.ascend import per_row_load, per_row_store
from kernlint.fixers.ascend.per_row_copies import fix
from kernlint.fixers.registry import Refusal

PARAMS = "DataCopyExtParams one{1, static_cast<uint32_t>(cols * sizeof(T)), 0, 0, 0};"
WRAPPER = f"""template <typename T>
__aicore__ void Put(GlobalTensor<T> to, LocalTensor<T> from, uint32_t cols) {{ {PARAMS} DataCopyPad(to, from, one); }}
"""


def rewritten(folder, body, head=""):
    text = f"""{head}template <typename T>
__aicore__ void Move(GlobalTensor<T> gm, LocalTensor<T> ub, uint32_t rows, uint32_t cols, uint32_t pitch, int64_t step)
{{
    {body}
}}"""
    unit = unit_of(folder, text, name="rows.asc", options=Options(target=ASCEND910B))
    (finding,) = (*per_row_load.check(unit), *per_row_store.check(unit))
    (data,) = apply_edits(fix(finding, unit)[0].edits).values()
    return " ".join(data.decode().split())


def test_gaps_that_nothing_proves_are_tested_at_run_time(tmp_path):
    fixed = rewritten(
        tmp_path, f"for (auto r = 2u; r <= rows; r++) {{ {PARAMS} DataCopyPad(gm[r * step], ub[r * pitch], one); }}"
    )
    assert "for (auto r = 2u, batchRows = r; r <= rows; r += batchRows)" in fixed
    assert "gmGap = step * sizeof(T) - static_cast<uint32_t>(cols * sizeof(T));" in fixed
    assert "maxRows = ubGap <= UINT16_MAX && gmGap <= INT32_MAX ? 4095 : 1;" in fixed
    assert "batchRows = rows - r + 1 < maxRows ? rows - r + 1 : maxRows;" in fixed
    assert fixed.count("DataCopyExtParams") == 1


def test_a_load_leaves_room_for_its_padding(tmp_path):
    fixed = rewritten(
        tmp_path,
        f"""{PARAMS} DataCopyPadExtParams<T> fill{{true, 0, static_cast<uint8_t>(step), 0}};
        for (uint32_t r = 0; r < rows; r++) DataCopyPad(ub[r * pitch], gm[r * cols], one, fill);""",
    )
    assert "ubGap = pitch * sizeof(T) - one.blockLen - fill.rightPadding * sizeof(T);" in fixed
    assert "gm[r * cols], batchParams, fill);" in fixed


@pytest.mark.parametrize(("bound", "opening"), [("rows", "{ if (rows > 0) { const"), ("16", "step) { const")])
def test_the_loop_goes_where_one_copy_surely_takes_all_rows(tmp_path, bound, opening):
    fixed = rewritten(
        tmp_path,
        f"""for (uint32_t r = 0; r < {bound}; r++) {{
            const int64_t from = (step + r) * 20;
            const uint32_t to = r * 128;
            DataCopyPad(gm[from], ub[to], DataCopyExtParams{{1, 20 * sizeof(T), 0, 0, 0}});
        }}""",
    )
    assert f"{opening} int64_t from = step * 20; const uint64_t ubGap" in fixed
    assert "DataCopyPad(gm[from], ub, batchParams);" in fixed
    assert "for (" not in fixed


def test_the_loop_stays_where_its_counter_makes_a_sum_wide(tmp_path):
    copy = "DataCopyPad(gm[(r + cols) * 20], ub[r * 128], DataCopyExtParams{1, 20 * sizeof(T), 0, 0, 0});"
    assert "r += batchRows" in rewritten(tmp_path, f"for (uint64_t r = 0; r < 16; r++) {copy}")


def test_a_cursor_moves_by_the_batch(tmp_path):
    body = "for (uint32_t r = 0; r < rows; r++) { DataCopy(gm[step], ub[r * 32], 32); step += 32; }"
    assert "DataCopy(gm[step], ub[r * 32], batchRows * 32); step += batchRows * 32;" in rewritten(tmp_path, body)


def test_a_wrapper_stays_for_its_other_callers(tmp_path):
    body = "for (uint32_t r = 0; r < rows; r++) { Put(gm[r * cols], ub[r * pitch], cols); } Put(gm, ub, 1);"
    fixed = rewritten(tmp_path, body, WRAPPER)
    assert "DataCopyPad(gm[r * cols], ub[r * pitch], batchParams); } Put(gm, ub, 1);" in fixed
    assert " ".join(WRAPPER.split()) in fixed


ASSIGNS = f"""{PARAMS} int64_t at = 0;
    for (uint32_t r = 0; r < rows; r++) {{ at = r * step; DataCopyPad(gm[at], ub[r * pitch], one); }}"""


def test_an_offset_that_is_declared_outside_may_be_assigned_again(tmp_path):
    assert "r += batchRows" in rewritten(tmp_path, f"{ASSIGNS} at = 5; gm.SetValue(at, 0);")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("one); }", "one); } gm.SetValue(at, 0);", "what the last pass leaves in `at`"),
        ("one); }", "one); } if (cols) { at = 1; } gm.SetValue(at, 0);", "what the last pass leaves in `at`"),
        ("at = 0;", "at = 0; at = 1; int64_t& same = at;", "what the last pass leaves in `at`"),
        ("at = r * step;", "at = r * step; cols = r;", "what the last pass leaves in `cols`"),
        ("at = r * step;", "at = r * step; table[r] = 1;", "does more than work out what to copy"),
        ("at = r * step;", "at = r * step; static int calls = 0;", "does more than work out what to copy"),
        ("at = r * step;", "at = uint8_t(r) * step;", "converts to `uint8_t`"),
        ("at = r * step;", "at = Start(r, step);", "not known at the copy"),
    ],
)
def test_refusals(tmp_path, old, new, reason):
    head = "int table[9];\n__aicore__ int64_t Start(uint32_t row, int64_t width) { return row * width; }\n"
    with pytest.raises(Refusal, match=reason):
        rewritten(tmp_path, ASSIGNS.replace(old, new, 1), head)
