"""What the unroll and the fold refuse, and how what they write reads."""

import pytest
from support.reductions import HEAD, rewrites, unit_of

from kernlint.analyzer.ascend.analyses.accumulators import serial_chains
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.reduction.candidates import worth_its_length
from kernlint.fixers.ascend.reduction.passes import Rewrite
from kernlint.fixers.registry import Refusal
from kernlint.verifier.evidence import Evidence, Verdict

LOAD = "LoadAlign(x, src + r * 64);"
ADD = "Add(acc, acc, x, all);"


def kernel(
    body=f"{LOAD}\n        {ADD}", header="for (uint16_t r = 0; r < n; r++)", before="", after="", kind="float", top=""
):
    return f"""{HEAD}using namespace AscendC::Reg;
{top}
__simd_vf__ inline void Sum(__ubuf__ {kind}* src, __ubuf__ {kind}* dst, uint16_t n, uint32_t left)
{{
    RegTensor<{kind}> acc, x;
    MaskReg all = CreateMask<{kind}>();
    {before}
    Duplicate(acc, 0);
    {header} {{
        {body}
    }}
    {after}
    StoreAlign(dst, acc, all);
}}
"""


def titled(texts, words):
    return next(text for title, text in texts.items() if words in title)


MANY = [f"r{number}" for number in range(30)]
REFUSED = {
    "a sum in `half` can overflow": kernel(kind="half"),
    "a sum in `bfloat16_t` can overflow": kernel(kind="bfloat16_t"),
    "zeroes the lanes outside it": kernel(f"{LOAD} MaskReg some; Compares(some, x, 0, all); Add(acc, acc, x, some);"),
    "zeroes lanes that another uses": kernel(
        f"{LOAD} Add(acc, acc, x, few); {ADD}", before="MaskReg few = UpdateMask<float>(left);"
    ),
    "as another type": kernel(
        f"{LOAD} Keep((RegTensor<int32_t>&)acc, (RegTensor<int32_t>&)x, all);",
        top="__simd_callee__ void Keep(RegTensor<int32_t>& a, RegTensor<int32_t>& b, MaskReg& m) { Max(a, a, b, m); }",
    ),
    "what its start was computed from": kernel(
        f"{LOAD} {ADD} first++;", header="for (uint16_t r = first; r < n; r++)", before="uint16_t first = left;"
    ),
    "too long to write several times": kernel(LOAD + "\n" * 60 + ADD),
    "whose definition kernlint cannot see": kernel(f"Elsewhere(x, src, r); {ADD}"),
    "holds a preprocessor line": kernel(f"{LOAD}\n#ifdef SCALE\n Abs(x, x, all);\n#endif\n {ADD}"),
    "the macro `ROW` hides": kernel(f"LoadAlign(x, src + ROW); {ADD}", top="#define ROW (r * 64)"),
    "calls a lambda": kernel(f"fetch(r); {ADD}", before=f"auto fetch = [&](uint16_t r) {{ {LOAD} }};"),
    "under another name": kernel(f"{LOAD} Add(same, same, x, all);", before="auto& same = acc;"),
    "branches at run time": kernel(f"{LOAD} if (r > 2) {{ Abs(x, x, all); }} {ADD}"),
    "at a `LocalMemBar`": kernel(f"LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); {LOAD} {ADD}"),
    "does not count upwards": kernel(header="for (uint16_t r = n; r > 0; r--)"),
    "does not count from a start": kernel(header="for (; r < n; r++)", before="uint16_t r = 0;"),
    "same step in every pass": kernel(f"{LOAD} {ADD} r += 1;"),
    "beyond a hardware loop": kernel(header="for (uint32_t r = 0; r < left; r++)"),
    "cannot be rescaled": kernel(f"AddrReg at = CreateAddrReg<float>(n - r, 64); LoadAlign(x, src, at); {ADD}"),
    "vector registers, and the chip has 32": kernel(
        before=f"RegTensor<float> {', '.join(MANY)};" + "".join(f"LoadAlign({name}, src);" for name in MANY),
        after="".join(f"StoreAlign(src, {name}, all);" for name in MANY),
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusal(tmp_path, reason):
    with pytest.raises(Refusal, match=reason):
        rewrites(unit_of(tmp_path, REFUSED[reason]))


def test_exact_floats_refuses_float_sums_only(tmp_path):
    with pytest.raises(Refusal, match="exact-floats"):
        rewrites(unit_of(tmp_path, kernel(), exact_floats=True))
    assert rewrites(unit_of(tmp_path, kernel(kind="int32_t"), exact_floats=True))
    assert rewrites(unit_of(tmp_path, kernel(f"{LOAD} Max(acc, acc, x, all);"), exact_floats=True))


@pytest.mark.parametrize(("used", "refused"), [("float", False), ("half", True)])
def test_a_template_sum_is_refused_if_it_is_used_with_half(tmp_path, used, refused):
    caller = f'#include "kernel.h"\n__aicore__ void Use(__ubuf__ {used}* p) {{ Sum<{used}>(p, p, 9, 9); }}'
    unit = unit_of(tmp_path, kernel(kind="T", top="template <typename T>"), {"use.cpp": caller})
    if refused:
        with pytest.raises(Refusal, match="`half` can overflow"):
            rewrites(unit)
    else:
        assert rewrites(unit)


def test_a_term_that_is_read_after_the_loop_is_not_folded(tmp_path):
    titles = rewrites(unit_of(tmp_path, kernel(after="StoreAlign(src, x, all);")))
    assert {title.split()[0] for title in titles} == {"use"}


def test_a_zeroing_tail_mask_is_folded_but_not_unrolled(tmp_path):
    texts = rewrites(
        unit_of(tmp_path, kernel(f"MaskReg tail = UpdateMask<float>(left); {LOAD} Add(acc, acc, x, tail);"))
    )
    assert {title.split()[0] for title in texts} == {"fold"}


def test_what_one_caller_passes_is_not_relied_on(tmp_path):
    text = kernel(f"{LOAD} if constexpr (SCAN) {{ StoreAlign(dst, acc, all); }} {ADD}", top="template <bool SCAN>")
    text += "__aicore__ void Use(__ubuf__ float* p, uint16_t n) { Sum<false>(p, p, n, n); }"
    with pytest.raises(Refusal, match="other template arguments"):
        rewrites(unit_of(tmp_path, text))


def test_a_start_beyond_the_bound_gives_no_passes(tmp_path):
    texts = rewrites(unit_of(tmp_path, kernel(header="for (uint16_t r = 1; r < n; r++)")))
    assert all("passCount = (n > 1) * (n - 1);" in text for text in texts.values())


def test_names_indentation_braces_and_line_ends_follow_the_file(tmp_path):
    text = kernel(before="uint32_t row_pitch = 64, group = 0, acc1 = 0;\n    uint32_t tail_lanes = 0;")
    text = text.replace("r++) {", "r++)\n    {").replace("    ", "\t").replace("\n", "\r\n")
    written = titled(rewrites(unit_of(tmp_path, text)), "2 accumulators")
    assert "\tRegTensor<float> acc_1;\r\n" in written
    assert "\tfor (uint16_t group2 = 0; group2 < group_count; group2++)\r\n\t{\r\n\t\tconst uint16_t r = " in written
    assert written.count("\n") == written.count("\r\n")


def test_a_copied_pointer_keeps_its_address_space(tmp_path):
    body = "__ubuf__ float* row = src + r * 64;\n        LoadAlign(x, row);\n        Max(acc, acc, x, all);"
    for text in rewrites(unit_of(tmp_path, kernel(body))).values():
        assert text.count("__ubuf__ float* row") == text.count("float* row") > 1


@pytest.mark.parametrize(("after", "offered"), [("", True), ("all = UpdateMask<float>(left);", False)])
def test_a_fold_that_leaves_the_mask_count_behind_needs_it_unused(tmp_path, after, offered):
    body = f"MaskReg tail = UpdateMask<float>(left); {LOAD} Add<float, MaskMergeMode::MERGING>(acc, acc, x, tail);"
    assert any("in fours" in title for title in rewrites(unit_of(tmp_path, kernel(body, after=after)))) == offered


MAX = "Max(acc, acc, x, all);"


def test_a_maximum_is_halved_in_one_loop(tmp_path):
    text = titled(rewrites(unit_of(tmp_path, kernel(f"{LOAD}  // a row\n        {MAX}"))), "each half")
    assert text.count("for (") == text.count("// a row") == 1
    assert "LoadAlign(x1, src + (r + secondHalf) * 64);" in text


NOT_REPEATABLE = {
    "a sum": f"{LOAD} {ADD}",
    "a moving pointer": f"LoadAlign<float, PostLiteral::POST_MODE_UPDATE>(x, src, 64); {MAX}",
    "a store": f"{LOAD} StoreAlign(src + (r + 1) * 64, x, all); {MAX}",
    "a tail mask": f"MaskReg m = UpdateMask<float>(left); {LOAD} Max<float, MaskMergeMode::MERGING>(acc, acc, x, m);",
    "an unaligned stream": f"LoadUnAlign(x, stream, src + r * 64); {MAX}",
}


@pytest.mark.parametrize("what", NOT_REPEATABLE)
def test_a_pass_that_cannot_run_twice_or_early_is_not_halved(tmp_path, what):
    text = kernel(NOT_REPEATABLE[what], before="UnalignRegForLoad stream; LoadUnAlignPre(stream, src);")
    assert not [title for title in rewrites(unit_of(tmp_path, text)) if "each half" in title]


@pytest.mark.parametrize(
    ("lines", "left", "verdict"), [(20, 92, "verified"), (80, 92, "no-gain"), (80, 75, "verified")]
)
def test_a_long_rewrite_needs_a_gain_to_match(tmp_path, lines, left, verdict):
    rewrite = Rewrite("", [Edit.insert(unit_of(tmp_path, kernel()).source, 0, "\n" * lines)])
    measured = Evidence(Verdict.VERIFIED, "", cycles_before=100, cycles_after=left)
    assert worth_its_length(measured, rewrite).verdict == verdict


def test_a_pragma_stays_with_the_loop_as_written(tmp_path):
    for text in rewrites(
        unit_of(tmp_path, kernel(header="#pragma unroll 2\n    for (uint16_t r = 0; r < n; r++)"))
    ).values():
        assert "    #pragma unroll 2\n    for (uint16_t rest = 0;" in text


def test_a_loop_without_braces_around_it_gets_them(tmp_path):
    for text in rewrites(unit_of(tmp_path, kernel(header="if (left) for (uint16_t r = 0; r < n; r++)"))).values():
        assert "if (left) {\n" in text
        assert not serial_chains(unit_of(tmp_path, text))


@pytest.mark.parametrize(
    ("count", "bounds", "checked"),
    [("left", {"left": 4096}, False), ("left", {}, True), ("left - 64", {"left": 4096}, True)],
)
def test_a_mask_count_that_may_wrap_is_checked_against_the_trip_count(tmp_path, count, bounds, checked):
    text = kernel(
        f"MaskReg tail = UpdateMask<float>(lanes); {LOAD} Add<float, MaskMergeMode::MERGING>(acc, acc, x, tail);",
        header="for (uint16_t r = 0; r < chunks; r++)",
        before=f"uint32_t lanes = {count}; uint16_t chunks = CeilDivision({count}, 64);",
    )
    unit = unit_of(tmp_path, text, bounds=bounds)
    assert ("(lanes / 64 + 1 >= chunks)" in titled(rewrites(unit), "fold four")) == checked
