"""Batches in the kind of loop that operators have: padded rows, several inputs, and widths from a tiling."""

import json
import shutil

import pytest
from support.ascend import unit_of
from support.command import FIXTURES, kernlint
from support.streams import after, edited

from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import ASCEND950
from kernlint.checks.ascend import per_row_load, per_row_store
from kernlint.fixers.ascend.per_row_copies import fix
from kernlint.fixers.registry import Refusal

SUBTRACT = (FIXTURES / "fixers/subtract_rows.asc").read_text()
NEGATE = (FIXTURES / "fixers/negate_rows.asc").read_text()
WINDOW = """struct Window {
    __aicore__ inline uint32_t Place(uint32_t row) const { return row * width + left; }
    __aicore__ inline void Store(GlobalTensor<float> gm, LocalTensor<float> ub, uint32_t rows, const Window& other)
    {
        for (uint32_t r = 0; r < rows; r++) {
            DataCopyPad(gm[Place(r)], ub[r * 24], DataCopyExtParams{1, 80, 0, 0, 0});
        }
    }
    uint32_t width, left;
};"""


@pytest.fixture
def folder(tmp_path):
    shutil.copy(FIXTURES / "cases/fixes/host.h", tmp_path)
    return tmp_path


def first_candidate(folder, text, rule=per_row_load):
    unit = unit_of(folder, text, name="rows.asc", options=Options(target=ASCEND950))
    return fix(next(rule.check(unit)), unit)[0]


def test_padded_rows_of_two_inputs_share_one_batch(folder):
    (folder / "rows.asc").write_text(SUBTRACT)
    done = kernlint("rows.asc", "--fix", "--select", "per-row-load", cwd=folder)
    assert "up to 16 rows at a time through `aQueue_` and `bQueue_`" in done.stdout
    fixed = (folder / "rows.asc").read_text()
    assert (done.returncode, fixed.count("if (loadSlot_ == 0)"), fixed.count("DataCopyExtParams load")) == (0, 1, 1)
    for shape in ("17 250", "3 15000"):
        run = kernlint("sim", "rows.asc", "--", *shape.split(), cwd=folder)
        assert (run.returncode, "PASSED" in run.stdout) == (0, True), run.stdout


@pytest.mark.parametrize(
    "change",
    [
        ("bQueue_, 1, padded_", "bQueue_, 2, padded_"),
        ("pipe_.InitBuffer(bQueue_,", "padded_ += 8; pipe_.InitBuffer(bQueue_,"),
        ("bQueue_.FreeTensor(b);", "{ bQueue_.FreeTensor(b); }"),
    ],
)
def test_queues_that_differ_are_batched_one_by_one(folder, change):
    assert first_candidate(folder, edited(SUBTRACT, change)).title.endswith("through `aQueue_`")


@pytest.mark.parametrize(("silenced", "batched"), ["ab", "ba"])
def test_a_suppressed_load_is_not_batched_beside_another(folder, silenced, batched):
    load = f"DataCopyPad({silenced}, {silenced}Gm_[r * cols_], row, pad);"
    marked = f"{load}  // kernlint: ignore[per-row-load]"
    (folder / "rows.asc").write_text(edited(SUBTRACT, (load, marked)))
    done = kernlint("rows.asc", "--fix", "--no-verify", "--unsafe-fixes", "--select", "per-row-load", cwd=folder)
    assert f"at a time through `{batched}Queue_`\n" in done.stdout
    assert marked in (folder / "rows.asc").read_text()


def test_a_baselined_load_is_not_batched_beside_another(folder):
    (folder / "rows.asc").write_text(SUBTRACT)
    flags = ("rows.asc", "--select", "per-row-load")
    kernlint(*flags, "--write-baseline", "old.json", cwd=folder)
    old = json.loads((folder / "old.json").read_text())
    old["findings"] = [each for each in old["findings"] if "bGm_" in each["code"]]
    (folder / "old.json").write_text(json.dumps(old))
    done = kernlint(*flags, "--baseline", "old.json", "--fix", "--no-verify", "--unsafe-fixes", cwd=folder)
    assert "at a time through `aQueue_`\n" in done.stdout


def test_sizes_that_a_helper_adds_up_are_each_worked_out(folder):
    text = SUBTRACT.replace("1, padded_ * sizeof(float))", "1, Take(padded_ * sizeof(float)))")
    helper = "uint32_t used_; __aicore__ uint32_t Take(uint32_t bytes) { used_ += bytes; return bytes; }"
    assert first_candidate(folder, edited(text, after("private:", helper))).title.endswith("through `aQueue_`")


@pytest.mark.parametrize(
    ("declared", "picked"),
    [
        ("Plan one{0, 0}, two{8, 0}; const Plan& part = r < 5 ? one : two;", "part"),
        ("Plan one{0, 0}, two{8, 0}; Plan* part = &one; if (r < 5) part = &two;", "(*part)"),
        ("const Plan parts[2] = {{0, 0}, {8, 0}};", "parts[r < 5]"),
        ("", "parts_[r % 2]"),
        ("", "pointer_[r % 2]"),
    ],
)
def test_a_member_of_a_structure_that_each_row_picks_is_no_fixed_offset(folder, declared, picked):
    def loaded(offset):
        members = after("private:", "Plan parts_[2]; const Plan* pointer_;")
        copy = ("DataCopyPad(a, aGm_[", f"{declared} DataCopyPad(a, aGm_[{offset}.rows + ")
        return first_candidate(folder, edited(SUBTRACT, members, copy)).title

    assert "aQueue_" not in loaded(picked)
    assert "aQueue_" in loaded("parts_[cols_ % 2]")


@pytest.mark.parametrize("picked", ["r < 5 ? pad : ones", "pads[r % 2]"])
def test_padding_that_each_row_picks_is_refused(folder, picked):
    kind = "DataCopyPadExtParams<float>"
    others = f"{kind} ones{{true, 0, 3, 1.0f}}; {kind} pads[2] = {{pad, ones}}; const {kind} own = {picked};"
    with pytest.raises(Refusal, match="the padding changes"):
        first_candidate(folder, edited(SUBTRACT, after("0.0f};", others), ("row, pad);", "row, own);")))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("cols_), 0.0f}", "cols_), r % 2 ? 1.0f : 0.0f}", "the padding changes"),
        ("outBytes = padded_ * sizeof(float)", "outBytes = padded_ * 480", "size of `yQueue_`"),
        ("outBytes = padded_ * sizeof(float)", "outBytes = plan.rows", "size of `yQueue_`"),
        ("static_cast<uint32_t>(cols_ * sizeof(float))", "static_cast<uint8_t>(cols_ * sizeof(float))", "row's length"),
    ],
)
def test_refusals(folder, old, new, reason):
    with pytest.raises(Refusal, match=reason):
        first_candidate(folder, edited(SUBTRACT, (old, new)))


def test_a_length_cut_to_16_bits_is_batched_only_if_long_rows_go_alone(folder):
    cut = NEGATE.replace("static_cast<uint32_t>(cols_", "static_cast<uint16_t>(cols_")
    assert "up to 64 rows" in first_candidate(folder, cut, per_row_store).title
    with pytest.raises(Refusal, match="keeps a row's length where it converts to `uint16_t`"):
        first_candidate(folder, edited(cut, ("cols * sizeof(T) + 64", "cols % 1024 * sizeof(T)")), per_row_store)


def test_the_distance_between_rows_may_be_a_member_that_a_helper_reads(folder):
    (data,) = apply_edits(first_candidate(folder, WINDOW, per_row_store).edits).values()
    assert b"gmGap = width * sizeof(float) - 80;" in data
    hidden, bound = (after("other)\n    {", f"const auto {each};") for each in ("width = 7", "[width, l] = other"))
    for change in (("gm[Place(r)]", "gm[other.Place(r)]"), hidden, bound):
        with pytest.raises(Refusal, match="depends on `width`"):
            first_candidate(folder, edited(WINDOW, change), per_row_store)
    with pytest.raises(Refusal, match="depends on `PITCH`"):
        first_candidate(folder, edited(f"#define PITCH width\n{WINDOW}", ("* width", "* PITCH"), hidden), per_row_store)
