import re
import shutil
from pathlib import Path

import pytest
from support.ascend import unit_of
from support.command import findings, kernlint
from support.generated.host import HEADER

from kernlint.analyzer.ascend.dialect.restrictions import violations
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.checks.ascend.ub_round_trip import check
from kernlint.fixers.ascend.ub_round_trip import fix
from kernlint.fixers.registry import Refusal

KERNEL = """\
// kernlint: target=ascend950
#include "kernel_operator.h"
using namespace AscendC;

template <typename T>
class Op {
public:
    __aicore__ inline void Run(GM_ADDR in, GM_ADDR out, uint32_t n, uint32_t m)
    {
        xGm.SetGlobalBuffer((__gm__ T*)in);
        yGm.SetGlobalBuffer((__gm__ T*)out);
        pipe.InitBuffer(inQueue, 2, 2048 * sizeof(T));
        pipe.InitBuffer(outQueue, 2, 2048 * sizeof(T));
        pipe.InitBuffer(first, 2048 * sizeof(float));
        pipe.InitBuffer(second, 2048 * sizeof(float));
        pipe.InitBuffer(third, 2048 * sizeof(float));
        for (uint32_t row = 0; row < 8; row++) {
            const DataCopyExtParams extent{1, static_cast<uint32_t>(n * sizeof(T)), 0, 0, 0};
            LocalTensor<T> tile = inQueue.template AllocTensor<T>();
            DataCopyPad(tile, xGm[row * n], extent, DataCopyPadExtParams<T>{false, 0, 0, 0});
            inQueue.EnQue(tile);
            Compute(n, m);
            tile = outQueue.template DeQue<T>();
            DataCopyPad(yGm[row * n], tile, extent);
            outQueue.FreeTensor(tile);
        }
    }

private:
HELPERS
    __aicore__ inline void Compute(uint32_t n, uint32_t m)
    {
        LocalTensor<T> x = inQueue.template DeQue<T>();
        LocalTensor<T> y = outQueue.template AllocTensor<T>();
        LocalTensor<float> p = first.Get<float>();
        LocalTensor<float> q = second.Get<float>();
        LocalTensor<float> r = third.Get<float>();
STEPS
        outQueue.EnQue(y);
        inQueue.FreeTensor(x);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 2> inQueue;
    TQue<TPosition::VECOUT, 2> outQueue;
    TBuf<TPosition::VECCALC> first, second, third;
    GlobalTensor<T> xGm, yGm;
    float gain_ = 1.5f;
};

template <typename T>
__global__ __aicore__ __vector__ void Kernel(GM_ADDR in, GM_ADDR out, uint32_t n, uint32_t m)
{
    Op<T> op;
    op.Run(in, out, n, m);
}
"""
MAIN = """
#include "host.h"
int main()
{
    aclrtStream stream = nullptr;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    Device device;
LAUNCHES
    aclrtSynchronizeStream(stream);
}
"""
LAUNCH = "    Kernel<T><<<1, 0, stream>>>(device.Numbers<T>(16000, 1, 0), device.Numbers<T>(16000, 2, 0), 2000, 8);"
SILU = "Muls(p, x, -1.0f, n); Exp(p, p, n); Adds(p, p, 1.0f, n); Div(y, x, p, n);"
V_S = "SetFlag<HardEvent::V_S>(EVENT_ID0); WaitFlag<HardEvent::V_S>(EVENT_ID0);"
NORMALISE = """\
    // Divides by the root of the mean square.
    __aicore__ inline void Normalise(LocalTensor<float> row, uint32_t count)
    {
        LocalTensor<float> squares = second.Get<float>();
        LocalTensor<float> total = third.Get<float>();
        Mul(squares, row, row, count); // no sign
        ReduceSum(total, squares, squares, count);
        const float scale = 1.0f / sqrt(total.GetValue(0) / count + 1e-6f);
        Muls(row, row, scale, count);
    }
"""
IN_ANY_TYPE = """
if constexpr (std::is_same_v<T, float>) { Muls(p, x, 1.0f, n); } else { Cast(p, x, RoundMode::CAST_NONE, n); }
Normalise(p, n);
// Small values count less.
Abs(q, p, n); Compares(r.ReinterpretCast<uint8_t>(), q, 0.5f, CMPMODE::GT, (n + 63) / 64 * 64);
Muls(q, p, 0.25f, n); Select(p, r.ReinterpretCast<uint8_t>(), p, q, SELMODE::VSEL_TENSOR_TENSOR_MODE, n);
if constexpr (std::is_same_v<T, float>) { Muls(y, p, gain_, n); } else { Cast(y, p, RoundMode::CAST_RINT, n); }
"""


def program(steps, helpers="", types=("float",)):
    lines = re.sub(r"; (?=[A-Za-z])", ";\n", steps.strip()).splitlines()
    kernel = KERNEL.replace("HELPERS", helpers).replace("STEPS", "\n".join(" " * 8 + line for line in lines))
    return kernel + MAIN.replace("LAUNCHES", "\n".join(LAUNCH.replace("<T>", f"<{kind}>") for kind in types))


def rewritten(folder, text, others=None, name="kernel.asc", **options):
    unit = unit_of(folder, text, others, name, Options(**options))
    (candidate,) = fix(next(check(unit)), unit)
    (after,) = apply_edits(candidate.edits).values()
    assert not violations(unit_of(folder, after, name=name))
    return after.decode()


def stores(text):
    return re.findall(r"StoreAlign(?:<.*>)?\((\w+)Addr", text)


def test_plain_fix_moves_a_chain_through_a_helper_a_sum_and_two_types_into_one_function(tmp_path):
    shutil.copy(HEADER, tmp_path)
    path = tmp_path / "kernel.asc"
    path.write_text(program(IN_ANY_TYPE, NORMALISE, ("float", "half")))
    done = kernlint("--fix", "--isolated", "--ignore", "per-row-load,per-row-store", "kernel.asc", cwd=tmp_path)
    assert "ub-round-trip: keep the chain's values in registers, in `ComputeVF`\n  verified" in done.stdout, done.stdout
    after = path.read_text()
    assert after.count("__simd_vf__") == 1
    assert "Normalise" not in after
    assert "second.Get" not in after
    for comment in ("// Divides by the root", "mask); // no sign", "// Small values count less."):
        assert after.count(comment) == 1


def test_a_chain_is_written_as_its_author_would(tmp_path):
    after = rewritten(tmp_path, program(SILU.replace("-1.0f", "-gain_")))
    assert (
        """
template <typename T>
__simd_vf__ inline void ComputeVF(__ubuf__ T* xAddr, __ubuf__ T* yAddr, float negGain, uint32_t count)
{
    static_assert(sizeof(T) == 4);
    constexpr uint32_t lanes = GetVecLen() / sizeof(float);
"""
        in after
    )
    assert "        Reg::Muls(p, x, negGain, mask);\n        Reg::Exp(p, p, mask);\n" in after
    assert "ComputeVF<T>((__ubuf__ T*)x.GetPhyAddr(), (__ubuf__ T*)y.GetPhyAddr(), -gain_, n);" in after


@pytest.mark.parametrize(
    ("steps", "stored"),
    [
        (SILU, ["y"]),
        (f"{SILU} if (m) {{ Add(y, y, p, n); }}", ["p", "y"]),
        (f"{SILU} if (m) {{ Duplicate(p, 1.0f, n); Add(y, y, p, n); }}", ["y"]),
        (f"{SILU} if (m) {{ Duplicate(p, 1.0f, m); Add(y, y, p, n); }}", ["p", "y"]),
        (f"if (m) {{ Add(x, x, p, n); }} {SILU}", ["p", "y"]),
        (f"{SILU} if (m) {{ Unseen(p); }}", ["p", "y"]),
        (f"{SILU} if (m) {{ Unseen(first); }}", ["p", "y"]),
        (f"{SILU} if (m) {{ Duplicate(p, 1.0f, 8); Sort32(y, p, q, 2); }}", ["p", "y"]),
        (f"{SILU} if (m) {{ outQueue.EnQue(p); }}", ["p", "y"]),
        ("Add(p, p, x, n); Exp(q, p, n); Abs(y, q, n);", ["p", "y"]),
        ("Abs(x, x, n); Exp(x, x, n); Abs(y, x, n);", ["y"]),
        ("Exp(p, x, n); ReduceSum(q, p, r, n); Duplicate(r, q, n); Div(y, p, r, n);", ["p", "y"]),
    ],
    ids=[
        "unread", "read later", "overwritten first", "partly overwritten", "read in the next pass", "passed on",
        "buffer passed on", "read in repeats", "enqueued", "summed over passes", "input", "needed after a sum",
    ],
)  # fmt: skip
def test_a_result_is_stored_unless_nothing_reads_it(tmp_path, steps, stored):
    assert stores(rewritten(tmp_path, program(steps))) == stored


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (SILU.replace("Exp(p, p, n)", "Exp(p, p, m)"), "has at least the count of line"),
        (SILU.replace("Exp(p, p, n)", "Exp(p, p, n + 8)") + " if (m) { Abs(y, p, n + 8); }", "has the count of line"),
        (SILU.replace("Exp(p, p, n)", "Exp(p, p, n); Add(p, p, p[8], n)"), r"`p\[8\]` on line \d+ is apart from `p`"),
        (f"{SILU} Tanh(y, y, n);", "`Tanh` on line .* has no register form"),
        (SILU.replace("Exp(p, p, n)", "Exp(p, p, 64, 2, {1, 1, 8, 8})"), "`Exp` on line .* has no register form"),
        (SILU.replace("Exp(p, p, n)", "Exp<float, kPrecise>(p, p, n)"), "`Exp` on line .* has no register form"),
        (SILU.replace("Exp(p, p, n)", "Exp(p, p, n); Unseen(n)"), "stands in the chain"),
        (SILU.replace("Exp(p, p, n)", "Muls(p, p, gain_, n); gain_ *= 2"), "stands in the chain"),
        (SILU.replace("Exp(p, p, n)", "Muls(p, p, gain_++, n)"), "stands in the chain"),
        (SILU.replace("Exp(p, p, n)", "Muls(p, p, gain_, n); float gain_ = 2"), "declares `gain_` anew"),
        (
            "Abs(p, x, n); inQueue.FreeTensor(x); auto z = inQueue.template DeQue<T>(); Add(p, p, z, n); Abs(y, p, n);",
            "takes a buffer that the chain has just given back",
        ),
        (
            "Abs(p, x, n); Exp(p, p, n); Compares(r, p, 1.0f, CMPMODE::LT, n); if (m) { Abs(y, r, n); }",
            "may be read later",
        ),
        ("Abs(p, x, n); Select(q, r, p, x, SELMODE::VSEL_TENSOR_TENSOR_MODE, n); Abs(y, q, n);", "bits that the chain"),
        ("Abs(p, x, n); Cast(p, p.ReinterpretCast<half>(), RoundMode::CAST_NONE, n); Abs(y, p, n);", "another size"),
        (
            f"ReduceMax(r, x, q, n); {V_S} float top = r.GetValue(0); Adds(p, x, top, n); Exp(y, p, n); gain_ = top;",
            "`top` would stay in a register",
        ),
        ("ReduceMax(r, x, q, n); Adds(p, x, r.GetValue(0) * 0.1, n); Exp(y, p, n);", "only the scalar unit"),
        (f"{SILU} ReduceSum(r, y, q, n); gain_ = GetAccVal<float>();", "from a special register"),
    ],
)
def test_refusals(tmp_path, steps, reason):
    with pytest.raises(Refusal, match=reason):
        rewritten(tmp_path, program(steps))


def test_a_stored_reduction_keeps_its_wait_and_is_skipped_without_elements(tmp_path):
    steps = "Abs(p, x, n); Exp(y, p, n); ReduceSum(r, y, q, n); if (m) { gain_ = r.GetValue(0); }"
    after = rewritten(tmp_path, program(steps))
    assert stores(after) == ["y", "r"]
    assert re.search(r"if \(n > 0\) \{\s+ComputeVF.*?\}.*?WaitFlag<HardEvent::V_S>.*GetValue", after, re.DOTALL)


def test_with_exact_floats_a_sum_stays_a_tensor_call(tmp_path):
    after = rewritten(tmp_path, program(f"{SILU} ReduceSum(y, y, q, n);"), exact_floats=True)
    assert "ReduceSum(y, y, q, n);" in after
    assert "Reg::Reduce" not in after


def test_a_tensor_that_each_arm_names_otherwise_is_followed(tmp_path):
    steps = """LocalTensor<float> wide;
if constexpr (sizeof(T) == 2) { wide = q; Cast(wide, x, RoundMode::CAST_NONE, n); } else { wide = x; }
Exp(p, wide, n); Add(p, p, wide, n); Cast(y.template ReinterpretCast<half>(), p, RoundMode::CAST_RINT, n);"""
    after = rewritten(tmp_path, program(steps, types=("half", "float")))
    assert stores(after) == ["y"]
    assert "LocalTensor<float> wide" not in after
    assert after.count("Reg::Exp(p, wide, mask);") >= 1


def test_a_tile_that_passes_hand_on_is_known_to_lie_in_its_queue(tmp_path):
    text = program(SILU).replace("    TPipe pipe;", "    TPipe pipe;\n    LocalTensor<T> held_;")
    taken = "if (m == 0) { held_ = inQueue.template DeQue<T>(); }\nLocalTensor<T> x = held_[m * 64];"
    text = text.replace("LocalTensor<T> x = inQueue.template DeQue<T>();", taken)
    assert stores(rewritten(tmp_path, text.replace("Compute(n, m);", "Compute(n, row % 4);"))) == ["y"]
    with pytest.raises(Refusal, match=r"`x` on line .* is apart from `p`"):
        rewritten(tmp_path, text.replace("Compute(n, m);", "Compute(n, row % 4); held_ = first.Get<T>();"))


def test_a_helper_is_not_rewritten_without_the_steps_around_its_call(tmp_path):
    tensors = ", ".join(f"LocalTensor<float> {name}" for name in "yxp")
    helper = f"__aicore__ inline void Silu({tensors}, int n) {{\n{SILU}\n}}"
    text = program("if (m) { Silu(y, x, p, n); } else { Abs(q, x, n); Silu(r, q, p, n); Tanh(y, r, n); }", helper)
    unit = unit_of(tmp_path, text)
    reasons = []
    for finding in check(unit):
        with pytest.raises(Refusal) as refusal:
            fix(finding, unit)
        reasons.append(str(refusal.value))
    assert ["`Tanh`" in reasons[0], "only a part of the chain" in reasons[1]] == [True, True]


CLASS = "template <typename T>\nclass Op {"
SCALE = "__aicore__ inline void Scale(LocalTensor<float> t, uint32_t n) { Muls(t, t, GAIN, n); }"
SCALED = "Abs(p, x, n); Scale(p, n); Adds(p, p, 1.0f, n); Sqrt(y, p, n);"


def with_outer(code, steps=SCALED, base=""):
    return program(steps).replace(CLASS, f"{code}\n{CLASS[:-1]}{base}{{")


def in_base(members, argument):
    return with_outer(f"template <typename T> struct Base {{ {members} }};", base=f": public Base<{argument}> ")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (
            with_outer(
                f"namespace act {{ constexpr float GAIN = 2; {SCALE} }}\nconstexpr float GAIN = 3;",
                SCALED.replace("Scale", "act::Scale"),
            ),
            "::act::GAIN, n);",
        ),
        (with_outer(f"constexpr float gain_ = 2; {SCALE.replace('GAIN', 'gain_')}"), "::gain_, n);"),
        (in_base(SCALE.replace("GAIN", "float(T(0.1f))"), "half"), "float(half(0.1f))"),
        (in_base(SCALE.replace("GAIN", "float(T(0.1f))"), "T"), "float(T(0.1f))"),
        (
            program(
                SCALED.replace("Scale(p, n)", "Scale(p, n, gain_ / 7)"),
                SCALE.replace("n) {", "n, T slope) {").replace("GAIN", "slope"),
            ),
            "static_cast<T>(gain_ / 7)",
        ),
    ],
    ids=["namespace", "hidden by a member", "a base's type", "the same type", "converted to a template's type"],
)
def test_a_helpers_names_keep_their_meaning(tmp_path, text, written):
    assert written in rewritten(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (with_outer(f"#define GAIN (1.0f / n)\n{SCALE}", SCALED.replace(", n)", ", m)")), "a macro .* names `n`"),
        (in_base("float gain_ = 2; " + SCALE.replace("GAIN", "this->gain_"), "T"), "`gain_` means something else"),
        (
            program("inQueue.EnQue(x); auto z = inQueue.DeQue<T>(); Abs(z, z, n); Exp(p, x, n); Mul(y, p, z, n);"),
            "`x` on line .* is apart from `z`",
        ),
        (
            program("if (m) { q.SetAddrWithOffset(p, 0); } Abs(p, x, n); Exp(q, x, n); Add(y, p, q, n);"),
            "is apart from `q`",
        ),
    ],
    ids=["macro", "hidden member", "enqueued again", "given another address"],
)  # fmt: skip
def test_a_name_or_a_tensor_that_may_be_another_is_refused(tmp_path, text, reason):
    with pytest.raises(Refusal, match=reason):
        rewritten(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        program(SILU).replace("private:", "__aicore__ inline ~Op() { DataCopy(yGm, first.Get<T>(), 8); }\nprivate:"),
        with_outer(
            "struct Sink { LocalTensor<float> to; void operator+=(LocalTensor<float> t) { Add(to, to, t, 8); } };",
            f"{SILU} if (m) {{ Sink sink{{y}}; sink += p; }}",
        ),
    ],
    ids=["destructor", "overloaded operator"],
)
def test_a_result_is_stored_for_code_that_the_trace_does_not_enter(tmp_path, text):
    assert stores(rewritten(tmp_path, text)) == ["p", "y"]


@pytest.mark.parametrize("reduction", [f"ReduceMax(r, p, q, n); {V_S}", "ReduceSum(r, p, q, n);"])
def test_a_scalar_wait_stays_where_it_keeps_the_next_load_back(tmp_path, reduction):
    queued = program(f"Abs(p, x, n); {reduction} Muls(p, p, r.GetValue(0), n); Abs(y, p, n);")
    assert "V_S" not in rewritten(tmp_path, queued)
    held = re.sub(r"inQueue\.template \w+<T>\(\)", "input.Get<T>()", queued).replace("first, ", "input, first, ")
    held = held.replace("InitBuffer(input, first,", "InitBuffer(first,").replace("(inQueue, 2,", "(input,")
    held = held.replace("inQueue.EnQue(tile);", V_S.replace("V_S", "MTE2_V")).replace("inQueue.FreeTensor(x);", "")
    assert re.search(r"ComputeVF<T>\(.*WaitFlag<HardEvent::V_S>", rewritten(tmp_path, held), re.DOTALL)


def test_only_one_arm_counts_towards_the_length_of_a_chain(tmp_path):
    steps = "Abs(p, x, n); if constexpr (sizeof(T) == 2) { Exp(y, p, n); } else { Ln(p, p, n); Abs(y, p, n); }"
    (finding,) = check(unit_of(tmp_path, program(steps)))
    assert (finding.message[:12], finding.is_pedantic) == ("3 operations", True)


def test_code_that_is_also_built_for_the_910b_is_refused(tmp_path):
    host = {"op_host/op_def.cpp": 'void Define() { AddConfig("ascend950"); AddConfig("ascend910b"); }'}
    with pytest.raises(Refusal, match="also built for ascend910b"):
        rewritten(tmp_path, program(SILU), host, "op_kernel/op.cpp")
    assert stores(rewritten(tmp_path, program(SILU), host, "op_kernel/arch35/op.cpp")) == ["y"]
    kernel, opening, entry = program(SILU).partition("template <typename T>\n__global__")
    host["op_kernel/op.cpp"] = f'#include "arch35/op.h"\n{opening}{entry}'
    with pytest.raises(Refusal, match=r"op\.cpp is also built for ascend910b"):
        rewritten(tmp_path / "one entry", kernel, host, "op_kernel/arch35/op.h")


def test_elements_of_an_array_of_buffers_are_apart_where_constants_pick_them(tmp_path):
    text = program(SILU.replace("Exp(p, p", "Exp(q, p").replace("Adds(p, p", "Adds(p, q"))
    text = text.replace("first, second, third;", "slots[2], third;").replace("first.Get", "slots[0].Get")
    text = re.sub(r"pipe.InitBuffer\(first.*\n.*", "for (int i = 0; i < 2; i++) pipe.InitBuffer(slots[i], 8192);", text)
    assert stores(rewritten(tmp_path, text.replace("second.Get", "slots[1].Get")))[-1] == "y"
    with pytest.raises(Refusal, match="is apart from"):
        rewritten(tmp_path, text.replace("second.Get", "slots[m].Get"))


def test_only_chains_that_can_be_fixed_and_pay_are_reported_by_default(tmp_path):
    forms = {
        "long": SILU,
        "short": SILU.partition("; ")[2],
        "tiny": SILU.replace("n)", "64)"),
        "library": f"{SILU} Tanh(y, y, n);",
    }
    for name, steps in forms.items():
        (tmp_path / f"{name}.asc").write_text(program(steps))
    for chips in ("950", "950 910b"):
        folder = tmp_path / chips.replace(" ", "_")
        for part in ("op_host", "op_kernel"):
            (folder / part).mkdir(parents=True)
        (folder / "op_kernel" / f"{folder.name}.cpp").write_text(program(SILU).partition("\n")[2])
        (folder / "op_host/op_def.cpp").write_text(" ".join(f'AddConfig("ascend{each}");' for each in chips.split()))

    def reported(*flags):
        found = findings("--isolated", *flags, cwd=tmp_path)
        return {Path(each["filename"]).stem for each in found if each["code"] == "ub-round-trip"}

    assert reported() == {"long", "950"}
    assert reported("--select", "ub-round-trip") == {*forms, "950"}


def test_what_only_the_chain_used_goes_with_it(tmp_path):
    sized = "uint32_t bytes = n * 8;\n        if (bytes < 64) {\n            bytes = 64;\n        }\n        "
    text = program(SILU.replace("Exp(p, p", "Exp(q, p").replace("Adds(p, p", "Adds(p, q"))
    text = text.replace("pipe.InitBuffer(first, 2048 * sizeof(float));", f"{sized}pipe.InitBuffer(first, bytes); // p")
    after = rewritten(tmp_path, text)
    assert not re.search(r"\b(first|second|bytes)\b|// p", after)
    assert "    TBuf<TPosition::VECCALC> third;\n" in after


@pytest.mark.parametrize(
    ("old", "new", "others"),
    [
        ("float gain_ = 1.5f;", "float gain_ = 1.5f;\n    __aicore__ inline auto& Spare() { return first; }", {}),
        ("using namespace AscendC;", "using namespace AscendC;\n#define SPARE first", {}),
        ("outQueue.EnQue(y);", "outQueue.EnQue(y); LocalTensor<T> t(TPosition::VECCALC, 0, 8); t(0) = 1;", {}),
        ("host.h", "peek.h", {"peek.h": "template <class K> auto& Of(K& k) { return k.first; }"}),
        ("float gain_ = 1.5f;", "#define BUFFER(end) fir##end\n    auto& Spare() { return BUFFER(st); }", {}),
        ("(first, 2048 * sizeof(float))", "(first, Max(n, m))", {"host.h": "int Max(int a, int b);"}),
    ],
    ids=["another method", "macro", "fixed address", "another file", "pasted name", "the project's own function"],
)  # fmt: skip
def test_a_buffer_stays_if_other_code_may_need_it(tmp_path, old, new, others):
    text = program(SILU).replace(old, new)
    assert "pipe.InitBuffer(first," in rewritten(tmp_path, text, others)


@pytest.mark.parametrize(("position", "stays"), [("VECCALC", False), ("VECIN", False), ("VECOUT", True)])
def test_a_queue_of_scratch_goes_unless_its_wait_may_order_stores(tmp_path, position, stays):
    text = program(f"{SILU} spare.FreeTensor(p);").replace("first.Get", "spare.template AllocTensor")
    text = text.replace("InitBuffer(first,", "InitBuffer(spare, 1,")
    text = text.replace("TPipe pipe;", f"TPipe pipe;\n    TQue<TPosition::{position}, 1> spare;")
    assert rewritten(tmp_path, text).count("spare") == 4 * stays


@pytest.mark.parametrize("rest", ["if (n > 64) { Abs(y, y, n); }", "inQueue.FreeTensor(x);"])
def test_a_helper_that_does_more_than_compute_has_a_chain_of_its_own(tmp_path, rest):
    tensors = "LocalTensor<T> y, LocalTensor<float> x, LocalTensor<float> p"
    helper = f"__aicore__ inline void Silu({tensors}, int n)\n{{\n{SILU}\n{rest}\n}}"
    after = rewritten(tmp_path, program("Abs(q, x, n); Silu(y, q, p, n);", helper))
    assert re.search(r"SiluVF<T>\(.*Abs\(q, x, n\);", after, re.DOTALL)


@pytest.mark.parametrize(
    "alias",
    [
        "template <typename T> using Wide = typename std::conditional<sizeof(T) == 2, float, T>::type;",
        "template <typename T> struct Of { using type = T; };\ntemplate <> struct Of<half> { using type = float; };\n"
        "template <typename T> using Wide = typename Of<T>::type;",
    ],
)
def test_an_operator_is_traced_for_each_type_that_it_declares(tmp_path, alias):
    steps = """LocalTensor<W> w = first.Get<W>();
if constexpr (std::is_same_v<T, W>) { Abs(w, x, n); } else { Cast(w, x, RoundMode::CAST_NONE, n); }
Exp(w, w, n); Adds(w, w, (W)1, n);
if constexpr (std::is_same_v<T, W>) { Ln(y, w, n); } else { Cast(y, w, RoundMode::CAST_RINT, n); }"""
    text = with_outer(alias, steps).replace("public:", "using W = Wide<T>;\npublic:").partition('#include "host.h"')[0]
    types = ".DataType({ge::DT_FLOAT, ge::DT_FLOAT16});"
    host = {"op_host/op_def.cpp": f'void F() {{ Input("x"){types} Output("y"){types} }} OP_ADD(Kernel);'}
    assert "Reg::Cast<W, T, castNone>" in rewritten(tmp_path, text, host, "op_kernel/arch35/op.cpp")
    with pytest.raises(Refusal):
        rewritten(tmp_path / "alone", text, name="op_kernel/arch35/op.cpp")


@pytest.mark.parametrize(
    ("steps", "is_pedantic"),
    [
        (SILU, False),
        (f"ArithProgression(q, 0.0f, 1.0f, n); if (m) {{ {SILU.replace('x', 'q').replace('Eqp', 'Exp')} }}", True),
        (f"{SILU} for (uint32_t i = 0; i < m; i++) {{ for (int j = 0; j < 9; j++) {{ Abs(y, y, n); }} }}", True),
        (f"{SILU} for (uint32_t i = 0; i < m; i++) {{ for (int j = 0; j < 9; j++) {{ Abs(y[i], y[j], 8); }} }}", False),
        (f"{SILU} if (m) {{ for (uint32_t i = 0; i < 500; i++) {{ Abs(y, y, n); }} }}", False),
        ("Abs(p, x, n); Exp(q, x, n); Ln(p, p, n); Ln(y, q, n);", True),
    ],
    ids=["plain", "table", "dwarfed", "beside a loop over parts", "beside another path", "two short chains"],
)
def test_a_chain_that_takes_little_of_the_time_is_pedantic(tmp_path, steps, is_pedantic):
    assert [each.is_pedantic for each in check(unit_of(tmp_path, program(steps)))] == [is_pedantic]


def test_an_element_of_a_constant_table_stands_in_the_function(tmp_path):
    text = with_outer("constexpr float TERMS[] = {0.5f, 2.0f};", SILU.replace("-1.0f", "TERMS[1]"))
    assert re.search(r"Reg::Muls\(p, x, \S*TERMS\[1\]", rewritten(tmp_path, text))


def test_comments_follow_their_steps_or_go_with_their_statements(tmp_path):
    helper = NORMALISE.replace("second.Get<float>();", "second.Get<float>(); // spare room")
    steps = """// Widen both.
Cast(p, x, RoundMode::CAST_NONE, n); Cast(r, x[8], RoundMode::CAST_NONE, n); PipeBarrier<PIPE_V>(); // p is ready
// Step 1: shift.
float shift = gain_ * 2; Adds(r, r, shift, n);
// Floor.
Duplicate(q, 0.0f, n);
// Clip.
Max(r, r, q, n); Compares(maskLow, r, -gain_, CMPMODE::LT, n);
Select(p, maskLow, p, r, SELMODE::VSEL_TENSOR_TENSOR_MODE, n); Normalise(p, n); Cast(y, p, RoundMode::CAST_RINT, n);"""
    steps = f"LocalTensor<uint8_t> maskLow = second.Get<uint8_t>();\n{steps}"
    after = rewritten(tmp_path, program(steps, helper, ("half",)))
    assert not re.search("spare room|p is ready|maskLowMask", after)
    for comment, code in {
        "Widen both": r"LoadAlign.*\s+Reg::Cast<.*>\(r,",
        "shift": "Adds",
        "Floor": "Duplicate",
        "Clip": "Max",
    }.items():
        assert re.search(rf"{comment}\.\s+Reg::{code}", after), after
        assert after.count(f"{comment}.") == 1


@pytest.mark.parametrize(
    ("other", "stays"),
    [("", False), ("int Room() { return ROOM; }", True), ("#define GLUE(a) RO##a\nint r = GLUE(OM);", True)],
    ids=["unused", "used", "pasted"],
)
def test_a_size_goes_with_its_buffer(tmp_path, other, stays):
    sized = "uint32_t bytes = ROOM;\n        if (bytes < 64)\n            bytes = 64;\n        "
    constants = f"constexpr uint32_t ROOM = 8192;\nconstexpr float SIGN = -1.0f;\n{other}"
    text = with_outer(constants, SILU.replace("-1.0f", "SIGN"))
    text = text.replace("pipe.InitBuffer(first, 2048 * sizeof(float));", f"{sized}pipe.InitBuffer(first, bytes);")
    after = rewritten(tmp_path, text)
    assert "bytes" not in after
    assert "SIGN = " in after
    assert ("ROOM = " in after) == stays


IN_ARMS = """if constexpr (NARROW) {
// Widened.
// Get the buffers
LocalTensor<float> w = first.Get<float>();

Cast(w, x, RoundMode::CAST_NONE, n); Exp(w, w, n); Abs(w, w, n); Cast(y, w, RoundMode::CAST_RINT, n);
} else {
if (m) { DataCopy(yGm, first.Get<T>(), 8); }
}
if (m) { Duplicate(y, T(1), 8); }"""
SET_UP_IN_ARMS = """if constexpr (NARROW) {
            // One wide buffer.
            pipe.InitBuffer(first, 8192);
        } else {
            pipe.InitBuffer(first, 32);
        }"""


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("", "", False),
        ("if (m) { Duplicate(y, T(1), 8); }", "auto spare = first.Get<T>();", True),
        ("xGm.SetGlobalBuffer", "constexpr bool NARROW = true;\n        xGm.SetGlobalBuffer", True),
        ("float gain_ = 1.5f;", "#define BUFFER(end) fir##end\n    auto& Spare() { return BUFFER(st); }", True),
    ],
    ids=["other arm only", "outside the arms", "hidden flag", "pasted name"],
)  # fmt: skip
def test_a_buffer_that_only_the_other_arm_uses_is_set_up_only_there(tmp_path, old, new, stays):
    text = program(IN_ARMS, types=("half",)).replace("        LocalTensor<float> p = first.Get<float>();\n", "")
    text = text.replace("public:", "static constexpr bool NARROW = sizeof(T) == 2;\npublic:")
    text = text.replace("pipe.InitBuffer(first, 2048 * sizeof(float));", SET_UP_IN_ARMS)
    after = rewritten(tmp_path, text.replace(old, new))
    assert (SET_UP_IN_ARMS in after) == stays
    assert ("if constexpr (!NARROW) {\n            pipe.InitBuffer(first, 32);\n        }\n" in after) != stays
    assert re.search(r"// Widened\.\n +ComputeFp16VF", after)
