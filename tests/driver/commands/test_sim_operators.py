"""`kernlint sim` on operators that run through their own host code."""

import json
import shlex
import shutil

import pytest
from support.command import kernlint
from support.operators import PICK_ROWS, SHIFT, SOFTSIGN, copied

HOST, KERNEL = "op_host/softsign.cpp", "op_kernel/softsign.cpp"
ROWS = ("--input", "table=float32[20,100]", "--input")
SHORT_SWEEP = (
    (HOST, "ge::DT_FLOAT16", "ge::DT_FLOAT"),
    (HOST, "    SoftsignTiling tiling;", "    if (total > 20000) return ge::GRAPH_FAILED;\nSoftsignTiling tiling;"),
)


def sim(*arguments, **options):
    return kernlint("sim", *arguments, **options)


def results(*arguments, **options):
    done = sim("--output-format", "json", *arguments, **options)
    found = json.loads(done.stdout)
    assert done.returncode == bool(found["faults"]), done.stderr
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Builds are cached by path and content, so tests that share a folder share them."""
    return tmp_path_factory.mktemp("operator")


@pytest.fixture
def softsign(folder):
    shutil.rmtree(folder)
    return lambda *edits: copied(SOFTSIGN, folder, *edits)


def test_with_no_configuration_it_picks_a_shape_and_says_so():
    done = sim(SOFTSIGN)
    assert done.returncode == 0, done.stderr
    assert "Softsign on ascend910b" in done.stdout
    assert "case: --input 'x=float32[" in done.stdout
    assert "give your own with --input" in done.stdout


@pytest.mark.parametrize(("shape", "cores"), [("half[3,5]", 1), ("float[5,2048]", 5)])
def test_the_host_decides_the_cores(shape, cores):
    (launch,) = results(SOFTSIGN, "--input", f"x={shape}", "--reference")["launches"]
    assert launch["kernel_info"]["ai_core_active"] == cores


def test_a_kernel_may_define_its_tiling_structure_itself(softsign):
    own = "struct SoftsignTiling { uint64_t total, share; uint32_t tile; };\nusing namespace AscendC;"
    (launch,) = results(softsign((KERNEL, "using namespace AscendC;", own)), "--input", "x=float[5,2048]")["launches"]
    assert launch["kernel_info"]["ai_core_active"] == 5


def test_a_sweep_covers_every_kind_and_type():
    done = sim(SOFTSIGN, "--sweep", "--reference")
    assert done.returncode == 0, done.stdout + done.stderr
    for row in ("empty", "tiny", "ragged", "one off a tile", "fewer elements", "wider than UB", "ranks", "float16"):
        assert row in done.stdout
    assert "matched" in done.stdout


def test_a_sweep_shrinks_a_lost_remainder_to_flags_that_show_it():
    (fault,) = results(SHIFT, "--sweep")["faults"]
    assert (fault["kind"], fault["case"]) == ("unwritten-output", "--input 'x=float32[1,4097]'")
    (again,) = results(SHIFT, *shlex.split(fault["case"]))["faults"]
    assert "1 of the 4,097 elements of `y`" in again["message"]


def test_a_wrong_result_is_a_fault_at_the_store_unless_the_tolerance_allows_it(tmp_path):
    (tmp_path / "other.py").write_text("def off(x):\n    return {'y': x / (1 + abs(x)) + 0.01}\n")
    flags = (SOFTSIGN, "--input", "x=float32[100]", "--reference", f"{tmp_path}/other.py:off")
    (fault,) = results(*flags)["faults"]
    assert fault["kind"] == "wrong-result"
    assert "100 of 100 elements" in fault["message"]
    assert "DataCopyPad(yGm_" in (SOFTSIGN / KERNEL).read_text().splitlines()[fault["location"]["row"] - 1]
    assert results(*flags, "--atol", "0.02")["faults"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def other(x): ...", "has no function `reference`"),
        ("import absent_library", "No module named 'absent_library'"),
        ("def reference(x): return 1 // 0", "ZeroDivisionError"),
        ("def reference(x): return {'z': x}", "`z`, which is no output"),
    ],
)
def test_a_reference_that_cannot_be_used_is_no_pass(text, cause, tmp_path):
    (tmp_path / "mine.py").write_text(text)
    done = sim(SOFTSIGN, "--input", "x=float32[100]", "--reference", tmp_path / "mine.py")
    assert done.returncode == 2
    assert "mine.py" in done.stderr
    assert cause in done.stderr


def test_a_reference_may_name_a_narrow_type_that_the_case_does_not_have(tmp_path):
    (tmp_path / "mine.py").write_text("def reference(x): return (x / (1 + abs(x))).astype('bfloat16')")
    done = sim(SOFTSIGN, "--input", "x=float32[100]", "--reference", tmp_path / "mine.py", "--rtol", 0.01)
    assert done.returncode == 0 and "outputs match" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input", "z=float32[4]"], "Softsign has no input `z`; it has x"),
        (["--input", "x=int8[4]"], "does not declare these types"),
        (["--input", "x=float32[-4]"], "whole number"),
        (["--attr", "axis=1"], "has no attribute `axis`"),
    ],
)
def test_a_bad_case_is_named(flags, message):
    done = sim(SOFTSIGN, *flags)
    assert done.returncode == 2
    assert message in done.stderr


def test_the_operators_own_table_and_golden_file_are_used():
    done = sim(PICK_ROWS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 of the 2 in ttk_kernel_pick_rows.csv" in done.stdout
    assert "that do not fit the definition are left out: 1" in done.stdout
    assert done.stdout.count("The outputs match the reference.") == 2


def test_indices_get_valid_values():
    done = sim(PICK_ROWS, *ROWS, "index=int32[300]", "--attr", "scale=3")
    assert "The outputs match the reference." in done.stdout


def test_indices_that_the_user_gives_are_kept():
    faults = results(PICK_ROWS, *ROWS, "index=int32[2]:3,20")["faults"]
    assert [fault["kind"] for fault in faults] == ["out-of-bounds"]


def test_a_rejected_case_gives_the_hosts_reason_and_is_no_fault():
    done = sim(PICK_ROWS, *ROWS, "index=int32[2,2]")
    assert done.returncode == 2
    assert "expected a matrix and a vector" in done.stderr


def test_cases_from_the_configuration(softsign):
    folder = softsign()
    (folder / "kernlint.toml").write_text(
        '[[launch]]\nname = "wide"\ninput = { x = "float32[3,2048]" }\nreference = "reference.py"\n'
        '[[launch]]\ninput = ["x=float32[7]"]\n'
    )
    assert [each["kernel_info"]["ai_core_active"] for each in results(folder)["launches"]] == [3, 1]
    done = sim(folder, "--launch", "wide")
    assert done.stdout.count("case wide: ") == done.stdout.count("match the reference") == 1
    assert "float32[7]" not in done.stdout


def test_a_crash_on_empty_outputs_is_a_fault_only_if_the_operator_asks_to_run_on_them(softsign):
    crashes = (HOST, "std::clamp<uint64_t>(tiles, 1, chip.GetCoreNumAiv())", "tiles")
    done = sim(softsign(crashes, *SHORT_SWEEP), "--sweep")
    assert done.returncode == 0
    assert "outputs are all empty. If the call is valid, this is a fault: host-failure" in done.stdout

    folder = softsign(crashes, *SHORT_SWEEP, (HOST, "AICore()", "AICore().LaunchWithZeroEleOutputTensors(true)"))
    (fault,) = results(folder, "--sweep")["faults"]
    assert (fault["kind"], fault["filename"]) == ("host-failure", str(folder / HOST))
    assert "[0," in fault["case"] or ",0]" in fault["case"]


def test_a_rank_that_the_host_does_not_check_is_doubtful_but_a_ragged_size_is_not(softsign):
    shape = "context->GetInputShape(0)->GetStorageShape()"
    folder = softsign(
        *SHORT_SWEEP,
        (HOST, f"{shape}.GetShapeSize()", f"{shape}.GetDim(0) * {shape}.GetDim(1)"),
        (KERNEL, "DataCopyPad(yGm_[offset], y, copy)", "DataCopy(yGm_[offset], y, (count + 7) / 8 * 8)"),
    )
    done = sim(folder, "--sweep")
    assert "`x` may need 2 dimensions, not 1. If the call is valid, this is a fault: unwritten-output" in done.stdout
    assert "out-of-bounds DataCopy writes bytes 0 to 32 of `y`, which has 4" in done.stdout
    assert "Found 1 fault in" in done.stdout


def test_a_sweep_reports_one_overflow_wherever_it_shows(softsign):
    folder = softsign(*SHORT_SWEEP, (KERNEL, "1, tile_ * sizeof(T)", "1, (tile_ + 3 * tiling.total) * sizeof(T)"))
    (fault,) = results(folder, "--sweep")["faults"]
    assert [each["kind"] for each in (fault, *fault["related"])] == ["ub-overflow"] * 2


def test_races_that_lack_the_same_barrier_are_one_fault(softsign):
    folder = softsign()
    (folder / "kernlint.toml").write_text("auto-sync = false\n")
    done = sim(folder, "--input", "x=float32[100]")
    assert "softsign.cpp:44: race Adds" in done.stdout
    assert "also: race at softsign.cpp:45\nFound 1 fault." in done.stdout


def test_a_race_does_not_hide_that_the_inferred_shape_is_the_templates(softsign):
    folder = softsign((KERNEL, "y + start, length_);", "y + start / 4, length_ /= 4);"))
    (folder / "kernlint.toml").write_text("auto-sync = false\n")
    done = sim(folder)
    assert "which is not what its kernel writes" in done.stdout
    assert "unwritten-output" not in done.stdout
    assert "race" in done.stdout


def test_a_race_does_not_hide_a_wrong_result(softsign):
    folder = softsign(("reference.py", "def reference(x", "def doubled(x): return 2 * x\ndef reference(x"))
    (folder / "kernlint.toml").write_text("auto-sync = false\n")
    for function, kinds in (("reference", ["race"]), ("doubled", ["race", "wrong-result"])):
        found = results(folder, "--input", "x=float32[100]", "--reference", f"reference.py:{function}")
        assert [fault["kind"] for fault in found["faults"]] == kinds


@pytest.mark.parametrize("store", ["((__gm__ float*)y)[1 << 28] = 1", "out.SetValue(5u << 28, 1)"])
def test_a_size_that_only_the_kernel_knows_is_no_fault(softsign, store):
    tensor = "GlobalTensor<float> out; out.SetGlobalBuffer((__gm__ float*)y);"
    endless = "while (true) out.SetValue(0, 1);" * store.startswith("out")
    folder = softsign(
        (HOST, "context->GetInputShape(0)->GetStorageShape().GetShapeSize()", "1"),
        (HOST, "*context->GetOutputShape(0) = *context->GetInputShape(0);", ""),
        (KERNEL, "op.Init(x, y, data);", f"{tensor} {store}; {endless} return;"),
    )
    done = sim(folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "so accesses there are not checked" in done.stdout


def test_a_crash_before_any_api_call_is_put_at_the_entry_point(softsign):
    folder = softsign((KERNEL, "    GET_TILING_DATA", "    *(volatile int*)8 = 1; GET_TILING_DATA"))
    (fault,) = results(folder, "--input", "x=float32[100]")["faults"]
    assert (fault["kind"], fault["filename"]) == ("crash", str(folder / KERNEL))


@pytest.mark.parametrize(("cores", "is_reported"), [("1", False), ("cores", True)])
def test_one_core_shares_no_cache_line(softsign, cores, is_reported):
    folder = softsign(
        (HOST, "SetBlockDim(cores)", f"SetBlockDim({cores})"),
        (KERNEL, "    op.Process();", "    ((__gm__ float*)y)[GetBlockIdx()] = 1;"),
    )
    assert kernlint("--select", "shared-cache-line", folder).returncode == is_reported


def test_a_kernel_may_read_its_own_constants_as_gm(softsign):
    folder = softsign(
        (KERNEL, "using namespace AscendC;", "using namespace AscendC;\nconstexpr __gm__ float TABLE[8] = {1, 2};"),
        (KERNEL, "op.Init(x, y,", "op.Init((GM_ADDR)TABLE, y,"),
        ("reference.py", "def reference(x", "def reference(x): return x * 0 + [1 / 2, 2 / 3]\ndef other(x"),
    )
    assert results(folder, "--input", "x=float32[2]", "--reference")["faults"] == []


def test_an_index_that_wraps_around_is_blamed_on_its_own_tensor(softsign):
    folder = softsign((KERNEL, "xGm_[offset]", "xGm_[uint32_t(offset - 8)]"))
    (fault,) = results(folder, "--input", "x=float32[100]")["faults"]
    assert "of `x`" in fault["message"]


def test_an_input_that_names_an_axis_holds_one(tmp_path):
    (definition,) = (path.relative_to(PICK_ROWS) for path in PICK_ROWS.rglob("*def.cpp"))
    shutil.rmtree(copied(PICK_ROWS, tmp_path, (definition, '"index"', '"axis"')) / "tests")
    assert "--input 'axis=int32[1]:1'" in sim(tmp_path).stdout


def test_a_call_with_a_wild_count_does_not_stall_the_search(softsign):
    done = sim(softsign((KERNEL, "Abs(y, x, count)", "for (;;) Abs(y, x, 1 << 30)")), "--timeout", "60")
    assert "out-of-bounds Abs" in done.stdout


def test_a_tables_range_gives_way_to_valid_indices(tmp_path):
    (table,) = (path.relative_to(PICK_ROWS) for path in PICK_ROWS.rglob("*.csv"))
    done = sim(copied(PICK_ROWS, tmp_path, (table, "(0, 19)", "(-50, 50)")))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "index=int32[9]:0'" in done.stdout


def test_an_operator_with_no_output_is_compared_on_the_input_that_it_writes(softsign):
    folder = softsign(
        (HOST, 'Output("y")', '// Output("y")'),
        (HOST, "SetInferShape(InferShape);", ""),
        (KERNEL, "GM_ADDR y, GM_ADDR workspace", "GM_ADDR workspace"),
        (KERNEL, "op.Init(x, y,", "op.Init(x, x,"),
        ("reference.py", "(1 +", "(2 +"),
    )
    (fault,) = results(folder, "--input", "x=float32[100]", "--reference")["faults"]
    assert "`x` differs from reference.py in 100 of 100" in fault["message"]


def test_an_unpacked_library_is_one_project(tmp_path):
    (tmp_path / "common" / "inc").mkdir(parents=True)
    (tmp_path / "CMakeLists.txt").touch()
    (tmp_path / "math" / "ones" / "op_kernel").mkdir(parents=True)
    (tmp_path / "math" / "ones" / "op_kernel" / "one.h").write_text("constexpr int ONE = 1;\n")
    edits = ((KERNEL, "using namespace", '#include "../ones/one.h"\nusing namespace'), (KERNEL, "<T>(1)", "<T>(ONE)"))
    assert results(copied(SOFTSIGN, tmp_path / "math" / "softsign", *edits), "--reference")["faults"] == []


def test_one_operators_trouble_does_not_stop_the_others(tmp_path):
    copied(SOFTSIGN, tmp_path / "a", (HOST, "chip.GetCoreNumAiv()", "chip.GetMoonPhase()"))
    copied(
        SOFTSIGN,
        tmp_path / "b",
        (HOST, "    SoftsignTiling tiling;", "return ge::GRAPH_FAILED; SoftsignTiling tiling;"),
    )
    copied(SOFTSIGN, tmp_path / "c")
    copied(SOFTSIGN, tmp_path / "c" / "build_out")
    done = sim(tmp_path)
    assert "GetMoonPhase" in done.stderr
    assert "the host accepts none of the" in done.stderr
    assert "3 operators: 1 without a fault, 0 with one, 2 not run." in done.stdout


@pytest.mark.parametrize(("asked", "faults"), [("(16 << 20) + 64", []), ("64", ["out-of-bounds"])])
def test_the_host_must_ask_for_the_system_workspace_too(softsign, asked, faults):
    uses = (
        "AscendC::SetSysWorkspace(workspace); ascendc_assert(AscendC::GetUserWorkspace(workspace) == workspace);"
        "AscendC::WriteGmByPassDCache(workspace + 63, 1); op.Process();"
    )
    asks = f"context->GetWorkspaceSizes(1)[0] = {asked}; context->SetBlockDim("
    operator = softsign((KERNEL, "op.Process();", uses), (HOST, "context->SetBlockDim(", asks))

    assert [fault["kind"] for fault in results(operator, "--input", "x=float[64]")["faults"]] == faults
