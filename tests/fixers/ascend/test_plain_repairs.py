"""The fixes that add a cast, a qualifier or a reset: what they write, and when they refuse."""

import pytest
from support import ascend
from support.ascend import unit_of

from kernlint.analyzer.options import Options
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal

NARROWING, GM, HOST, MODE = "narrowing-in-braces", "lost-address-space", "host-call-in-kernel", "atomic-left-on"
HELPER = "inline uint32_t Next(uint32_t n) { return n + 1; }"


def kernel(body, before=""):
    parameters = "GM_ADDR x, GlobalTensor<float> gm, LocalTensor<float> ub, uint32_t n"
    return f"{before}\n__global__ __aicore__ void k({parameters})\n{{\n    {body}\n}}\n"


def fixed(rule, folder, text, **how):
    result, _ = ascend.fixed(rule, folder, text, **how)
    assert list(all_rules()[rule].check(unit_of(folder, result, **how))) == []
    return result


@pytest.mark.parametrize(
    ("rule", "text", "written"),
    [
        (NARROWING, kernel("DataCopy(gm, ub, {1, (n % 64) * 2, 0, 0});"), "{1, static_cast<uint16_t>((n % 64) * 2), 0"),
        (GM, kernel("gm.SetGlobalBuffer((float*)(void*)x + n);"), "((__gm__ float*)(__gm__ void*)x + n)"),
        (GM, kernel("__gm__ float* p = reinterpret_cast<float*>(x);"), "reinterpret_cast<__gm__ float*>(x)"),
        (HOST, kernel("n = Next(n);", HELPER), "__aicore__ inline uint32_t Next"),
        (MODE, kernel("SetAtomicAdd<float>();"), "<float>();\n    SetAtomicNone();\n}"),
        ("counter-mask-left-on", kernel("AscendC::SetMaskCount();"), "Norm();\n    AscendC::ResetMask();\n}"),
    ],
)
def test_what_is_written(rule, text, written, tmp_path):
    assert written in fixed(rule, tmp_path, text)


def test_a_declared_bound_lets_a_cast_be_added(tmp_path):
    text = kernel("DataCopy(gm, ub, {1, n / 8, 0, 0});")
    assert "static_cast<uint16_t>(n / 8)" in fixed(NARROWING, tmp_path, text, options=Options(bounds={"n": 65536}))


STORE = """__aicore__ inline void Store(GlobalTensor<float> gm, LocalTensor<float> ub, uint32_t n)
{ DataCopy(gm, ub, {1, n, 0, 0}); }"""


@pytest.mark.parametrize(
    ("rule", "text", "reason"),
    [
        (NARROWING, kernel("DataCopy(gm, ub, {1, n / 8, 0, 0});"), "nothing shows that `n / 8` fits"),
        (NARROWING, kernel("Store(gm, ub, 8);", STORE), "nothing shows that `n` fits"),
        (HOST, kernel("n = Next(n);", HELPER + "\nint main() { return Next(1); }"), "host code uses `Next` too"),
        (HOST, kernel("n = Next(n);", HELPER.replace("n + 1", "rand()")), "uses other code"),
        (HOST, kernel("n = Next(n);", HELPER + "\n#define STEP Next(1)"), "a macro names"),
        (MODE, kernel("SetAtomicAdd<float>(); if (n) { return; } DataCopy(gm, ub, 8);"), "would skip a reset"),
        (MODE, kernel("SetAtomicAdd<float>(); return;"), "ends with a `return`"),
    ],
)
def test_refusals(rule, text, reason, tmp_path):
    with pytest.raises(Refusal, match=reason):
        fixed(rule, tmp_path, text)


def test_a_function_that_other_files_see_is_left_alone(tmp_path):
    with pytest.raises(Refusal, match="other files can see"):
        fixed(HOST, tmp_path, kernel("n = Next(n);", '#include "next.h"'), others={"next.h": HELPER})
