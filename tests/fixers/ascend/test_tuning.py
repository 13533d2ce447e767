"""Tiles, cores and second buffers that are set together with the host."""

import re
import shutil

import pytest
from support.command import FIXTURES
from support.operators import copied

import kernlint
from kernlint.analyzer.ascend.tuning.knobs import Influence, core_knobs, tile_knobs
from kernlint.analyzer.ascend.tuning.tiled import tiled_kernels
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B
from kernlint.fixers.ascend.tuning.pinned import pinned_by_tests
from kernlint.verifier.change import Change
from kernlint.verifier.claims import Choice, Claim, Measure, Retiling
from kernlint.verifier.program.tuning import joint_search

OPERATORS = FIXTURES / "cases" / "operators"
TILE, CORES, BUFFERS = "small-tile", "idle-cores", "single-buffered-queue"
SHARE = "((total + BLOCK_DIM - 1) / BLOCK_DIM + 7) / 8 * 8"
MULS = "Muls(y, x, static_cast<T>(3), count);"
RAGGED = (SHARE, "(total + BLOCK_DIM - 1) / BLOCK_DIM")
PADDED_STORE = "DataCopyPad(yGm_[offset], y, copy)"
NO_CORES = """if (context->GetInputShape(0)->GetStorageShape().GetShapeSize() == 0) {
    context->SetBlockDim(0);
    return ge::GRAPH_SUCCESS;
}"""
DIVISION = "ubBytes / 2 / 256 * 256 / width"


def operator(folder, name, host=(), kernel=()):
    edits = [(f"op_host/{name}.cpp", *each) for each in host] + [(f"op_kernel/{name}.cpp", *each) for each in kernel]
    return copied(OPERATORS / name, folder / name, *edits)


def proposed(path, rule):
    """The refusals, and the new text of all edited files."""
    result = kernlint.fix(path, select=[rule], verify=False, unsafe=True)
    return [fix.refusal for fix in result.fixes if fix.refusal], b"".join(result.contents.values()).decode()


@pytest.mark.parametrize(
    ("rule", "host", "kernel", "written"),
    [
        (TILE, [], [], ["TILE_LENGTH = 2048;"]),
        (CORES, [RAGGED], [(PADDED_STORE, "DataCopy(yGm_[offset], y, count)")], ["- 1) / coreLimit + 7) / 8 * 8);"]),
        (TILE, [("constexpr uint32_t TILE_LENGTH = 128;", "#define TILE_LENGTH 128U")], [], ["TILE_LENGTH 2048U"]),
        (TILE, [("tile(TILE_LENGTH)", "tile(total > 128 ? 128 : total)")], [], ["total > 2048 ? 2048 : total"]),
        (CORES, [], [], ["total < 98304 ? BLOCK_DIM : chip.GetCoreNumAiv();", "(total + coreLimit - 1) / coreLimit"]),
        (
            CORES,
            [("auto chip =", "// "), ('#include "tiling/platform/platform_ascendc.h"', "")],
            [],
            ["platform_ascendc.h", "PlatformAscendC platform(context->GetPlatformInfo());", "platform.GetCoreNumAiv()"],
        ),
    ],
)
def test_the_number_is_found_however_it_is_spelled(tmp_path, rule, host, kernel, written):
    refusals, text = proposed(operator(tmp_path, "triple", host, kernel), rule)
    assert refusals == []
    assert [each for each in written if each not in text] == []


@pytest.mark.parametrize(
    ("rule", "host", "kernel", "reason"),
    [
        (CORES, [(SHARE, "total / BLOCK_DIM")], [], "drops a remainder"),
        (CORES, [RAGGED], [(PADDED_STORE, "DataCopy(yGm_[offset], y, (count + 7) / 8 * 8)")], "only whole blocks"),
        (
            CORES,
            [RAGGED],
            [(PADDED_STORE, "DataCopy(yGm_[offset], y, count)"), ("left < tiling.share ? left : ", "")],
            "only whole blocks",
        ),
        (TILE, [], [("(3), count)", "(3), static_cast<uint8_t>(count))")], "8 bits"),
        (TILE, [], [("outQueue_, 2, tile_", "outQueue_, 2, 128")], "whose size stays"),
        (TILE, [("namespace ge {", "namespace ge {\nint Pad() { return optiling::TILE_LENGTH; }")], [], "also used at"),
        (TILE, [("tiling.set_total(total);", "tiling.set_total(total / TILE_LENGTH * TILE_LENGTH);")], [], "remainder"),
    ],
)
def test_a_number_that_something_else_relies_on_is_refused(tmp_path, rule, host, kernel, reason):
    refusals, text = proposed(operator(tmp_path, "triple", host, kernel), rule)
    assert text == ""
    assert reason in refusals[0]


@pytest.mark.parametrize(
    ("rule", "work"),
    [
        (TILE, "ReduceSum(y, x, y, count);"),
        (TILE, "Muls(y, x, static_cast<T>(count), count);"),
        (TILE, "CreateVecIndex(y, static_cast<T>(0), count);"),
        (CORES, "Muls(y, x, static_cast<T>(GetBlockIdx()), count);"),
        (CORES, MULS + " SyncAll();"),
        (CORES, MULS + " SetAtomicAdd<T>();"),
        (CORES, MULS + " yGm_.SetValue(0, 1);"),
    ],
)
def test_a_result_that_depends_on_the_split_is_not_reported(tmp_path, rule, work):
    assert proposed(operator(tmp_path, "triple", kernel=[(MULS, work)]), rule) == ([], "")


@pytest.mark.parametrize(
    ("division", "written"),
    [
        ("ubBytes / 2 / COPIES / 256 * 256 / width", "COPIES = 2;"),
        ("ubBytes / (width + width) / 64 * 64", "ubBytes / 2 / (width + width)"),
        ("ubBytes / (width == 4 ? 8 : 4) / 128 * 128", "(width == 4 ? 16 : 8)"),
    ],
)
def test_a_second_buffer_comes_with_room_for_it(tmp_path, division, written):
    host = [(DIVISION, division), ("namespace optiling {", "namespace optiling {\nconstexpr int COPIES = 1;")]
    kernel = [
        ("Queue_, 1,", "Queue_, DEPTH,"),
        ("template <typename T>\n", "constexpr int DEPTH = 1;\ntemplate <typename T>\n"),
    ]
    text = proposed(operator(tmp_path, "soft_gate", host, kernel), BUFFERS)[1]
    assert written in text
    assert "DEPTH = 2;" in text


@pytest.mark.parametrize(
    ("host", "kernel"),
    [
        ([("    SoftGateTiling tiling;", f"{NO_CORES}\n    SoftGateTiling tiling;")], []),
        ([], [("        xGm_.SetGlobalBuffer", "        if (length_ == 0) return;\n        xGm_.SetGlobalBuffer")]),
    ],
    ids=["the host launches nothing", "an idle core sets nothing up"],
)
def test_a_way_out_for_no_work_costs_no_guard_or_barrier(tmp_path, host, kernel):
    refusals, text = proposed(operator(tmp_path, "soft_gate", host, kernel), BUFFERS)
    assert refusals == []
    assert "Queue_, 2," in text
    assert "PIPE_MTE3" not in text


@pytest.mark.parametrize(("place", "written"), [("tile_", ["ubBytes / width / 13)"]), ("29440", [])])
def test_a_divisor_grows_until_the_tile_is_aligned_and_fixed_places_must_still_fit(tmp_path, place, written):
    # 10 would make room, but for tiles that end inside a block.
    kernel = [
        ("TPipe pipe_;", "TPipe pipe_; TBuf<> spare_;"),
        ("slope_ = ", "pipe_.InitBuffer(spare_, 6 * tile_ * sizeof(T)); slope_ = "),
        ("Mul(y, y, x, count);", f"auto s = spare_.template Get<T>()[{place}]; Abs(s, x, count); Mul(y, y, s, count);"),
    ]
    text = proposed(operator(tmp_path, "soft_gate", [(DIVISION, "ubBytes / width / 8")], kernel), BUFFERS)[1]
    assert re.findall(r"ubBytes / .*\)", text) == written


def test_a_tile_that_is_summed_keeps_its_length(tmp_path):
    folder = operator(tmp_path, "soft_gate", kernel=[("Mul(y, y, x, count);", "ReduceSum(y, x, y, count);")])
    (refusal,), text = proposed(folder, BUFFERS)
    assert text == ""
    assert "combines the elements of a tile" in refusal


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("own_count", ["CORES = 32;", "<<<32,"]),
        ("one_core", ["at = GetBlockIdx() * TILE; at < LENGTH; at += GetBlockNum() * TILE", "<<<48,"]),
    ],
)
def test_a_program_gets_more_cores(tmp_path, name, written):
    text = proposed(shutil.copy(FIXTURES / "rules" / CORES / f"{name}.asc", tmp_path), CORES)[1]
    assert [each for each in written if each not in text] == []


def test_a_count_is_found_in_a_structure_of_main(tmp_path):
    text = (FIXTURES / "rules" / CORES / "all.asc").read_text()
    launch = (
        "struct Grid { int rows; int columns; };\nconst Grid grid{2, 1};\nconst int cores = grid.rows;\nTwice<<<cores"
    )
    (path := tmp_path / "grid.asc").write_text(text.replace("Twice<<<48", launch))
    assert "grid{48, 1}" in proposed(path, CORES)[1]


def test_rows_in_a_pass_grow_though_each_row_is_summed(tmp_path):
    text = (
        (FIXTURES / "rules" / TILE / "summed.asc")
        .read_text()
        .replace("TILE = 128;", "ROWS = 2;\nconst int TILE = ROWS * 64;")
    )
    rows = "for (int r = 0; r < ROWS; r++) ReduceSum(b[r * 64], a[r * 64], b[r * 64], 64);"
    (path := tmp_path / "rows.asc").write_text(text.replace("ReduceSum(b, a, b, TILE);", rows))
    assert "ROWS = 32;" in proposed(path, TILE)[1]


def test_passes_whose_stores_overlap_stay_on_one_core(tmp_path):
    text = (FIXTURES / "rules" / CORES / "one_core.asc").read_text()
    (path := tmp_path / "overlap.asc").write_text(text.replace("at += TILE", "at += 1024"))
    assert "stores in another pass" in proposed(path, CORES)[0][0]


def placed(folder, *edits):
    return copied(FIXTURES / "rules" / TILE, folder, *(("placed.asc", *each) for each in edits)) / "placed.asc"


ARMS = "#if __NPU_ARCH__ == 3510\nconstexpr uint32_t ROOM = 8192;\n#else\nconstexpr uint32_t ROOM = 4096;\n#endif"

FOLLOWING = [("0, ROOM", "0, tile"), ("4 * ROOM, ROOM", "4 * tile, tile")]
ROWS = "{(uint16_t)(tile / 64), 8, 0, 0}"
IN_ROWS = [("[at], tile", f"[at], {ROWS}"), ("b, tile", f"b, {ROWS}"), ("f, tile", "f, 64, tile / 64, {1, 1, 8, 8}")]


def with_factor(address):
    declared = f"LocalTensor<float> k(TPosition::VECCALC, {address}, 8); Duplicate(k, 2.0f, 8); for ("
    return [("for (", declared), ("a, 2.0f", "a, k.GetValue(0)")]


@pytest.mark.parametrize(
    ("edits", "tiles"),
    [
        ([], [4096, 8192]),
        ([("constexpr uint32_t ROOM = 8192;", ARMS)], [4096]),
        ([("4 * ROOM, ROOM", "16384, ROOM")], [4096]),
        ([("4 * ROOM, ROOM", "8192, ROOM")], []),
        ([("0, ROOM", "0, 2048")], []),
        ([("0, ROOM", "0, 4096"), *IN_ROWS], [4096]),
        ([*FOLLOWING, *with_factor(65536)], [4096, 8192]),
        ([*FOLLOWING, *with_factor(16384)], []),
        (with_factor("16 * tile + 65536"), [4096]),
        (
            [
                ("LocalTensor<float> b(TPosition::VECCALC, 4 * ROOM", "LocalTensor<float> b(at, ROOM * sizeof(T)"),
                ("using", "using T = float; constexpr auto at = AscendC::TPosition::VECCALC; using"),
            ],
            [4096, 8192],
        ),
        ([("4 * ROOM, ROOM", "180224, ROOM")], []),
        ([("Muls(b, a, 2.0f, tile);", "Sigmoid(b, a, tile);")], []),
        ([("Muls(b, a, 2.0f, tile);", "Muls(b, a, 2.0f, tile); Duplicate(b, 0.0f, 8);")], []),
    ],
)
def test_a_tile_at_a_fixed_address_grows_only_into_free_room(tmp_path, edits, tiles):
    fixes = kernlint.fix(placed(tmp_path, *edits), select=[TILE], verify=False, unsafe=True).fixes
    titles = [title for fix in fixes if fix.applied for title in (fix.title, *dict(fix.alternatives))]
    assert [each.split(",")[0] for each in titles] == [f"change `tile` to {each}" for each in tiles]


def test_a_constant_that_main_shares_is_changed_only_where_the_launch_takes_it(tmp_path):
    shared = "tile = 2048; Warm(tile);\nstruct Plan { uint32_t step; };\nconst Plan plan{tile};"
    text = proposed(placed(tmp_path, ("tile = 2048;", shared), ("y, tile);", "y, plan.step);")), TILE)[1]
    assert "tile = 2048;" in text
    assert "plan{4096}" in text


def test_a_tile_of_8_kib_is_not_small_where_a_second_buffer_is_the_remedy_or_is_there(tmp_path):
    queued = operator(tmp_path, "triple", [("= 128;", "= 2048;")], [("Queue_, 2,", "Queue_, 1,")])
    alternating = placed(tmp_path / "placed", ("DataCopy(a,", "DataCopy(a[at / tile % 2 * tile],"))
    assert kernlint.lint(queued, alternating, select=[TILE]) == []


def test_each_type_has_its_own_tile_raised(tmp_path):
    folder = operator(tmp_path, "soft_gate", [(DIVISION, "width == 4 ? 128 : 64")], [("Queue_, 1,", "Queue_, 2,")])
    assert "width == 4 ? 2048 : 1024" in proposed(folder, TILE)[1]


def test_a_cap_on_the_chips_cores_is_raised(tmp_path):
    capped = """uint32_t cores = chip.GetCoreNumAiv();
    if (cores > BLOCK_DIM) cores = BLOCK_DIM;
    uint64_t ub = 0;
    chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
    context->SetBlockDim(cores);"""
    host = [("context->SetBlockDim(BLOCK_DIM);", capped), (SHARE, SHARE.replace("BLOCK_DIM", "cores"))]
    host.append(("tile(TILE_LENGTH)", "tile(ub / 32)"))
    assert "cores > coreLimit" in proposed(operator(tmp_path, "triple", host), CORES)[1]


@pytest.mark.parametrize(("other_tiles", "findings"), [("", 1), ("else Pass();", 0)])
def test_a_pipeline_by_hand_may_compute_under_a_condition(tmp_path, other_tiles, findings):
    passing = "void Pass() { outQueue_.EnQue(outQueue_.template AllocTensor<T>()); }"
    kernel = [
        ("Compute(count);", f"if (done + 1 <= length_) Compute(count); {other_tiles}"),
        ("private:", f"private: __aicore__ inline {passing}"),
    ]
    assert len(kernlint.lint(operator(tmp_path, "triple", kernel=kernel), select=[CORES])) == findings


def verified(folder, shape, *rules):
    (folder / "kernlint.toml").write_text(f'[[launch]]\ninput = {{ x = "float32[{shape}]" }}\n')
    return kernlint.fix(folder, select=rules, write=True).fixes


def test_cores_and_tile_are_verified_as_one_and_the_smallest_near_the_best_is_taken(tmp_path):
    test = "TEST(Triple, Tiles) {\n  EXPECT_EQ(data.total, 64);\n  EXPECT_EQ(data.tile, 128U);\n}"
    folder = operator(tmp_path, "triple")
    (folder / "tests/ut/op_host").mkdir(parents=True)
    (folder / "tests/ut/op_host/test_triple_tiling.cpp").write_text(test)
    cores, tile = verified(folder, 1 << 17, TILE, CORES)
    assert [(each.diagnostic.rule, each.applied) for each in (cores, tile)] == [(CORES, True), (TILE, True)]
    assert tile.evidence.reason.startswith(f"together with `{CORES}`, the outputs match")
    assert cores.evidence.cycles_after == tile.evidence.cycles_after < tile.evidence.cycles_before / 8
    others = [evidence.cycles_after for _, evidence in tile.alternatives]
    assert len(others) == 3
    assert tile.evidence.cycles_after <= 1.05 * min(others)
    assert "test_triple_tiling.cpp:3 expects exact values of `tile`" in tile.evidence.notes[-1]
    assert not any("expects" in each for each in cores.evidence.notes)
    assert kernlint.lint(folder / "op_kernel", select=[TILE, CORES]) == []


def test_a_larger_tile_can_beat_the_second_buffer_that_would_take_its_room(tmp_path):
    """The buffers are reported first, and gain. Made first, they would hold the tile to 1024."""
    path = shutil.copy(FIXTURES / "tuning" / "series.asc", tmp_path)
    (tile,) = kernlint.fix(path, select=[BUFFERS, TILE]).fixes
    assert (tile.status, tile.title) == ("verified", "change `TILE` to 2048, for tiles of 8,192 bytes")
    others = {title: evidence.cycles_after for title, evidence in tile.alternatives}
    both = others["give `in`, `out` 2 buffers, and change `TILE` to 1024, for tiles of 4,096 bytes"]
    assert tile.evidence.cycles_after < 0.95 * both


def test_the_buffers_of_a_combination_are_also_run_with_other_arguments(tmp_path):
    """The version with two buffers takes an argument for the constant that `main()` passes."""
    text = (FIXTURES / "tuning" / "series.asc").read_text().replace("TERMS = 20", "TERMS = 1").replace("0.01f", "gain")
    text = text.replace("GM_ADDR y)", "GM_ADDR y, float gain)").replace("(uint8_t*)y)", "(uint8_t*)y, 0.01f)")
    path = tmp_path / "series.asc"
    path.write_text(text)
    project = Project(tmp_path)
    claim = Claim((project.source(path).line_span(26),), (Measure.KERNEL,))

    def choice(buffers, tile):
        new = text.replace(", 1, TILE", ", 2, TILE").replace("gain, TILE", "0.01f, TILE") if buffers else text
        contents = {path: new.replace("TILE = 512", f"TILE = {512 << tile}").encode()}
        return Choice(Retiling("tune it", contents, (2048, 4096) * tile, (48,) * tile), claim, (buffers, tile))

    change = Change(project, {}, Options(target=ASCEND910B))
    evidence = joint_search(change, [choice(1, 1), choice(1, 0), choice(0, 1)])
    assert evidence.verdict == "refuted"
    assert "gain = " in evidence.reason


def test_a_split_that_only_the_sweep_shows_wrong_is_refuted(tmp_path):
    """Shares are rounded up to tiles, so with more cores some start past the end, which this kernel does not expect.

    The host's loop hides that from the model.
    """
    shape = "context->GetInputShape(0)->GetStorageShape()"
    product = f"1; for (size_t i = 0; i < {shape}.GetDimNum(); i++) total *= {shape}.GetDim(i)"
    host = [(SHARE, "((total + BLOCK_DIM - 1) / BLOCK_DIM + 4095) / 4096 * 4096"), (f"{shape}.GetShapeSize()", product)]
    kernel = [("start < tiling.total ? tiling.total - start : 0", "tiling.total - start")]
    (fix,) = verified(operator(tmp_path, "triple", host, kernel), 48 * 8192, CORES)
    assert (fix.applied, fix.status) == (False, "refuted")
    assert "a shape of the sweep" in fix.evidence.reason


@pytest.mark.parametrize(
    ("rule", "test", "pinned"),
    [
        (TILE, 'string expected = "64 32 128 ";', "`tile`"),
        (TILE, "ASSERT_EQ(128, tiling.get_tile());", "`tile`"),
        (CORES, "EXPECT_EQ(info.blockNum, static_cast<size_t>(2));", "the number of cores"),
        (TILE, "EXPECT_EQ(info.blockNum, 2); EXPECT_GT(data.tile, 0); EXPECT_EQ(data.tile, other.tile);", None),
    ],
)
def test_a_tiling_test_that_pins_a_changed_value_is_named(tmp_path, rule, test, pinned):
    folder = operator(tmp_path, "triple")
    (folder / "tests/ut/op_host").mkdir(parents=True)
    (folder / "tests/ut/op_host/test_triple_tiling.cpp").write_text(test)
    project = Project(folder)
    (tiled,) = tiled_kernels(TracedUnit(project.source(folder / "op_kernel/triple.cpp"), project, Options()))
    (knob, *_) = (tile_knobs if rule == TILE else core_knobs)(tiled)
    note = pinned_by_tests(Influence(tiled, knob.literals_in(tiled)))
    assert f"exact values of {pinned}," in note if pinned else note is None


@pytest.mark.parametrize("rule", [TILE, CORES])
def test_a_number_that_also_tiles_another_chips_kernel_stays(tmp_path, rule):
    path = operator(tmp_path, "triple", [('("ascend910b")', '("ascend910b").AddConfig("ascend950")')])
    kernel = path / "op_kernel" / "triple.cpp"
    kernel.with_stem("triple_apt").write_text(kernel.read_text().replace("outQueue_, 2, tile_", "outQueue_, 2, 128"))
    assert proposed(kernel, rule) == (["it also sizes the tiles of triple_apt.cpp"], "")
