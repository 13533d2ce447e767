"""The runs that the verifier derives from a launch, and its judge of correctness fixes."""

import pytest
from support.streams import HOST_TILED, ONE_SHAPE, SCALE, edited, program

import kernlint
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.verifier.ascend import repair_verifier
from kernlint.verifier.change import Change
from kernlint.verifier.lines import LineMap, Lines
from kernlint.verifier.program.program_sizes import numeric_defaults

ENTRY = """
struct ScaleTiling {
    uint32_t length, tile;
};
extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR tiling)
{
    const ScaleTiling data = *(ScaleTiling*)tiling;
    Scale op;
    op.Init(x, y, data.length, data.tile);
    op.Process();
}
"""
ONE_PASS_TEST = """
#include "gtest/gtest.h"
#include "tikicpulib.h"
#include "../../../op_kernel/scale.cpp"
TEST(scale, one_tile)
{
    uint8_t* x = (uint8_t*)AscendC::GmAlloc(8192);
    uint8_t* y = (uint8_t*)AscendC::GmAlloc(8192);
    uint8_t* tiling = (uint8_t*)AscendC::GmAlloc(sizeof(ScaleTiling));
    ((ScaleTiling*)tiling)->length = 2048;
    ((ScaleTiling*)tiling)->tile = 2048;
    ICPU_RUN_KF(scale, 1, x, y, tiling);
}
"""


def test_a_one_pass_unit_test_is_too_short_to_show_a_gain(tmp_path):
    kernel = edited(HOST_TILED, ('#include "host.h"\n', "")).partition("__global__")[0] + ENTRY
    files = {
        "kernlint.toml": "",
        "scale/op_kernel/scale.cpp": kernel,
        "scale/tests/ut/op_kernel/test_scale.cpp": ONE_PASS_TEST,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (fix,) = kernlint.fix(tmp_path / "scale" / "op_kernel", select=["single-buffered-queue"]).fixes
    assert fix.status == "unverified"
    assert "at most 1 pass a core" in fix.evidence.reason


@pytest.mark.parametrize(
    ("size", "repair", "verdict"),
    [
        ("TILE * 2", [("TILE * 2", "TILE * 4")], "verified"),
        ("TILE * 2", [("TILE * 2", "TILE * 4"), ("x, 4.0f", "x, 3.0f")], "unverified"),
        ("TILE * 4", [("TILE * 4", "TILE * 8")], "unverified"),
    ],
    ids=["removes the fault", "changes the answer too", "no fault to remove"],
)
def test_a_correctness_fix(size, repair, verdict, tmp_path):
    text = edited(SCALE, ONE_SHAPE, ("TILE * sizeof(float)", size))
    path, project = program(tmp_path, text), Project(tmp_path)
    verify = repair_verifier([project.source(path).line_span(19)])
    assert verify(Change(project, {path: edited(text, *repair).encode()}, Options())).verdict == verdict


@pytest.mark.parametrize(
    ("body", "defaults"),
    [
        ("int rows = Arg(argc, argv, 1, 90), cols = Arg(argc, argv, 2, 200);", [90, 200]),
        ("size_t n = argc > 1 ? std::atoi(argv[1]) : 8 * 1024;", [8192]),
        ("uint32_t n = 1 << 12; if (argc > 1) { n = std::stoul(argv[1]); }", [4096]),
        ("FILE* data = fopen(argv[1], mode); int n = atoi(argv[2]);", []),
    ],
)
def test_finds_the_sizes_that_main_reads(body, defaults):
    assert numeric_defaults(f"int main(int argc, char* argv[]) {{ {body} }}".encode()) == defaults


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        (b"a = b + c; // one\n", b"a=b /* two */\r\n  +c;", True),
        (b"a = b + +c;", b"a = b ++c;", False),
        (b'puts("a b");', b'puts("a  b");', False),
        (b"#define A 1\nB", b"#define A 1 B", False),
        (b"#define A(x) x", b"#define A (x) x", False),
    ],
)
def test_only_comments_and_spacing_are_no_change(before, after, same, tmp_path):
    assert LineMap(tmp_path, before, after).same_tokens == same


def test_a_region_grows_with_what_is_inserted_in_it(tmp_path):
    lines = LineMap(tmp_path, b"a\nb\nc\nd\ne\n", b"new\na\nb\nx\ny\nc\nd\ne\n")
    assert lines.forward(Lines(tmp_path, 2, 3)) == Lines(tmp_path, 3, 6)
