"""The region harness on code that has no launch, and on hand edits."""

import pytest
from support.command import FIXTURES, kernlint
from support.reductions import HEAD, RULES, Reduction, unit_of

import kernlint as api
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch, Origin
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.region import loops
from kernlint.verifier.region.edits import verify_edit

OPERATOR = FIXTURES / "region" / "column_total"


def test_a_header_only_template_is_verified_for_each_type_in_use():
    (fix,) = api.fix(OPERATOR / "op_kernel" / "column_total.h", select=RULES, isolated=True).fixes
    evidence = fix.evidence
    assert fix.applied and evidence.verdict == "verified", evidence
    assert evidence.cycles_after < 0.95 * evidence.cycles_before
    labels = [line.partition(":")[0].removeprefix("region harness with ") for line in evidence.launches]
    assert sorted(labels) == [f"T = {kind}, SCALED = {scaled}" for kind in ("float", "half") for scaled in (0, 1)]
    assert all("at 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, " in line for line in evidence.launches)
    assert any(note.startswith("break-even") for note in evidence.notes)


def test_gain_is_judged_at_a_declared_bound(tmp_path):
    (tmp_path / "kernel.h").write_text(HEAD + Reduction().text)
    (tmp_path / "kernlint.toml").write_text("[bounds]\nrows = 50\n")
    done = kernlint("--fix", "--no-cache", "-j", "1", "--select", ",".join(RULES), cwd=tmp_path)
    assert "in the vector function at 50 trips" in done.stdout + done.stderr
    assert "low bits change" in done.stdout + done.stderr
    assert kernlint("--no-cache", "--select", ",".join(RULES), cwd=tmp_path).returncode == 0


BEFORE = Reduction(direction="rows").text
LOOP = BEFORE[BEFORE.index("        for (uint16_t c = 0;") : BEFORE.index("        AscendC::Reg::Reduce<")]
BY_HAND = """
        Reg::RegTensor<float> other;
        Reg::Duplicate(other, 0.0f);
        const uint16_t pairs = cols / LANES / 2, last = chunks - 2 * pairs;
        for (uint16_t p = 0; p < pairs; p++) {
            Reg::LoadAlign(x, src + r * pitch + 2 * p * LANES);
            Reg::LoadAlign(y, src + r * pitch + (2 * p + 1) * LANES);
            Reg::Add(acc, acc, x, all);
            Reg::Add(other, other, y, all);
        }
        left -= 2 * pairs * LANES;
        for (uint16_t c = 0; c < last; c++) {
            Reg::MaskReg mask = Reg::UpdateMask<float>(left);
            Reg::LoadAlign(x, src + r * pitch + (2 * pairs + c) * LANES);
            Reg::Add<float, Reg::MaskMergeMode::MERGING>(acc, acc, x, mask);
        }
        Reg::Add(acc, acc, other, all);
"""


def edited(folder, text, **options):
    unit = unit_of(folder, HEAD + BEFORE)
    return verify_edit(Change(unit.project, {unit.source.path: (HEAD + text).encode()}, Options(**options)))


def test_a_right_hand_edit_agrees_but_for_low_bits(tmp_path):
    text = BEFORE.replace(LOOP, BY_HAND).replace("src", "input")
    evidence = edited(tmp_path, text)
    assert evidence.verdict in ("verified", "no-gain"), evidence
    assert evidence.cycles_after < 0.8 * evidence.cycles_before
    assert any("low bits" in note for note in evidence.notes)
    assert edited(tmp_path, text, exact_floats=True).verdict == "refuted"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("last = chunks - 2 * pairs", "last = chunks % 2", "refuted"),
        ("Reg::Duplicate(other, 0.0f)", "Reg::Duplicate(other, 1e-6f)", "unverified"),
    ],
)
def test_a_wrong_hand_edit_does_not_pass(tmp_path, old, new, verdict):
    evidence = edited(tmp_path, BEFORE.replace(LOOP, BY_HAND.replace(old, new)))
    assert evidence.verdict == verdict and "of `dst` is" in evidence.reason, evidence


def test_an_edit_outside_vector_code_is_not_its_business(tmp_path):
    assert edited(tmp_path, BEFORE + "// A comment.\ninline int Unrelated() { return 1; }\n") is None


@pytest.mark.parametrize(
    ("origin", "program", "verdict"),
    [
        (Origin.UNIT_TEST, Verdict.NO_GAIN, Verdict.NO_GAIN),
        (Origin.UNIT_TEST, Verdict.UNVERIFIED, Verdict.VERIFIED),
        (Origin.UNIT_TEST, Verdict.REFUTED, Verdict.REFUTED),
        (Origin.MAIN, Verdict.NO_GAIN, Verdict.NO_GAIN),
    ],
)
def test_where_code_can_be_launched_the_whole_kernel_decides(tmp_path, monkeypatch, origin, program, verdict):
    monkeypatch.setattr(loops, "find_launches", lambda path, *_: [Launch("test", origin, path)])
    change = Change(Project(tmp_path), {}, Options())
    alone = Evidence(Verdict.VERIFIED, "the harness")
    evidence = loops.with_programs(alone, lambda _: Evidence(program, "the program"), change, tmp_path / "kernel.h")
    assert evidence.verdict is verdict
