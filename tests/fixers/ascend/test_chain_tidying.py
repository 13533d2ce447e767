"""What a chain's rewrite leaves behind: in its kernel, in comments, and in the host's budget."""

import re

import pytest
from support.ascend import unit_of
from support.chains import FORMULA, HOST_NAME, KERNEL_NAME, ONE_ARM, SET_UP, SHARED, operator

import kernlint
from kernlint.analyzer.edits import apply_edits
from kernlint.checks.ascend.ub_round_trip import check
from kernlint.fixers.ascend.chains.comments import pruned
from kernlint.fixers.ascend.chains.host_budget import HostBudget
from kernlint.fixers.ascend.chains.rewrite import Rewrite
from kernlint.fixers.ascend.chains.site import site_of
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.ub_round_trip import fix
from kernlint.fixers.registry import Refusal

NOTE = "    // Now in registers, not in UB: rampBuf_, wideBuf_\n"


def versions(folder, files):
    """The kernel and the host, for each candidate."""
    unit = unit_of(folder, files[KERNEL_NAME], files, KERNEL_NAME)
    found = []
    for candidate in fix(next(check(unit)), unit):
        contents = {path.parent.name: data.decode() for path, data in apply_edits(candidate.edits).items()}
        found.append((contents["op_kernel"], contents.get("op_host")))
    return found


def test_a_formula_that_two_types_share_is_written_once_and_all_its_scratch_goes(tmp_path):
    (kernel, host), (same_kernel, same_host) = versions(tmp_path, operator(SHARED, FORMULA))
    assert (same_kernel, same_host) == (kernel, None)
    assert [kernel.count(each) for each in ("__simd_vf__", "Muls(", "Mins(", "// Ramps up")] == [1, 1, 1, 1]
    assert not re.search("rampBuf|wideBuf|wideBytes|Gate|for halves", kernel)
    assert "//   inQueue   a tile\n// Compute uses inQueue + outQueue\n" in kernel
    assert f"rampBuf and wideBuf = 2 * size + 8\n    uint64_t bytes = 2 * size;\n{NOTE}    tiling.set_tile(" in host


def test_a_tiling_test_that_pins_the_old_tile_is_named(tmp_path):
    files = operator(SHARED, FORMULA) | {"tests/ut/op_host/test_tiling.cpp": 'string expectTilingData = "64 128 ";'}
    unit = unit_of(tmp_path, files[KERNEL_NAME], files, KERNEL_NAME)
    prover = Prover(unit, by_type=True)
    rewrite = Rewrite(site_of(next(check(unit)).subject, unit, prover), unit, prover)
    (note,) = HostBudget(rewrite, unit).setting().notes_on_tests()
    assert "test_tiling.cpp:1 expects exact values of `tile`" in note


def test_a_formula_that_other_code_needs_too_is_not_copied(tmp_path):
    files = operator(f"{SHARED}\n        if (count > 9) {{ Gate<T>(y, y, count); }}", FORMULA)
    with pytest.raises(Refusal, match="`Gate`, so its 5 steps would be written twice"):
        versions(tmp_path, files)


def test_scratch_that_another_type_needs_is_set_up_only_for_that_one(tmp_path):
    kernel, _ = versions(tmp_path, operator(ONE_ARM))[-1]
    assert "if constexpr (!NARROW) {\n            pipe_.InitBuffer(rampBuf_, tile_ * sizeof(float));\n" in kernel
    assert "} else {\n            LocalTensor<float> ramp = rampBuf_.template Get<float>();\n\n" in kernel
    assert not re.search("wideBuf|Duplicate|Clear the", kernel)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Mul(y, ramp, x, count);\n        }", "}\n        if (count > 9) { Abs(ramp, ramp, 8); }"),
        ("tile_ = tiling.tile;", "tile_ = tiling.tile;\n        constexpr bool NARROW = true;"),
        ("    TPipe pipe_;", "    TPipe pipe_;\n    auto Spare() { return rampBuf_.template Get<T>(); }"),
    ],
    ids=["used behind the arms", "flag hidden in the set-up", "another method"],
)
def test_scratch_that_the_chains_type_may_need_is_set_up_for_all(tmp_path, old, new):
    files = operator(ONE_ARM)
    kernel, _ = versions(tmp_path, files | {KERNEL_NAME: files[KERNEL_NAME].replace(old, new)})[-1]
    assert "\n        pipe_.InitBuffer(rampBuf_" in kernel


def test_tiles_grow_no_further_than_a_copys_16_bits_allow(tmp_path):
    files = operator(SHARED, FORMULA, "size == 4 ? 16 : 12")
    assert "size == 4 ? 8 : 4;" in versions(tmp_path / "wide", files)[0][1]
    narrow = files[KERNEL_NAME].replace("<uint32_t>(count *", "<uint16_t>(count *")
    assert "size == 4 ? 16 : 8;" in versions(tmp_path / "narrow", files | {KERNEL_NAME: narrow})[0][1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("outQueue_, 1,", "outQueue_, 2,"),
        ("outQueue_.EnQue(y);", "if (count > 9) { Adds(y, y, T(count), count); }\noutQueue_.EnQue(y);"),
    ],
    ids=["the host counted too little", "the result depends on the tile"],
)
def test_a_host_that_must_stay_gains_one_line(tmp_path, old, new):
    files = operator(SHARED, FORMULA)
    files[KERNEL_NAME] += "/*\n * rampBuf: a tile\n */\n"
    unit_of(
        tmp_path, files[KERNEL_NAME].replace(old, new), {k: v for k, v in files.items() if "host" in k}, KERNEL_NAME
    )
    result = kernlint.fix(tmp_path / KERNEL_NAME, select=["ub-round-trip"], isolated=True, verify=False, unsafe=True)
    assert b"rampBuf" not in result.contents[tmp_path / KERNEL_NAME]
    host = result.contents[tmp_path / HOST_NAME].decode()
    assert host == files[HOST_NAME].replace("    tiling.set_tile(", f"{NOTE}    tiling.set_tile(")


def test_a_host_that_cannot_be_traced_is_reported_and_two_fixes_share_its_line(tmp_path):
    files = operator(ONE_ARM.replace("Tanh(ramp, x, count);", "Exp(ramp, x, count);\nSqrt(ramp, ramp, count);"))
    division = "    // NOLINTNEXTLINE\n    tiling.set_tile(ubSize / bytes / 128 * 128);"
    host = re.sub(r"    tiling.set_tile\(.*", division, files[HOST_NAME].replace("ub)", "ubSize)"))
    files[HOST_NAME] = host = host.replace("uint64_t ub = 0;", "goto next;\nnext:\n    uint64_t ubSize = 0;")
    unit = unit_of(tmp_path, files[KERNEL_NAME], files, KERNEL_NAME)
    (candidate,) = fix(next(check(unit)), unit)
    reserves, comments = candidate.verify.claim.notes
    assert "hard_swish.cpp is unchanged, so it still reserves whatever room it did for `rampBuf_`, `wide" in reserves
    assert f"hard_swish.cpp:{host[: host.index('two queues')].count(chr(10)) + 1} (lines before" in comments
    result = kernlint.fix(tmp_path / KERNEL_NAME, select=["ub-round-trip"], isolated=True, verify=False, unsafe=True)
    assert result.contents[tmp_path / KERNEL_NAME].count(b"__simd_vf__") == 2
    assert result.contents[tmp_path / HOST_NAME].decode() == host.replace(division, NOTE + division)


@pytest.mark.parametrize(("later", "blocks"), [("", 1), ("tile_ += bytes * 0;", 2)], ids=["own local", "shared local"])
def test_a_guarded_set_up_joins_its_neighbour_and_a_removed_arm_takes_its_comment(tmp_path, later, blocks):
    set_up = f"""// Halves need more room.
        if constexpr (NARROW) {{
            pipe_.InitBuffer(wideBuf_, tile_ * sizeof(float));
        }} else {{
            // Floats need little.
            pipe_.InitBuffer(wideBuf_, 32);
        }}
        // A tile of floats.
        uint32_t bytes = tile_ * sizeof(float);
        pipe_.InitBuffer(rampBuf_, bytes);
        {later}
        pipe_.InitBuffer(inQueue_"""
    files = operator(ONE_ARM.replace("Tanh(ramp, x, count);", "Tanh(ramp, x, wideBuf_.Get<uint8_t>(), count);"))
    kernel, _ = versions(tmp_path, files | {KERNEL_NAME: files[KERNEL_NAME].replace(SET_UP, set_up)})[-1]
    assert (kernel.count("if constexpr (!NARROW)"), "Halves need" in kernel) == (blocks, False)
    assert ("32);\n            // A tile of floats.\n            uint32_t bytes" in kernel) == (blocks == 1)


def test_a_numbered_comment_moves_with_its_fill(tmp_path):
    steps = """LocalTensor<T> rampLocal = rampBuf_.template Get<T>();
        // Step 1: the root
        Sqrt(y, x, count);
        // Step 2: fill rampLocal
        Duplicate(rampLocal, static_cast<T>(1), count);
        // Step 3: the quotient
        Div(y, rampLocal, y, count);
        Exp(y, y, count);"""
    kernel, _ = versions(tmp_path, operator(steps))[-1]
    assert re.search(r"// Step 2: fill (\w+)\n.*Duplicate\(\1,", kernel)


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("// mask = x > 0 (256B aligned count)", "// mask = x > 0"),
        ("// Step 2: y = exp(x); reuse the buffer", "// Step 2: y = exp(x)"),
        ("// Pass paddedCount, since\n// the call wants it.", ""),
        ("Exp(y, x); // no barrier is needed", "Exp(y, x);"),
        ("// xLocal is never negative", "// xReg is never negative"),
        ("// Aligned with the reference: NaN stays NaN.", "// Aligned with the reference: NaN stays NaN."),
        ("// kernlint: ignore[barrier-in-stream]", "// kernlint: ignore[barrier-in-stream]"),
        ("Exp(y, x); // NOLINT(barrier-in-stream)", "Exp(y, x); // NOLINT(barrier-in-stream)"),
        ("// The buffer is reused,\n// kernlint: disable[dead-vector-op]", "// kernlint: disable[dead-vector-op]"),
    ],
)
def test_a_comment_loses_only_what_it_says_of_memory(comment, left):
    assert "\n".join(pruned(comment.splitlines(), ["paddedCount"], {"xLocal": "xReg"})) == left


def test_no_line_goes_from_the_middle_of_a_sentence():
    lines = [
        "// The mask borrows the output's storage for a while, and relies on one ordering",
        "// rule: nothing reads the output until the division has overwritten it.",
    ]
    assert pruned([*lines, "// y = x / z"], [], {}) == ["// y = x / z"]


@pytest.mark.parametrize(("second", "functions"), [("Mul(y, y, x", 1), ("Mul(y, x, y", 2), ("Add(y, y, x", 2)])
def test_a_chain_that_stands_twice_gets_one_function(tmp_path, second, functions):
    steps = "Sqrt(y, x, count);\nExp(y, y, count);\nLn(y, y, count);\nMul(y, y, x, count);\n"
    files = operator(f"if (count > 9) {{\n{steps}}} else {{\n{steps.replace('Mul(y, y, x', second)}}}")
    unit_of(tmp_path, files[KERNEL_NAME], files, KERNEL_NAME)
    result = kernlint.fix(tmp_path / KERNEL_NAME, select=["ub-round-trip"], isolated=True, verify=False, unsafe=True)
    kernel = result.contents[tmp_path / KERNEL_NAME].decode()
    assert (kernel.count("__simd_vf__"), kernel.count("x.GetPhyAddr")) == (functions, 2)
