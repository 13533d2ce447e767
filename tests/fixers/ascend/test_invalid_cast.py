"""The fix of `invalid-cast`: which modes it writes, when it refuses, and that it is verified by a run."""

import pytest
from support.ascend import unit_of
from support.streams import program

from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal, fixer_for
from kernlint.settings.config import options_for
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Verdict

KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
%(head)s
__aicore__ inline void Convert(LocalTensor<%(to)s> out, LocalTensor<%(source)s> in)
{
    constexpr RoundMode none = RoundMode::CAST_NONE;
    Cast(out, in, %(mode)s, 256);
}
extern "C" __global__ __aicore__ void convert(GM_ADDR x, GM_ADDR y)
{
    GlobalTensor<%(source)s> from;
    GlobalTensor<%(to)s> to;
    from.SetGlobalBuffer((__gm__ %(source)s*)x);
    to.SetGlobalBuffer((__gm__ %(to)s*)y);
    LocalTensor<%(source)s> in(TPosition::VECCALC, 0, 256);
    LocalTensor<%(to)s> out(TPosition::VECCALC, 1024, 256);
    DataCopy(in, from, 256);
    PipeBarrier<PIPE_ALL>();
    Convert(out, in);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, out, 256);
}
"""
LAUNCH = """[[launch]]
file = "kernel.cpp"
entry = "convert"
cores = 1
args = [{type = "half", count = 256}, {type = "float", count = 256, fill = 0}]
"""


def kernel(source, to, mode, head=""):
    return KERNEL % {"source": source, "to": to, "mode": mode, "head": head}


def candidate_for(unit):
    (finding,) = all_rules()["invalid-cast"].check(unit)
    (candidate,) = fixer_for("invalid-cast", Language.ASCEND)(finding, unit)
    return candidate


@pytest.mark.parametrize(
    ("source", "to", "wrong", "right"),
    [("float", "bfloat16_t", "NONE", "RINT"), ("half", "float", "ROUND", "NONE"), ("int64_t", "float", "NONE", "RINT")],
)
def test_the_one_sensible_mode_is_written(tmp_path, source, to, wrong, right):
    unit = unit_of(tmp_path, kernel(source, to, f"RoundMode::CAST_{wrong}"))
    fixed = apply_edits(candidate_for(unit).edits)[unit.source.path].decode()
    assert fixed == kernel(source, to, f"RoundMode::CAST_{right}")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (kernel("float", "int32_t", "RoundMode::CAST_NONE"), "several modes are valid"),
        (kernel("float", "int8_t", "RoundMode::CAST_RINT"), "no rounding mode converts"),
        (kernel("float", "bfloat16_t", "none"), "not written in the call"),
        (kernel("float", "bfloat16_t", "RoundMode::CAST_NONE", "template <int N = 0>"), "other types may reach"),
    ],
    ids=["to an integer", "no such pair", "a variable", "a template"],
)
def test_it_refuses(tmp_path, text, reason):
    with pytest.raises(Refusal, match=reason):
        candidate_for(unit_of(tmp_path, text))


@pytest.mark.parametrize(("mode", "is_verified"), [(b"CAST_NONE", True), (b"CAST_FLOOR", False)])
def test_only_a_valid_mode_is_verified(tmp_path, mode, is_verified):
    text = kernel("half", "float", "RoundMode::CAST_RINT")
    path = program(tmp_path, text, "kernel.cpp")
    (tmp_path / "kernlint.toml").write_text(LAUNCH)
    unit = unit_of(tmp_path, text, options=options_for(path))
    evidence = candidate_for(unit).verify(
        Change(unit.project, {path: text.encode().replace(b"CAST_RINT", mode)}, unit.options)
    )
    assert (evidence.verdict is Verdict.VERIFIED) == is_verified, evidence
