"""Faults that a default run must find, look-alikes on which it must be silent, and what the messages name."""

import gc
import re
from functools import cache

import pytest
from support.ascend import fixed, unit_of
from support.command import FIXTURES, findings, marks, reported

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.registry import Group, all_rules
from kernlint.checks.runner import check_file
from kernlint.fixers.registry import Refusal
from kernlint.linting.batch import lint_all
from kernlint.linting.discovery import job_for
from kernlint.linting.workspace import Workspace
from kernlint.settings.config import Configuration

QUIET, FAULTS = FIXTURES / "quiet/ascend", FIXTURES / "faults/ascend"
RULES = all_rules()


@cache
def found():
    return findings("--no-cache", QUIET, FAULTS)


def messages(rule, folder, text, others=None, name="kernel.cpp"):
    return [each.message for each in RULES[rule].check(unit_of(folder, text, others, name)) if not each.is_pedantic]


@pytest.mark.parametrize("case", sorted(QUIET.glob("*/*")), ids=lambda path: path.name)
def test_a_look_alike_is_silent(case):
    texts = [file.read_text() for file in (case.iterdir() if case.is_dir() else [case])]
    (names,) = re.findall(r"^// silent: (.*)", "".join(texts), re.MULTILINE)
    silent = {*names.split(", "), "unchecked-code"}
    assert silent - RULES.keys() == {"unchecked-code"}
    assert [each for each in reported(found()) if each[0].is_relative_to(case) and each[2] in silent] == []


def test_each_fault_gets_its_rule_and_its_repaired_twin_gets_none():
    errors = {each for each in reported(found()) if each[2] not in RULES or RULES[each[2]].group is Group.CORRECTNESS}
    assert {each for each in errors if each[0].is_relative_to(FAULTS)} == marks(FAULTS)


def test_a_helper_is_reported_once_unless_it_takes_a_caller_to_show_the_fault(tmp_path):
    helper = """__aicore__ void Fixed(GlobalTensor<float> g, LocalTensor<float> l) { DataCopy(g, l, 3); }
        __aicore__ void Sized(GlobalTensor<float> g, LocalTensor<float> l, int n) { DataCopy(g, l, n); }"""
    caller = """#include "helper.h"
        __aicore__ void Caller(GlobalTensor<float> g, LocalTensor<float> l) {
            Fixed(g, l);
            Sized(g, l, 3);
        }"""
    unit_of(tmp_path, caller, {"helper.h": helper})
    places = {(file.name, line) for file, line, _ in reported(findings("--no-cache", tmp_path))}
    assert places == {("helper.h", 1), ("kernel.cpp", 4)}


@pytest.mark.parametrize("statement", ["Fence(V, MTE3) Use(n);", "for (;;) { Finish_0() }", "if (n) Wait() else Go()"])
def test_a_macro_statement_without_a_semicolon_skips_nothing(statement, tmp_path):
    unit = unit_of(tmp_path, f"__aicore__ void f(int n) {{ int list[] = {{g(n)}}; {statement} }}")
    assert unit.unparsed == []
    assert len(unit.kernels[0].ops()) > 1


ROWS = """__global__ __aicore__ void rows(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {
    GET_TILING_DATA(t, tiling);
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<float> row;
    for (uint32_t r = 0; r < t.rows; r++) {
        uint32_t length = r == t.rows - 1 ? t.last : t.cols;
        DataCopy(row, xGm[r * t.cols], length);
        DataCopy(yGm[r * t.cols], row, length);
    }
}"""
PLAN = """
BEGIN_TILING_DATA_DEF(Plan)
    TILING_DATA_FIELD_DEF(uint32_t, rows);
    TILING_DATA_FIELD_DEF(uint32_t, cols);
    TILING_DATA_FIELD_DEF(uint32_t, last);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Rows, Plan)
"""
HOST = """#include "plan.h"
static ge::graphStatus Tile(gert::TilingContext* context) {
    Plan plan;
    auto shape = context->GetInputShape(0)->GetStorageShape();
    uint32_t cols = shape.GetDim(1);
    %s
    plan.set_rows((total + cols - 1) / cols);
    plan.set_cols(cols);
    plan.set_last(last);
    context->SetBlockDim(1);
    plan.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    return ge::GRAPH_SUCCESS;
}
class Rows : public OpDef {
    explicit Rows(const char* name) : OpDef(name) { AICore().SetTiling(Tile).AddConfig("ascend910b"); }
};
OP_ADD(Rows);
"""


def with_host(rule, folder, code):
    host = {"rows/op_host/plan.h": PLAN, "rows/op_host/rows.cpp": HOST % code}
    return messages(rule, folder, ROWS, host, "rows/op_kernel/rows.cpp")


@pytest.mark.parametrize(
    ("code", "wraps"),
    [
        ("int64_t total = shape.GetShapeSize();", True),
        ("uint32_t total = shape.GetShapeSize();", False),
        ("uint32_t total = 1; for (int i = 0; i < shape.GetDimNum(); i++) total *= shape.GetDim(i);", False),
        ("int64_t total = shape.GetShapeSize(); if (total > 1 << 30) return ge::GRAPH_FAILED;", False),
        ("uint32_t total = shape.GetDim(0) * shape.GetDim(1) * shape.GetDim(2);", False),
        ("int64_t total = 1 << 24; cols = 1024;", False),
        ("int64_t total = shape.GetDim(0); cols = context->GetInputShape(1)->GetStorageShape().GetShapeSize();", True),
        ("int64_t total = shape.GetDim(0); if (total > 4096 || cols > 4096) return ge::GRAPH_FAILED;", False),
    ],
)
def test_an_offset_is_reported_once_with_its_size_where_the_host_allows_that(code, wraps, tmp_path):
    said = "`r * t.cols` is multiplied in 32 bits, and wraps once `x` passes 2^32 elements (16 GiB); so does 1 more"
    assert with_host("narrow-gm-offset", tmp_path, f"{code} uint32_t last = cols;") == [said] * wraps


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("uint32_t last = total % cols;", 1),
        ("uint32_t last = total - total / cols * cols;", 1),
        ("uint32_t last = total % cols; if (!last) last = cols;", 0),
        ("uint32_t last = total % cols; if (total % cols == 0) return ge::GRAPH_FAILED;", 0),
    ],
)
def test_a_remainder_that_the_host_computes(code, count, tmp_path):
    assert len(with_host("zero-length-tail", tmp_path, f"int64_t total = shape.GetShapeSize(); {code}")) == count


def test_a_leak_names_its_path(tmp_path):
    text = RULES["queue-imbalance"].page.split("```")[1].removeprefix("cpp")
    assert messages("queue-imbalance", tmp_path, text)[0].startswith("when `t < skipped` is true, a pass can end")


def test_a_scalar_race_names_the_access_as_written_and_the_file_that_turned_auto_sync_off(tmp_path):
    text = """__global__ __aicore__ void k(GM_ADDR y) {
        TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 256);
        LocalTensor<float> x = buffer.Get<float>();
        Duplicate(x, 1.0f, 64);
        float first = x(0);
    }"""
    build = "ascendc_library(k STATIC kernel.cpp)\nascendc_compile_options(k PRIVATE --cce-auto-sync=off)"
    (message,) = messages("missing-pipe-sync", tmp_path, text, {"CMakeLists.txt": build})
    assert message.startswith("`x(0)` on S")
    assert message.endswith("since `CMakeLists.txt` turns auto-sync off")


@pytest.mark.parametrize("rule", ["biased-float-cast", "mask-counter-stepped-twice"])
def test_a_plain_fix_gives_the_repaired_twin(rule, tmp_path):
    def code(text):
        return re.sub(r"//.*", "", text).split()

    result, _ = fixed(rule, tmp_path, (FAULTS / f"{rule}.bad.cpp").read_text())
    assert code(result) == code((FAULTS / f"{rule}.good.cpp").read_text())


def test_a_counter_that_the_loop_reads_elsewhere_keeps_its_subtraction(tmp_path):
    text = (FAULTS / "mask-counter-stepped-twice.bad.cpp").read_text().replace("from + c * LANES", "from + left")
    with pytest.raises(Refusal, match="reads `left` elsewhere"):
        fixed("mask-counter-stepped-twice", tmp_path, text)


@pytest.mark.parametrize("given", ["n", "list[0]", "g(n)", "(n + 1)", "static_cast<int>(n)", "4"])
def test_an_assertion_may_trail_an_assignment(given, tmp_path):
    text = f"""__aicore__ void f(int n, int* list, LocalTensor<float> l) {{
        int m = (int) TWICE(n);
        m =
            {given} ASSERT(n != 0 && "none");
        Duplicate(l, 0.0f, m);
    }}"""
    unit = unit_of(tmp_path, text)
    assert unit.unparsed == []
    assert unit.kernels[0].ops()[-1].args[-1].node.text == f"m =\n            {given}"


NEST = """constexpr bool FAST = %s;
__simd_vf__ inline void Fill(__ubuf__ float* x, uint32_t n) {
    Reg::RegTensor<float> v;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint32_t i = 0; i < n; i++)
        for (uint32_t j = 0; j < n; j++) Reg::StoreAlign(x + (i * n + j) * 64, v, all);
}
__aicore__ inline void Launch(__ubuf__ float* x, uint32_t n) { asc_vf_call<Fill>(x, n); }
template <int WIDTH> __aicore__ inline void Pick(__ubuf__ float* x, uint32_t n) { %s }
__aicore__ inline void Use(__ubuf__ float* x, uint32_t n) { Pick<4>(x, n); }
"""


@pytest.mark.parametrize(
    ("switch", "code", "runs"),
    [
        ("false", "if (FAST && n > 8) Launch(x, n);", False),
        ("true", "if constexpr (!FAST) { Launch(x, n); }", False),
        ("true", "if (FAST || n) {} else { Launch(x, n); }", False),
        ("true", "if (FAST && n > 8) Launch(x, n);", True),
        ("false", "if (FAST) Launch(x, n); Launch(x, 8);", True),
        ("false", "bool FAST = n > 8; if (FAST) Launch(x, n);", True),
        ("false", "if constexpr (WIDTH == 16) Launch(x, n);", True),
    ],
)
def test_a_nest_gets_one_piece_of_advice_unless_a_constant_turns_it_off(switch, code, runs, tmp_path):
    (tmp_path / "nest.h").write_text(NEST % (switch, code))
    checked = check_file(tmp_path / "nest.h", Project(tmp_path), Options(), lambda rule: rule.name == "software-loop")
    (finding,) = checked.findings
    assert (finding.span.line, [span.line for span, _ in finding.related]) == (5, [6])
    assert finding.is_pedantic is not runs


def test_a_tile_length_that_differs_between_cores_still_counts_within_a_share(tmp_path):
    text = """__global__ __aicore__ void k(GM_ADDR x, GM_ADDR tiling) {
        GET_TILING_DATA_WITH_STRUCT(Plan, t, tiling);
        uint32_t tile = GetBlockIdx() < t.formers ? t.longer : t.shorter;
        GlobalTensor<float> xGm;
        xGm.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * t.share);
        LocalTensor<float> row;
        for (uint32_t i = 0; i < t.tiles; i++) DataCopy(row, xGm[i * tile], 8);
    }"""
    plan = "struct Plan { uint32_t formers, longer, shorter, share, tiles; };"
    assert messages("narrow-gm-offset", tmp_path, plan + text) == []
    assert messages("narrow-gm-offset", tmp_path, plan + text.replace(" + GetBlockIdx() * t.share", "")) != []


PIPES = """template <HardEvent E> __aicore__ void Order() { SetFlag<E>(EVENT_ID0); WaitFlag<E>(EVENT_ID0); }
__global__ __aicore__ void k(GM_ADDR x, GM_ADDR y, uint32_t n, uint32_t tile, bool ragged, bool scaled) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> one, many[3];
    pipe.InitBuffer(one, 8192);
    for (int i = 0; i < 3; i++) pipe.InitBuffer(many[i], 1024);
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<float> a = one.Get<float>(), b = many[0].Get<float>(), c = many[1].Get<float>();
    %s
}"""
BY_TURNS = """uint32_t side = 0;
    for (uint64_t i = 0; i < n; i++) {
        DataCopy(a[%s * 1024], xGm[i * 1024], 1024);
        Order<HardEvent::MTE2_MTE3>();
        DataCopy(yGm[i * 1024], a[%s * 1024], 1024);
        side = %s;
        ORDER(MTE3_MTE2)
    }"""
UNORDERED = {
    "an array of buffers": "DataCopy(b, xGm, 64); Abs(c, c, 64); ORDER(MTE2_V) Abs(b, b, 64);",
    "a load in both arms": """if (ragged) DataCopyPad(a, xGm, {1, n, 0, 0, 0}, {}); else DataCopy(a, xGm, 64);
        ORDER(MTE2_V) if (scaled) Abs(a, a, 64);""",
    "the second half of a copy": "DataCopy(a, xGm, 2 * n); ORDER(MTE2_V) Abs(a[n], a[n], n);",
    "the second part in a vector function": """DataCopy(a[512], xGm, 64); ORDER(MTE2_V)
        auto p = (__ubuf__ float*)a.GetPhyAddr();
        __VEC_SCOPE__ { Reg::RegTensor<float> v; Reg::LoadAlign(v, p); Reg::LoadAlign(v, p + 512); }""",
    "a load in the first pass only": """for (uint64_t at = 0; at < n; at += tile) {
        if (at == 0) { DataCopy(a, xGm, 64); ORDER(MTE2_V) }
        Abs(b, a, 64); }""",
    "a pass after a test for the end": """for (uint64_t i = 0; i < 64; i++) {
        if (i * tile >= n) break;
        DataCopy(a, xGm[i * tile], 64); Order<HardEvent::MTE2_V>(); Abs(b, a, 64); ORDER(V_MTE2) }""",
    "a store that the data asks for": """for (uint64_t i = 0; i < n; i++) {
        Abs(a, b, 64); Order<HardEvent::V_MTE3>();
        if (xGm.GetValue(i) > 0) { DataCopy(yGm[i * 64], a, 64); ORDER(MTE3_V) } }""",
    "halves by parity": BY_TURNS % ("(i % 2)", "(i % 2)", "0"),
    **{f"halves by {flip}": BY_TURNS % ("side", "side", flip) for flip in ("1 - side", "side ^ 1", "side ? 0 : 1")},
}


@pytest.mark.parametrize("kind", UNORDERED)
def test_a_race_is_found_until_an_event_orders_it(kind, tmp_path):
    def said(event):
        return messages("missing-pipe-sync", tmp_path, PIPES % re.sub(r"ORDER\((\w+)\)", event, UNORDERED[kind]))

    assert said("") != []
    assert said(r"Order<HardEvent::\1>();") == []


def test_halves_that_take_turns_may_be_ordered_a_pass_late(tmp_path):
    loop = (BY_TURNS % ("side", "side", "1 - side")).replace("ORDER(MTE3_MTE2)", "")
    late = loop.replace(
        "Order<HardEvent::MTE2_MTE3>();", "Order<HardEvent::MTE2_MTE3>(); Order<HardEvent::MTE3_MTE2>();"
    )
    assert messages("missing-pipe-sync", tmp_path, PIPES % late) == []


SHARES = """template <class T> class Shares {
public:
    __aicore__ void Init(GM_ADDR x, const Plan* plan) {
        uint32_t core = GetBlockIdx();
        xGm.SetGlobalBuffer((__gm__ T*)x + core * plan->cols);
    }
    GlobalTensor<T> xGm;
};"""
LAUNCHES_SHARES = """#include "shares.h"
__global__ __aicore__ void rows(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {
    GET_TILING_DATA(t, tiling);
    Shares<float> op;
    op.Init(x, &t);
}
void rows_do(uint32_t cores, uint8_t* x, uint8_t* y, uint8_t* t) { rows<<<cores, nullptr, nullptr>>>(x, y, t); }"""


@pytest.mark.parametrize(
    ("code", "wraps"),
    [
        ("int64_t total = shape.GetShapeSize(); cols = total / 40;", True),
        ("uint32_t total = shape.GetShapeSize(); cols = total / 40;", False),
        ("int64_t total = shape.GetDim(0); cols = total / 40;", False),
    ],
)
def test_the_start_of_a_share_in_a_class_needs_a_host_that_counts_in_64_bits(code, wraps, tmp_path):
    host = (HOST % f"{code} uint32_t last = 0;").replace("SetBlockDim(1)", "SetBlockDim(40)")
    others = {"rows/op_host/plan.h": PLAN, "rows/op_host/rows.cpp": host, "rows/op_kernel/rows.cpp": LAUNCHES_SHARES}
    assert len(messages("narrow-gm-offset", tmp_path, SHARES, others, "rows/op_kernel/shares.h")) == wraps


def test_headers_share_their_entry_point_until_another_operator_displaces_it(tmp_path, monkeypatch):
    monkeypatch.setattr("kernlint.linting.workspace._SOURCE_BYTES_HELD", 0)
    launches = '#include "twins.h"\n' + LAUNCHES_SHARES.replace("&t);", "&t); Twins<float> twin; twin.Init(y, &t);")
    for total in ("int64_t", "uint32_t"):
        code = f"{total} total = shape.GetShapeSize(); cols = total / 40; uint32_t last = 0;"
        host = (HOST % code).replace("SetBlockDim(1)", "SetBlockDim(40)")
        files = {"op_host/plan.h": PLAN, "op_host/rows.cpp": host}
        files |= {"op_kernel/shares.h": SHARES, "op_kernel/twins.h": SHARES.replace("Shares", "Twins")}
        unit_of(tmp_path / total, launches, files, "op_kernel/rows.cpp")
    (tmp_path / ".git").mkdir()
    configuration, workspace = Configuration(isolated=True, flags={"select": ["narrow-gm-offset"]}), Workspace()
    jobs = [job_for(path, configuration) for path in sorted(tmp_path.glob("*/op_kernel/*.h"))]
    lint_all(jobs, Workspace())  # Importing the rules leaves some garbage.
    gc.collect()
    gc.disable()
    try:
        for _ in range(2):
            assert [len(each.result.diagnostics) for each in lint_all(jobs, workspace)] == [1, 1, 0, 0]
        assert gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("rule", "code", "is_found"),
    [
        ("unaligned-ub-offset", "Duplicate(a[n], 0.0f, (n + 7) / 8 * 8 - n);", True),
        ("unaligned-ub-offset", "if (n % 8) Duplicate(a[64 + n], 0.0f, 8 - n % 8);", True),
        ("unaligned-ub-offset", "if (n < (n + 7) / 8 * 8) Abs(a, a[n], 8);", True),
        ("unaligned-ub-offset", "Duplicate(a[n], 0.0f, (n + 63) / 64 * 64 - n);", False),
        ("unaligned-ub-offset", "if (n % 8) Duplicate(a[n / 8 * 8], 0.0f, 8);", False),
        ("unaligned-ub-offset", "if (n % 8 == 0) Duplicate(a[n], 0.0f, 8);", False),
        ("truncated-copy", "if (n % 8 != 0) DataCopy(yGm, a, n);", True),
        ("truncated-copy", "if (n % 8 == 0) DataCopy(yGm, a, n);", False),
        ("truncated-copy", "if (n % 8 != 0) { DataCopy(yGm, a, n); DataCopy(yGm[n - 8], b, 8); }", False),
    ],
)
def test_a_length_is_off_the_grid_where_the_kernel_shows_a_remainder(rule, code, is_found, tmp_path):
    assert len(messages(rule, tmp_path, PIPES % code)) == is_found


@pytest.mark.parametrize(
    ("test", "after", "races"),
    [
        ("i >= tile + 16", "", False),
        ("i != 0", "", False),
        ("i >= tile", "", True),
        ("i + 1 > tile", "", True),
        ("i > 0", "PipeBarrier<PIPE_ALL>();", None),
    ],
)
def test_a_store_that_the_first_pass_cannot_make_follows_that_pass(test, after, races, tmp_path):
    code = f"""Duplicate(a, 1.0f, 64);
        for (uint64_t i = 0; i < n; i++) {{
            if ({test}) {{ DataCopy(yGm[i * 64], a, 64); {after} continue; }}
            ORDER }}"""
    ordered = PIPES % code.replace("ORDER", "Order<HardEvent::V_MTE3>();")
    assert messages("missing-pipe-sync", tmp_path, PIPES % code.replace("ORDER", "")) != []
    assert races is None or bool(messages("missing-pipe-sync", tmp_path, ordered)) is races


OFFSETS = """__global__ __aicore__ void k(GM_ADDR x, uint32_t rows, uint32_t cols, uint32_t share, uint32_t tile) {
    uint32_t core = GetBlockIdx();
    GlobalTensor<float> xGm;
    LocalTensor<float> row;
    GM_ADDR scratch = GetUserWorkspace(x);
    xGm.SetGlobalBuffer((__gm__ float*)%s);
    for (uint64_t r = 0; r < rows; r++) DataCopy(row, xGm[%s], tile);
}"""


@pytest.mark.parametrize(
    ("bound", "offset", "count"),
    [
        ("x, uint64_t(rows) * cols", "r * cols + core * share", 0),
        ("x, uint64_t(rows) * cols * 40", "r * cols + core * share", 1),
        ("x", "(core * share + r) * tile", 0),
        ("x", "core * share + r * tile", 1),
        ("(scratch) + rows * cols", "core * share", 0),
    ],
)
def test_a_column_and_a_tile_number_are_no_place_in_a_whole_tensor(bound, offset, count, tmp_path):
    assert len(messages("narrow-gm-offset", tmp_path, OFFSETS % (bound, offset))) == count


@pytest.mark.parametrize(("added", "elements"), [("3", 3), ("(1 + 2) * 5 / 2 + 1", 8), ("2 * 3 - 1", 5)])
def test_a_sum_with_a_bracketed_pointer_is_no_cast(added, elements, tmp_path):
    text = f"__aicore__ void f(GM_ADDR x, GlobalTensor<float> g) {{ g.SetGlobalBuffer((__gm__ float*)(x) + {added}); }}"
    address = unit_of(tmp_path, text).kernels[0].ops()[-1].result
    assert (address.memory.name, address.offset.const) == ("x", 4 * elements)


GUARDED = """__global__ __aicore__ void rows(GM_ADDR x, GM_ADDR tiling) {
    GET_TILING_DATA(t, tiling);
    if (GetBlockIdx() > t.rows) return;
    if (GetBlockIdx() == t.rows - 1) x += t.last;
    ((__gm__ float*)x)[GetBlockIdx()] = 0;
}
void rows_do(uint32_t cores, uint8_t* x, uint8_t* t) { rows<<<%s, nullptr, nullptr>>>(x, t); }
"""


@pytest.mark.parametrize(
    ("by_host", "by_stub", "rest", "count"),
    [
        ("(total + cols - 1) / cols", "cores", "", 0),
        ("40", "cores", "", 1),
        ("(total + cols - 1) / cols", "40", "", 1),
        ("(total + cols - 1) / cols", "cores", "int main() { rows_do(40, 0, 0); }", 1),
    ],
)
def test_a_launching_stub_leaves_the_cores_to_the_host(by_host, by_stub, rest, count, tmp_path):
    host = (HOST % "uint32_t total = shape.GetDim(0), last = 0;").replace("SetBlockDim(1)", f"SetBlockDim({by_host})")
    others = {"rows/op_host/plan.h": PLAN, "rows/op_host/rows.cpp": host}
    text = GUARDED % by_stub + rest
    assert len(messages("core-guard-off-by-one", tmp_path, text, others, "rows/op_kernel/rows.cpp")) == count
