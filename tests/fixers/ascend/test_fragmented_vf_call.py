import shutil

import pytest
from support.ascend import unit_of
from support.command import FIXTURES, kernlint

from kernlint.analyzer.edits import apply_edits
from kernlint.checks.ascend.fragmented_vf_call import check
from kernlint.fixers.ascend.fragmented_vf_call import fix
from kernlint.fixers.registry import Refusal
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Verdict

PROGRAM = (FIXTURES / "fixers/scale_rows.asc").read_text()
CALL = "        asc_vf_call<ScaleRow>(dst, src, factors.GetValue(r), cols, chunks);\n"
SCOPE = """\
        __VEC_SCOPE__
        {
            MicroAPI::RegTensor<float> value, factor;
            uint32_t left = cols;
            MicroAPI::DataCopy<float, MicroAPI::LoadDist::DIST_BRC_B32>(factor, by);
            for (uint16_t c = 0; c < chunks; c++) {
                MicroAPI::MaskReg mask = MicroAPI::UpdateMask<float>(left);
                MicroAPI::DataCopy(value, src + c * 64);
                MicroAPI::Mul(value, value, factor, mask);
                MicroAPI::DataCopy(dst + c * 64, value, mask);
            }
        }
"""
FORMS = {
    "function": PROGRAM,
    "shared function": PROGRAM.replace(
        "    outQueue.EnQue(out);", "    if (rows == 0) ScaleRow(0, 0, 0, 0, 0);\n    outQueue.EnQue(out);"
    ),
    "scope": PROGRAM.replace(CALL, "        auto* by = (__ubuf__ float*)factors.GetPhyAddr() + r;\n" + SCOPE),
}


def candidate_for(folder, text):
    shutil.copy(FIXTURES / "cases/fixes/host.h", folder)
    unit = unit_of(folder, text, name="rows.asc")
    (finding,) = check(unit)
    (candidate,) = fix(finding, unit)
    return unit, candidate


@pytest.mark.parametrize("form", FORMS)
def test_the_loop_moves_inside_and_other_shapes_still_pass(tmp_path, form):
    shutil.copy(FIXTURES / "cases/fixes/host.h", tmp_path)
    (tmp_path / "rows.asc").write_text(FORMS[form])
    done = kernlint("rows.asc", "--fix", "--select", "fragmented-vf-call", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    fixed = (tmp_path / "rows.asc").read_text()
    assert "uint32_t r = 0" not in fixed
    assert "// one row" in fixed
    for shape in (("1", "1"), ("37", "193")):
        assert "PASSED" in kernlint("sim", "rows.asc", "--", *shape, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("static_cast<uint16_t>(rows), pitch", "static_cast<uint16_t>(rows - 1), pitch"),
        ("factorBase + row", "factorBase"),
        ("pitch, pitch)", "cols, cols)"),
        ("uint32_t left = leftBase;", "uint32_t& left = leftBase;"),
    ],
)
def test_a_wrong_rewrite_is_refuted(tmp_path, right, wrong):
    unit, candidate = candidate_for(tmp_path, PROGRAM)
    ((path, data),) = apply_edits(candidate.edits).items()
    assert right.encode() in data
    change = Change(unit.project, {path: data.replace(right.encode(), wrong.encode())}, unit.options)
    assert candidate.verify(change).verdict is Verdict.REFUTED


def test_a_cursor_becomes_a_stride_and_still_ends_where_it_did(tmp_path):
    text = PROGRAM.replace("in[r * pitch]", "in[at]").replace(CALL, f"{CALL}at += pitch;\n")
    _, candidate = candidate_for(tmp_path, text.replace("    TPipe pipe;", "    TPipe pipe;\nuint32_t at = 0;"))
    (fixed,) = apply_edits(candidate.edits).values()
    assert b"static_cast<uint16_t>(rows), pitch, pitch); at += rows * pitch;" in b" ".join(fixed.split())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("uint32_t r = 0; r < rows", "uint32_t r = 1; r < rows", "does not count its rows from 0"),
        ("Reg::Muls(value, value, factor,", "Reg::Muls(value, value, factor * 2,", "used other than as the scalar"),
        (
            "in[r * pitch].GetPhyAddr()",
            "in.ReinterpretCast<half>()[r * pitch * 2].GetPhyAddr()",
            "another element type",
        ),
        ("in[r * pitch]", "in[uint8_t(r) * pitch]", "converts to `uint8_t`"),
        ("factors.GetValue(r)", "r * 0.5f", "floating-point function of the row"),
        ("factors = factorQueue.DeQue<float>();", "", "nothing shows that the vector pipe waits"),
    ],
)
def test_refusals(tmp_path, old, new, reason):
    with pytest.raises(Refusal, match=reason):
        candidate_for(tmp_path, PROGRAM.replace(old, new))
