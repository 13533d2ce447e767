"""Hoisted loads and removed instructions: what is written, and what is refused. Generated programs run them."""

import pytest
from support.ascend import fixed, unit_of

from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import Refusal

LOAD, DEAD = "loop-invariant-load", "dead-vector-op"
SCALE = """using namespace AscendC;
class Scale {
public:
    __aicore__ void Run(GM_ADDR x, GM_ADDR w, GM_ADDR y, uint32_t rows)
    {
        xGm.SetGlobalBuffer((__gm__ float*)x); wGm.SetGlobalBuffer((__gm__ float*)w);
        yGm.SetGlobalBuffer((__gm__ float*)y);
        pipe.InitBuffer(in, 2, 1024); pipe.InitBuffer(weights, 1, 1024); pipe.InitBuffer(out, 2, 1024);
        pipe.InitBuffer(wide, 1024);
        for (uint32_t row = 0; row < rows; row++) {
            CopyIn(row, 256);
            Compute(row);
        }
    }
    __aicore__ void CopyIn(uint64_t row, uint16_t count)
    {
        LocalTensor<float> a = in.AllocTensor<float>();
        LocalTensor<float> w = weights.AllocTensor<float>();
        DataCopy(a, xGm[row * 256], 256);
        DataCopy(w, wGm[first], count);
        in.EnQue(a);
        weights.EnQue(w);
    }
    __aicore__ void Compute(uint64_t row)
    {
        LocalTensor<float> a = in.DeQue<float>();
        LocalTensor<float> scale = weights.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        Mul(b, a, scale, 256);
        weights.FreeTensor(scale);
        in.FreeTensor(a); out.EnQue(b); b = out.DeQue<float>(); DataCopy(yGm[row * 256], b, 256); out.FreeTensor(b);
    }
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in, weights;
    TQue<TPosition::VECOUT, 1> out;
    TBuf<> wide;
    GlobalTensor<float> xGm, wGm, yGm;
    uint32_t first = 0;
};
__global__ __aicore__ void Entry(GM_ADDR x, GM_ADDR w, GM_ADDR y, uint32_t rows) { Scale op; op.Run(x, w, y, rows); }
int main() {
    uint8_t *x, *w, *y;
    aclrtMalloc((void**)&x, 64, 0); aclrtMalloc((void**)&w, 64, 0); aclrtMalloc((void**)&y, 64, 0);
    Entry<<<1, nullptr, nullptr>>>(x, w, y, 8);
}
"""
MUL, CALLS = "Mul(b, a, scale, 256);", "            Compute(row);\n        }\n"


def scale(old, new):
    assert old in SCALE
    return SCALE.replace(old, new)


def test_a_queues_buffer_is_held_through_the_loop(tmp_path):
    text, _ = fixed(LOAD, tmp_path, SCALE)
    assert "    TQue<TPosition::VECIN, 1> in, weights;\n    LocalTensor<float> scaleHeld;\n" in text
    assert "Mul(b, a, scaleHeld, 256);\n        in.FreeTensor(a);" in text
    assert (
        """
        if (rows > 0) {
            uint16_t count = 256;
            LocalTensor<float> w2 = weights.AllocTensor<float>();
            DataCopy(w2, wGm[first], count);
            weights.EnQue(w2);
            scaleHeld = weights.DeQue<float>();
            for (uint32_t row = 0; row < rows; row++) {
                CopyIn(row, 256);
                Compute(row);
            }
            weights.FreeTensor(scaleHeld);
        }
"""
        in text
    )


def test_a_loop_that_makes_a_pass_needs_no_test(tmp_path):
    text, candidate = fixed(LOAD, tmp_path, scale("        for (", "        if (rows == 0) return;\n        for ("))
    assert "rows > 0" not in text
    assert any("makes a pass" in proof.claim for proof in candidate.proofs)


CONVERTS = "auto t = wide.Get<float>();\n        Abs(t, scale, 256);\n        Mul(b, a, t, 256);"


@pytest.mark.parametrize(("then", "moves"), [("", True), (" Abs(t, a, 256);", False)])
def test_a_conversion_moves_too_unless_the_loop_reuses_its_buffer(then, moves, tmp_path):
    text, _ = fixed(LOAD, tmp_path, scale(MUL, CONVERTS + then))
    assert ("Abs(t, scale, 256);\n            weights.FreeTensor(scale);\n            for (" in text) is moves
    assert ("scaleHeld" in text) is not moves


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (">>>(x, w, y", ">>>(x, y, y", "never stores to what the loop loads"),
        (CALLS, CALLS + "for (int r = 0; r < 9; r++) { CopyIn(r, 256); Compute(r); }", "in another loop"),
        (MUL, "ReduceSum(b, a, scale, 256);", "may write `weights`"),
        ("            CopyIn(row, 256);", "first = 8; CopyIn(row, 256);", "needs `first`"),
        ("            CopyIn(row, 256);", "uint32_t first = 8; CopyIn(row, 256);", "`first` means something else"),
        (
            "        in.EnQue(a);\n",
            "        in.EnQue(a); DataCopy(wide.Get<float>(), xGm[row], 8);\n",
            "only the waits",
        ),
        ("        for (", "auto k = weights.AllocTensor<float>(); weights.EnQue(k); for (", "filled ahead"),
        ("        weights.EnQue(w);", "weights.EnQue(w); w.GetSize();", "goes on using `w`"),
        ("        DataCopy(w, ", "SetPadValue(1.0f); DataCopy(w, ", "may change what the load does"),
    ],
)
def test_loads_that_stay(old, new, reason, tmp_path):
    with pytest.raises(Refusal, match=reason):
        fixed(LOAD, tmp_path, scale(old, new))


def vector(*steps, last="", outer="", before="", given="b.Get<float>()"):
    body = "\n        ".join(steps)
    return f"""using namespace AscendC;
{before}
__simd_vf__ void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{{
    Reg::RegTensor<float> v, one, two;
    Reg::MaskReg all = Reg::CreateMask<float>();
    {outer or "{"}
    for (uint16_t i = 0; i < n; ++i) {{
        Reg::LoadAlign(v, x + i * 64);
        {body}
        Reg::StoreAlign(x + i * 64, v, all);
    }}
    }}
    {last}
}}
__global__ __aicore__ void Entry(uint16_t n)
{{
    TPipe pipe; TBuf<> a, b; pipe.InitBuffer(a, 4096); pipe.InitBuffer(b, 4096);
    asc_vf_call<Step>((__ubuf__ float*)a.Get<float>().GetPhyAddr(), (__ubuf__ float*){given}.GetPhyAddr(), n);
}}
"""


USE, ROWS = "Reg::Mul(v, v, one, all);", "for (uint16_t r = 0; r < 4; ++r) {"
STEPPING = "Reg::LoadAlign<float, Reg::PostLiteral::POST_MODE_UPDATE>"
BROADCAST = "Reg::LoadAlign<float, Reg::LoadDist::DIST_BRC_B32>"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (vector("Reg::LoadAlign(one, k);", USE), "{\n    Reg::LoadAlign(one, k);\n    for ("),
        (vector("Reg::LoadAlign(one, k + n * 64);", USE), "if (n > 0) {\n        Reg::LoadAlign(one, k + n * 64);"),
        (vector("Reg::LoadAlign(one, k);", USE, last="Reg::StoreAlign(k, one, all);"), "if (n > 0) {"),
        (
            vector(f"{BROADCAST}(one, k + r);", f"{BROADCAST}(two, k + r + 4);", USE, outer=ROWS),
            f"{BROADCAST}(one, k + r);\n    {BROADCAST}(two, k + r + 4);\n    for (uint16_t i",
        ),
    ],
    ids=["start of a buffer", "may lie anywhere", "read after the loop", "two within their buffer"],
)
def test_register_loads_move(text, written, tmp_path):
    assert written in fixed(LOAD, tmp_path, text)[0]


@pytest.mark.parametrize(
    ("rule", "text", "reason"),
    [
        (LOAD, vector(USE, "Reg::LoadAlign(one, k);"), "also uses `one`"),
        (LOAD, vector("Reg::LoadAlign(one, k);", USE, given="LocalTensor<float>()"), "may write"),
        (LOAD, vector("Reg::LoadAlign(one, k + r * n);", USE, outer=ROWS), "nothing proves that the loop makes a pass"),
        (LOAD, vector("auto* p = k;", "Reg::LoadAlign(one, p);", f"{STEPPING}(two, p, 64);", USE), "may change `p`"),
        (DEAD, vector("Reg::LoadAlign(one, k += 64);"), "side effect"),
        (DEAD, vector("Reg::Abs(one, v, all);", "if (i) break;", "Reg::Exp(one, v, all);", USE), "`break`"),
        (DEAD, vector("if (i) Reg::Abs(one, v, all);"), "part of a larger statement"),
    ],
)
def test_vector_code_that_stays(rule, text, reason, tmp_path):
    with pytest.raises(Refusal, match=reason):
        fixed(rule, tmp_path, text)


@pytest.mark.parametrize(
    ("steps", "parts", "reason"),
    [
        (("uint16_t at = 0;", "Reg::LoadAlign(two, x + at);", "at = 64;"), {}, "needs `at` as it is before"),
        (("Reg::LoadAlign(two, x + at);", "const uint16_t at = 64;"), {}, "needs `at` as it is before"),
        (("const uint16_t at = 64;",), {"last": "FINISH();"}, "a macro names `at`"),
    ],
    ids=["assigned again", "hides a constant", "macro after the loop"],
)
def test_a_variable_that_moves_must_not_change_other_code(steps, parts, reason, tmp_path):
    before = "constexpr uint16_t at = 0;\n#define FINISH() Reg::StoreAlign(x + at, v, all)"
    text = vector(*steps, "Reg::LoadAlign(one, k + at);", USE, before=before, **parts)
    with pytest.raises(Refusal, match=reason):
        fixed(LOAD, tmp_path, text.replace("two, x + at", "two, x + at + i * 64"))


@pytest.mark.parametrize(
    ("setting", "write", "count"),
    [
        ("bool PLAIN", "if constexpr (PLAIN) { Reg::Exp(one, v, all); }", 0),
        ("Reg::MaskMergeMode PLAIN", "Reg::Exp<float, PLAIN>(one, v, all);", 0),
        ("bool PLAIN", "Reg::Exp(one, v, all);", 1),
    ],
)
def test_a_write_that_another_includer_may_skip_hides_nothing(setting, write, count, tmp_path):
    text = vector("Reg::Abs(one, v, all);", write, USE, before=f"template <{setting}>")
    given = "true" if "bool" in setting else "Reg::MaskMergeMode::ZEROING"
    unit = unit_of(tmp_path, text.replace("<Step>", f"<Step<{given}>>"))
    assert len(list(all_rules()[DEAD].check(unit))) == count


def test_a_dead_chain_goes_with_its_registers(tmp_path):
    text, _ = fixed(DEAD, tmp_path, vector("Reg::Abs(one, v, all);", "Reg::Exp(two, one, all);"))
    assert text == vector("").replace("v, one, two;", "v;").replace("64);\n        \n", "64);\n")
