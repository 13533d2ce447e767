"""The fixes of correctness rules: what they write, when they refuse, and that wrong versions are not verified."""

import pytest
from support.ascend import unit_of
from support.command import FIXTURES
from support.streams import CASES, edited, program

from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal, fixer_for
from kernlint.settings.config import options_for
from kernlint.verifier.change import Change

NARROW, GUARD, ZEROED = "narrow-gm-offset", "core-guard-off-by-one", "zeroed-accumulator"
MERGING = "<float, Reg::MaskMergeMode::MERGING>"


def case(name):
    return (FIXTURES / "cases" / "ascend" / f"{name}.bad.cpp").read_text()


def launch(entry, cores, count, *scalars):
    buffers = f'{{type = "float", count = {count}}}, {{type = "float", count = {count}, fill = 0}}'
    arguments = ", ".join([buffers, *map(str, scalars)])
    return f'[[launch]]\nfile = "kernel.cpp"\nentry = "{entry}"\ncores = {cores}\nargs = [{arguments}]\n'


SMALL_HALVE = launch("halve", 2, 32768, 4)
ORIGINALS = {
    NARROW: (case(NARROW), launch("halve", 2, 2 << 32, 1 << 20) + SMALL_HALVE),
    GUARD: (
        edited(
            case(GUARD),
            ("uint32_t usedCoreNum,", "uint32_t tiles,"),
            ("if (core >", "const uint32_t usedCoreNum = (tiles + tilesPerCore - 1) / tilesPerCore;\n    if (core >"),
        ),
        launch("triple", 4, 49152, 12, 4) + launch("triple", 3, 49152, 12, 4),
    ),
    ZEROED: (
        edited(
            (CASES / "row_sum.asc").read_text(),
            (MERGING, ""),
            ("Arg(argc, argv, 1, 90), cols = Arg(argc, argv, 2, 200)", "3, cols = 200"),
        ),
        "",
    ),
}


def candidate_for(rule, unit):
    finding = next(iter(all_rules()[rule].check(unit)))
    (candidate,) = fixer_for(rule, Language.ASCEND)(finding, unit)
    return candidate


def rewritten(rule, folder, text):
    unit = unit_of(folder, text)
    return apply_edits(candidate_for(rule, unit).edits)[unit.source.path].decode()


def judged(rule, folder, *mistakes, launches=None):
    text, declared = ORIGINALS[rule]
    path = program(folder, text, "kernel.cpp")
    (folder / "kernlint.toml").write_text(declared if launches is None else launches)
    unit = unit_of(folder, text, options=options_for(path))
    candidate = candidate_for(rule, unit)
    contents = edited(apply_edits(candidate.edits)[path].decode(), *mistakes).encode()
    return candidate.verify(Change(unit.project, {path: contents}, unit.options))


@pytest.mark.parametrize("rule", ORIGINALS)
def test_a_launch_that_shows_the_fault_verifies_the_fix(rule, tmp_path):
    evidence = judged(rule, tmp_path)
    assert evidence.verdict == "verified", evidence


def test_a_shape_that_hides_the_fault_verifies_nothing(tmp_path):
    evidence = judged(NARROW, tmp_path, launches=SMALL_HALVE)
    assert evidence.verdict == "unverified"
    assert "no launch shows the fault" in evidence.reason


@pytest.mark.parametrize(
    ("rule", "mistake", "verdict"),
    [
        (NARROW, ("(core) * tilesPerCore * TILE", "(core * tilesPerCore * TILE)"), "unverified"),
        (NARROW, ("(core) * tilesPerCore * TILE", "(core) * tilesPerCore * TILE / 2"), "refuted"),
        (GUARD, (">= usedCoreNum", ">= usedCoreNum - 1"), "refuted"),
        (GUARD, (">= usedCoreNum", "> usedCoreNum + 1"), "unverified"),
        (ZEROED, (f"{MERGING}(acc, acc, value, mask)", "(acc, acc, value, all)"), "refuted"),
        (ZEROED, (f"Add{MERGING}", f"Max{MERGING}"), "unverified"),
    ],
    ids=["widened late", "wrong offset", "drops a core", "looser", "adds the padding", "other operation"],
)
def test_wrong_rewrite_is_not_verified(rule, mistake, verdict, tmp_path):
    evidence = judged(rule, tmp_path, mistake)
    assert evidence.verdict == verdict, evidence


def addressing(body, before=""):
    return f"""{before}
__global__ __aicore__ void k(__gm__ float* x, uint32_t rows, uint32_t cols, int32_t i, uint64_t wide) {{
    uint32_t core = GetBlockIdx();
    {body}
}}"""


READ = "__aicore__ inline void Read(__gm__ float* x, uint32_t at) { x[at] = 0; }"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x[(core * rows + i) * cols] = 0;", "x[(static_cast<uint64_t>(core) * rows + i) * cols]"),
        (
            "x[cols * (i + core * rows)] = 0;",
            "(cols) * (static_cast<uint64_t>(i) + static_cast<uint64_t>(core) * rows)",
        ),
        ("x[int32_t(core) * i] = 0;", "x[static_cast<int64_t>(int32_t(core)) * i]"),
        ("const uint32_t at = core * cols; x[at] = 0;", "const uint64_t at = static_cast<uint64_t>(core) * cols;"),
        ("auto at = core * cols; x[at] = 0;", "auto at = static_cast<uint64_t>(core) * cols;"),
        ("int at = core * wide; x[at] = 0;", "int64_t at = core * wide;"),
        ("Read(x, core * cols);", "Read(__gm__ float* x, uint64_t at)"),
    ],
)
def test_widening_reaches_the_address(body, expected, tmp_path):
    text = rewritten(NARROW, tmp_path, addressing(body, READ))
    assert expected in text
    assert not list(all_rules()[NARROW].check(unit_of(tmp_path, text)))


def accumulating(update, declaration="Reg::RegTensor<half> acc, value;"):
    return f"""__simd_vf__ void f(__ubuf__ half* to, uint32_t n, uint16_t passes) {{
    {declaration}
    Reg::MaskReg mask;
    Reg::Duplicate(acc, 0);
    for (uint16_t i = 0; i < passes; i++) {{ mask = Reg::UpdateMask<half>(n); {update}(acc, acc, value, mask); }}
    Reg::StoreAlign(to, acc, mask);
}}"""


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("Max", "Max<half, Reg::MaskMergeMode::MERGING>("),
        ("Reg::Min<half>", "Reg::Min<half, Reg::MaskMergeMode::MERGING>("),
        ("Reg::Add<half, Reg::MaskMergeMode::ZEROING>", "Reg::Add<half, Reg::MaskMergeMode::MERGING>("),
    ],
)
def test_merging_keeps_the_spelling(update, expected, tmp_path):
    assert expected in rewritten(ZEROED, tmp_path, accumulating(update))


@pytest.mark.parametrize(
    ("test", "expected"),
    [("(core) /* > */ > (cores)", "(core) /* > */ >= (cores)"), ("cores<core", "cores<=core")],
)
def test_only_the_guards_operator_changes(test, expected, tmp_path):
    body = f"uint32_t cores = (rows + 7) / 8; if ({test}) return; x[core] = 0;"
    assert f"if ({expected})" in rewritten(GUARD, tmp_path, addressing(body))


@pytest.mark.parametrize(
    ("rule", "text", "reason"),
    [
        (NARROW, addressing("uint32_t at; at = core * cols; x[at] = 0;"), "cuts the offset to 32 bits again"),
        (NARROW, addressing("uint32_t at = core * cols, other = 0; x[at] = 0;"), "is shared"),
        (NARROW, addressing("Index at = core * cols; x[at] = 0;", "using Index = uint32_t;"), "plain integer type"),
        (NARROW, addressing("Read(x, core * cols);", READ.partition("{")[0] + ";\n" + READ), "has a twin"),
        (ZEROED, accumulating("Reg::Mul"), "no merging mode"),
        (GUARD, addressing("if (core > (rows + 7) / 8) return; SyncAll();"), "may wait for this one"),
    ],
)
def test_refusal_gives_its_reason(rule, text, reason, tmp_path):
    with pytest.raises(Refusal, match=reason):
        rewritten(rule, tmp_path, text)
