"""The edit itself. What the edited code computes is tested in tests/riscv_qemu."""

import json

import pytest
from support.command import FIXTURES
from support.command import kernlint as command

import kernlint
from kernlint.verifier.evidence import Verdict

INCLUDE = "#include <riscv_vector.h>\n"
SUM = "__riscv_vfredusum_vs_f32m2_f32m1(x, s, vl)"
GUARD = "#define SCALAR_SUM_F32M2_DEFINED"


def function(call=SUM, name="f"):
    return f"vfloat32m1_t {name}(vbool16_t m, vfloat32m2_t x, vfloat32m1_t s, size_t vl)\n{{\n    return {call};\n}}\n"


@pytest.fixture
def fix(tmp_path):
    def fix(text, unsafe=True, **options):
        path = tmp_path / "k.c"
        path.write_bytes(text.encode())
        result = kernlint.fix(path, unsafe=unsafe, target="saturn-opu", **options)
        return result, result.contents.get(path, text.encode()).decode()

    return fix


def test_it_is_unsafe_and_unverified(fix):
    assert not fix(INCLUDE + function(), unsafe=False)[0].contents
    result, text = fix(INCLUDE + function())
    assert "return scalar_sum_f32m2(x, s, vl);" in text
    assert result.fixes[0].evidence.verdict is Verdict.UNVERIFIED
    assert "no emulator" in result.fixes[0].evidence.reason
    assert not result.remaining


@pytest.mark.parametrize(
    ("call", "helper"),
    [
        ("__riscv_vfredmax(x, s, vl)", "scalar_max_f32m2("),
        ("__riscv_vfredosum(m, x, s, vl)", "scalar_sum_f32m2_m("),
        ("__riscv_vfredmin_tum(m, s, x, s, vl)", "scalar_min_f32m2_tum("),
        ("__riscv_vfwredusum(__riscv_vle32_v_f32m4(p, vl), w, vl)", "scalar_wide_sum_f32m4("),
    ],
)
def test_overloaded_calls_take_their_type_from_the_vector(fix, call, helper):
    assert f"return {helper}" in fix(INCLUDE + function(call))[1]


def test_uses_share_one_helper_and_a_later_use_finds_it(fix):
    _, text = fix(INCLUDE + function() + function(name="g"))
    _, text = fix(text + function(name="h"))
    assert (text.count(GUARD), text.count("return scalar_sum_f32m2(")) == (1, 3)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"#ifdef __riscv_vector\n{INCLUDE}#endif\n", "namespace n {\nUSE}\n"),
        (f"#ifdef __riscv_vector\n{INCLUDE}", "USE#endif\n"),
        (f"#if A\n{INCLUDE}#else\n#include <other.h>\n#endif\n", "/** Doc. */\ntemplate <int N>\nUSE"),
        (INCLUDE, "void g() {\n#include <body.inc>\n}\nUSE"),
        ("// Licence.\n", "USE"),
    ],
)
def test_the_helper_lands_at_file_scope_where_the_use_sees_it(fix, before, after):
    _, text = fix(before + after.replace("USE", function()))
    assert text.removeprefix(before).lstrip("\n").startswith("#if defined(__riscv_vector) && !defined(SCALAR_SUM")


def test_line_ends_and_byte_order_mark_survive(fix):
    _, text = fix("\ufeff" + (INCLUDE + function()).replace("\n", "\r\n"))
    assert text.startswith("\ufeff#include") and GUARD in text
    assert "\n" not in text.replace("\r\n", "")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (function("__riscv_vfredusum_vs_f32m2_f32m1_rm(x, s, mode, vl)"), "rounding mode"),
        (function("__riscv_vfredusum(x, s, __RISCV_FRM_RTZ, vl)"), "rounding mode"),
        (function("__riscv_vfredusum(x, s, mode, vl)"), "rounding mode"),
        (function("__riscv_vfredusum(load(p), s, vl)"), "type of this overloaded call"),
        (function("vfredusum_vs_f32m2_f32m1(s, x, s, vl)"), "differ between compiler versions"),
        (function("__riscv_vfredusum_vs_f64mf8_f64m1(x, s, vl)"), "no such intrinsic"),
        ("#define SUM(policy) __riscv_vfredusum_vs_f32m2_f32m1##policy\n", "pastes"),
        ("int scalar_sum_f32m2;\n" + function(), "is taken"),
        ('__attribute__((target("arch=+v")))\n' + function(), "per function"),
    ],
)
def test_refusals(fix, code, reason):
    result, _ = fix(INCLUDE + code)
    assert not result.contents
    assert reason in result.fixes[0].refusal


def test_exact_floats_allows_only_ordered_sums(fix, tmp_path):
    (tmp_path / "kernlint.toml").write_text("exact-floats = true\n")
    assert "exact-floats" in fix(INCLUDE + function())[0].fixes[0].refusal
    assert fix(INCLUDE + function(SUM.replace("usum", "osum")))[0].contents


def test_statistics_are_the_opcode_inventory():
    listing = FIXTURES / "rules/rvv-float-reduction/assembly.S"
    rows = json.loads(command(listing, "--statistics", "--output-format=json", "--no-cache").stdout)
    assert {row["variant"]: row["count"] for row in rows} == {
        "vfredusum.vs (confirmed)": 4,
        "vfredmax.vs (suspected)": 1,
        "vfredmin.vs (suspected)": 1,
        "vfwredusum.vs (suspected)": 1,
        "vfredosum.vs (not probed)": 1,
        "vfwredosum.vs (not probed)": 1,
    }


def test_silent_without_the_target(tmp_path):
    (tmp_path / "k.c").write_text(INCLUDE + function())
    assert kernlint.lint(tmp_path) == []
