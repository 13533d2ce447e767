"""`kernlint verify` on edits that are right on the given launch, and perhaps on no other."""

import json
import re

import pytest
from support.command import FIXTURES, kernlint
from support.operators import PICK_ROWS, copied
from support.streams import CASES, edited, program

SOFTEN, TOTAL = (FIXTURES / "projects" / name for name in ("soften", "total"))
DOUBLED = (", 1, TILE *", ", 2, TILE *")
CALL = "Run<float>(x, y, plan, bias);"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """Builds and runs are cached by path and content, so tests that share a folder share the original's."""
    return tmp_path_factory.mktemp("variations")


def verify(top, project, *edits, both=(), flags=(), **options):
    """`both` are made to the original too."""
    name = f"{project.name}.cpp"
    old, new = (
        copied(project, top / project.name / side, *((name, *each) for each in changes))
        for side, changes in (("old", both), ("new", (*both, *edits)))
    )
    result = json.loads(kernlint("verify", "--output-format", "json", old, new, *flags, **options).stdout)
    return result["verdict"], " | ".join((result["reason"], *result["notes"])), result


WRONG = {
    "sign of an integer": (("float(bias)", "float(uint32_t(bias))"), "bias = -1"),
    "core's offset": (("GetBlockIdx() * plan.perCore", "0"), "2 cores"),
    "epsilon": (("Adds(b, b, T(1e-30f), count);", ""), "with 0, -0, subnormals"),
    "whole tile read": (
        ("DataCopyPad(a, xGm[done], copy, DataCopyPadExtParams<T>{});", "DataCopy(a, xGm[done], TILE);"),
        "which need hold only 4,104",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_what_the_launch_hides_is_varied(name, top):
    edit, shown_by = WRONG[name]
    verdict, report, _ = verify(top, SOFTEN, edit)
    assert verdict == "refuted"
    assert shown_by in report


def test_a_right_edit_survives_all_of_it(top):
    # Swapping the operands changes which NaN's payload survives.
    verdict, report, result = verify(top, SOFTEN, DOUBLED, ("Add(b, b, a,", "Add(b, a, b,"))
    assert verdict == "verified", report
    for varied in ("with NaN", "with infinities", "tiling.perCore = 0", "bias = 6", "3 cores"):
        assert any(varied in launch for launch in result["launches"])


OTHER_KEY = (CALL, f"if (TILING_KEY_IS(0)) {{ {CALL} }}\nif (TILING_KEY_IS(7)) {{ Run<half>(x, y, plan, bias); }}")
OTHER_ARM = (
    "constexpr float SHARE = 0.0625f;",
    "#ifdef WIDE\n#define SHARE 0.5f\n#else\n#define SHARE 0.0625f\n#endif",
)
PINNED = (CALL, f"assert(plan.version == 0);\n{CALL}")
UNVARIED = {
    "type and key": (OTHER_KEY, ("count * sizeof(T)", "count * 4"), "`if (TILING_KEY_IS(7))`"),
    "type with one instance": (None, ("count * sizeof(T)", "count * 4"), "the type `T`, which could not be varied"),
    "arm": (OTHER_ARM, ("sum, SHARE,", "sum, 0.0625f,"), "`#if defined(WIDE)`"),
    "scalar": (PINNED, ("done = 0", "done = plan.version"), "`tiling.version`, which could not be varied"),
}


@pytest.mark.parametrize("name", UNVARIED)
def test_what_cannot_be_varied_is_named(name, top):
    both, edit, named = UNVARIED[name]
    verdict, report, _ = verify(top, TOTAL if both is OTHER_ARM else SOFTEN, edit, both=[both] if both else [])
    assert verdict == "unverified"
    assert named in report


MAIN = """
#include "host.h"
int main(int argc, char** argv)
{
    Device device;
    uint8_t *x = device.Upload(Noise(3072)), *y = getenv("IN_PLACE") ? x : device.Upload(Noise(3072));
    soften<<<1, nullptr, device.stream>>>(x, y, argc > 1 && !strcmp(argv[1], "far") ? 4321 : 3, Plan{0, 3072, 1});
}
"""
BY_VALUE = [("GM_ADDR tiling", "Plan plan"), ("const Plan plan = *(__gm__ Plan*)tiling;", "")]
CLEARS_FIRST = "InitOutput(yGm, plan.perCore, 0);\n"


@pytest.mark.parametrize(
    ("edit", "shown_by"),
    [
        (("Muls(b, b, T(factor), count);", ""), "plan.gain = 2.75"),
        (("float(bias)", "float(int8_t(bias))"), "arguments far"),
        (("for (uint64_t done", CLEARS_FIRST + "for (uint64_t done"), "y = x"),
    ],
    ids=["structure by value", "mode of main", "in place"],
)
def test_a_programs_launch_is_varied_too(edit, shown_by, top):
    original = edited((SOFTEN / "soften.cpp").read_text(), *BY_VALUE) + MAIN
    (top / "host.h").write_text((CASES / "host.h").read_text())
    (top / "old.asc").write_text(original)
    (top / "new.asc").write_text(edited(original, edit))
    done = kernlint("verify", "old.asc", "new.asc", cwd=top)
    assert done.stdout.startswith(f"refuted: on old.asc, {shown_by},")


BACKWARDS = ("rows[r * COLS]", "rows[(ROWS - 1 - r) * COLS]")


def test_a_sum_of_inexact_terms_may_be_reordered(top):
    verdict, report, _ = verify(top, TOTAL, BACKWARDS)
    assert verdict == "no-gain", report
    assert "float sums are reordered" in report


@pytest.mark.parametrize(
    "edit",
    [("SHARE = 0.0625f", "SHARE = 0.06250003f"), ("Adds(sum, sum, 1e-7f, COLS);", ""), ("CAST_RINT", "CAST_FLOOR")],
    ids=["constant behind a name", "small term", "rounding mode"],
)
def test_a_reordering_hides_no_other_change(edit, top):
    verdict, report, _ = verify(top, TOTAL, BACKWARDS, edit)
    assert verdict == "refuted"
    assert "on total#1, element" in report
    assert "no reordered sum explains it" in report


def test_a_gain_must_matter_to_the_whole_kernel(top):
    slow = ("TPipe pipe;", "TPipe pipe;\nfor (int i = 0; i < 3000; i++) PipeBarrier<PIPE_ALL>();")
    needless = "Abs(rows, rows, ROWS * COLS);"
    wasteful = ("Duplicate(sum,", f"{needless}\n{needless}\nDuplicate(sum,")
    verdict, report, result = verify(top, TOTAL, (needless, ""), both=[slow, wasteful])
    assert verdict == "no-gain"
    assert "in the whole kernel, which must gain more than 4%" in report
    # All of the region is gone, which is no gain of 100%.
    assert result["cycles_after"] > result["cycles_before"] / 2


def test_an_operators_attribute_is_varied_through_its_host(tmp_path):
    edit = ("op_kernel/pick_rows.cpp", "static_cast<T>(tiling.scale)", "static_cast<T>(2)")
    done = kernlint("verify", PICK_ROWS, copied(PICK_ROWS, tmp_path / PICK_ROWS.name, edit), "--attr", "scale=2")
    assert done.stdout.startswith("refuted: ")
    assert "--attr scale=2.75" in done.stdout.splitlines()[0]


def test_a_loop_that_only_calls_a_vector_function_is_reached_and_timed(tmp_path):
    path = program(tmp_path, (FIXTURES / "projects" / "shift_rows.asc").read_text())
    done = kernlint("--diff", "--select", "fragmented-vf-call", path.name, cwd=tmp_path)
    assert re.search(
        r"verified: .* [78]\d% fewer cycles in the rewritten region, and \d\d% fewer in the whole", done.stderr
    )


@pytest.mark.parametrize(
    ("edit", "shown_by"),
    [(("PipeBarrier<PIPE_MTE3>();", ""), "slots in equal pairs"), (("r = planGm.GetValue(1)", "r = 0"), "plan[1] = 2")],
    ids=["indices", "tiling as plain integers"],
)
def test_integers_in_gm_are_varied(edit, shown_by, top):
    original = (FIXTURES / "projects" / "scatter_rows.asc").read_text()
    (top / "host.h").write_text((CASES / "host.h").read_text())
    (top / "scatter.asc").write_text(original)
    (top / "edited.asc").write_text(edited(original, edit))
    done = kernlint("verify", "scatter.asc", "edited.asc", cwd=top)
    assert done.stdout.startswith(f"refuted: on scatter.asc, {shown_by},")
