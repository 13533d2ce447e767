"""Verdicts on fixes, which come from running the launcher with CPU torch and Triton's interpreter and compiler."""

import shutil

import pytest
from support.command import FIXTURES
from support.launchers import needs_torch
from support.triton_kernels import CONSTANT_COUNT, IMPORTS, UNMASKED, write_tree

import kernlint
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.runner import check_file
from kernlint.fixers.registry import fixer_for
from kernlint.simulator.triton import runner
from kernlint.verifier.change import Change

CASES = FIXTURES / "cases/triton"


@needs_torch
@pytest.mark.parametrize(
    ("case", "evidence"),
    [
        ("unmasked-tail", "out of bounds before, 0 after"),
        ("reduction-padding", "is 0, not -1."),
        ("int32-offset-overflow", "@805306368,1"),
        ("autotune-mutates-input", "before, and right after"),
        ("varying-constexpr", "fall from 100 to"),
        ("missing-do-not-specialize", "static argument"),
    ],
)
def test_each_faulty_case_is_repaired(case, evidence):
    result = kernlint.fix(CASES / f"{case}.bad.py")
    [fix] = result.fixes
    assert (fix.status, result.remaining) == ("verified", []), fix.evidence.reason
    assert evidence in " ".join((fix.evidence.reason, *fix.evidence.launches))


@needs_torch
def test_each_trap_is_left_alone_or_mended_rightly(tmp_path):
    shutil.copytree(FIXTURES / "cases/traps/triton", tmp_path, dirs_exist_ok=True)
    changed = {path.stem: text.decode() for path, text in kernlint.fix(tmp_path).contents.items()}
    assert changed.keys() == {"padding_integers", "reset_live_global"}
    assert (
        'other=0.0)\n    tl.store(lows + row, tl.min(tl.where(col < width, v.to(tl.float32), float("inf"))'
        in changed["padding_integers"]
    )
    assert 'restore_value=["totals"])' in changed["reset_live_global"]
    assert len(kernlint.fix(tmp_path, unsafe=True, verify=False).contents) == 2


def verdict_on(path, old, new, **options):
    """Puts an edit of our own before the judge of the file's one finding."""
    project = Project(path.parent)
    checked = check_file(path, project, Options(), lambda rule: rule.group != "pedantic")
    [finding] = checked.findings
    [candidate] = fixer_for(finding.rule, Language.TRITON)(finding, checked.model)
    assert old in path.read_text()
    return candidate.verify(Change(project, {path: path.read_text().replace(old, new).encode()}, Options(**options)))


@needs_torch
@pytest.mark.parametrize(
    ("case", "old", "new", "verdict", "reason"),
    [
        ("unmasked-tail", "highs + at)", "highs + at, at <= total)", "unverified", "still leaves its tensor"),
        ("unmasked-tail", "highs + at)", "highs + at, at < total - 1)", "refuted", "`return["),
        ("unmasked-tail", "highs + at)", "highs + at, live[:, None])", "refuted", "compile-error"),
        ("reduction-padding", "other=0.0", "other=9.0", "refuted", "is 9"),
        ("reduction-padding", "other=0.0", "other=-0.5", "unverified", "no launch went from"),
        ("autotune-mutates-input", "key=[]", "key=[], reset_to_zero=['weights']", "refuted", "is 0, not"),
        ("varying-constexpr", "now + 1", "1 + now", "no-gain", "variants either way"),
    ],
)
def test_a_wrong_rewrite_is_not_verified(case, old, new, verdict, reason):
    evidence = verdict_on(CASES / f"{case}.bad.py", old, new)
    assert (evidence.verdict, reason in evidence.reason) == (verdict, True), evidence.reason


def only_fix(folder, text, **files):
    write_tree(folder, {"k.py": IMPORTS + text, **files})
    [fix] = kernlint.fix(folder).fixes
    return fix.status, " ".join((fix.evidence.reason, *fix.evidence.notes))


@needs_torch
@pytest.mark.parametrize(
    ("check", "verdict", "reason"),
    [
        ("pass", "no-gain", "narrows from 128 to 32 bits with `n` at 4104"),
        ("assert n % 8 == 4", "no-gain", "at 4100"),
        ("assert n % 16 == 0", "verified", "stay at up to 128 bits"),
    ],
)
def test_fewer_variants_do_not_pay_for_narrower_stores_at_a_size_that_can_occur(tmp_path, check, verdict, reason):
    launcher = f"def launch(x):\n    n = x.numel()\n    {check}\n    fill[(triton.cdiv(n, 512),)](x, n, B=512)\n"
    status, text = only_fix(tmp_path, CONSTANT_COUNT + launcher)
    assert (status, reason in text) == (verdict, True), text


@needs_torch
def test_padding_in_an_accumulator_is_judged_by_a_tile_that_divides_the_size(tmp_path):
    text = """\
@triton.jit
def total(x, y, n, B: tl.constexpr):
    sums = tl.zeros([B], tl.float32)
    for start in range(0, n, B):
        i = start + tl.arange(0, B)
        sums += tl.exp(tl.load(x + i, mask=i < n, other=0.0))
    tl.store(y, tl.sum(sums))

def launch(x):
    y = x.new_empty(1)
    total[(1,)](x, y, x.numel(), 32)
    return y
"""
    assert only_fix(tmp_path, text)[0] == "verified"


@needs_torch
def test_a_load_is_masked_once_the_store_that_drops_its_lanes_is(tmp_path):
    text = """\
@triton.jit
def double(x, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    v = tl.load(x + i)
    tl.store(y + i, v * 2)

def launch(x):
    y = x.new_empty(x.shape)
    double[(triton.cdiv(x.numel(), 32),)](x, y, x.numel(), 32)
    return y
"""
    write_tree(tmp_path, {"k.py": IMPORTS + text})
    assert [fix.status for fix in kernlint.fix(tmp_path).fixes] == ["verified", "verified"]


LAUNCH_ADD = "def launch(x, y):\n    add[(triton.cdiv(x.numel(), 64),)](x, y, x.numel(), 64)\n"


@needs_torch
@pytest.mark.parametrize(
    ("text", "configuration", "reason"),
    [
        (UNMASKED, "", "no launcher runs `add`"),
        (UNMASKED + "    vendor_barrier()\n" + LAUNCH_ADD, "verify-seconds = 1", "vendor_barrier"),
        (UNMASKED + LAUNCH_ADD, "verify-seconds = 0.001", "time"),
    ],
    ids=["no launcher", "cannot run", "budget"],
)
def test_what_is_not_shown_is_unverified_with_the_cause(tmp_path, text, configuration, reason):
    status, said = only_fix(tmp_path, text, **{"kernlint.toml": configuration})
    assert (status, reason in said) == ("unverified", True), said


@needs_torch
def test_block_pointers_verify_and_the_note_says_on_which_triton(tmp_path):
    text = """\
@triton.autotune([triton.Config({"B": 64}), triton.Config({"B": 128})], key=[])
@triton.jit
def triple(x, n, B: tl.constexpr):
    window = tl.make_block_ptr(x, (n,), (1,), (tl.program_id(0) * B,), (B,), (0,))
    tl.store(window, tl.load(window, boundary_check=(0,)) * 3, boundary_check=(0,))

def launch(x):
    triple[lambda meta: (triton.cdiv(x.numel(), meta["B"]),)](x, x.numel())
"""
    status, said = only_fix(tmp_path, text)
    assert (status, "3.4 to 3.8" in said) == ("verified", runner._version("triton") >= (3, 9)), said


@pytest.mark.parametrize(("version", "reason"), [(None, "pip install"), ((2, 3), "2.3 is installed")])
def test_without_a_supported_triton_a_fix_is_unverified(tmp_path, monkeypatch, version, reason):
    monkeypatch.setattr(runner, "_version", lambda _: version)
    status, said = only_fix(tmp_path, UNMASKED + LAUNCH_ADD)
    assert (status, reason in said) == ("unverified", True), said


@needs_torch
def test_a_tried_launch_that_runs_for_long_is_made_smaller(tmp_path):
    text = """\
@triton.jit
def gather(x, ids, y, stride):
    page = tl.load(ids).to(tl.int32)
    tl.store(y + tl.program_id(0), tl.load(x + page * stride))

def launch(x, ids):
    y = x.new_empty(x.shape[0] ** 7)
    gather[(len(y),)](x, ids, y, x.stride(0))
    return y
"""
    write_tree(tmp_path, {"k.py": IMPORTS + text})
    [fix] = kernlint.fix(tmp_path).fixes
    assert fix.status == "verified" and "[2," in fix.evidence.launches[-1], fix.evidence
