"""Tiles, cores and second buffers that are set together with the host."""

import shutil

import pytest
from support.command import FIXTURES
from support.operators import copied

import kernlint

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


def verified(folder, rule, shape):
    (folder / "kernlint.toml").write_text(f'[[launch]]\ninput = {{ x = "float32[{shape}]" }}\n')
    return kernlint.fix(folder, select=[rule]).fixes[0]


def test_the_search_takes_the_smallest_tile_near_the_best(tmp_path):
    fix = verified(operator(tmp_path, "triple"), TILE, 1 << 17)
    assert (fix.applied, fix.status) == (True, "verified")
    assert fix.evidence.cycles_before > 8 * fix.evidence.cycles_after
    others = [evidence.cycles_after for _, evidence in fix.alternatives]
    assert len(others) == 2
    assert fix.evidence.cycles_after <= 1.05 * min(others)


def test_a_split_that_only_the_sweep_shows_wrong_is_refuted(tmp_path):
    """Shares are rounded up to tiles, so with more cores some start past the end, which this kernel does not expect.

    The host's loop hides that from the model.
    """
    shape = "context->GetInputShape(0)->GetStorageShape()"
    product = f"1; for (size_t i = 0; i < {shape}.GetDimNum(); i++) total *= {shape}.GetDim(i)"
    host = [(SHARE, "((total + BLOCK_DIM - 1) / BLOCK_DIM + 4095) / 4096 * 4096"), (f"{shape}.GetShapeSize()", product)]
    kernel = [("start < tiling.total ? tiling.total - start : 0", "tiling.total - start")]
    fix = verified(operator(tmp_path, "triple", host, kernel), CORES, 48 * 8192)
    assert (fix.applied, fix.status) == (False, "refuted")
    assert "a shape of the sweep" in fix.evidence.reason
