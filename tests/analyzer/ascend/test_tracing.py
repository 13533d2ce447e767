import random

import pytest
from support.ascend import probes, trace, unit_of
from support.command import FIXTURES

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.symbolic.facts import Proved
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.ranges import upper_bound

TENSORS = "GlobalTensor<half> gm; gm.SetGlobalBuffer((__gm__ half*)x + 8); LocalTensor<half> ub;"


def test_offsets_keep_their_strides_through_calls(tmp_path):
    before = """
        template <typename T> __aicore__ void Store(GlobalTensor<T> to, LocalTensor<T> from, uint32_t count) {
            DataCopyExtParams params;
            params.blockLen = count * sizeof(T);
            DataCopyPad(to, from, params);
        }"""
    kernel = trace(tmp_path, TENSORS + "for (uint32_t i = 2; i < m; i++) Store(gm[i * n], ub, n);", before)
    (store,) = kernel.ops(OpKind.STORE)
    (loop,) = store.loops
    assert loop.stride(store.copy.gm.offset) == polynomial_of(store.copy.row_bytes)
    assert (repr(polynomial_of(store.copy.row_bytes)), repr(polynomial_of(loop.trips))) == ("2 * n", "-2 + m")
    assert store.copy.rows.is_exactly(1)


def test_a_member_that_a_callee_advances_is_carried(tmp_path):
    before = """struct Cursor { int at = 0; };
        struct Walk {
            __aicore__ void Next() { Probe(cursor.at); cursor.at += 3; }
            __aicore__ void Run(int n) { cursor.at = 1; while (n--) Next(); Probe(cursor.at); }
            Cursor cursor;
        };"""
    kernel = trace(tmp_path, "Walk walk; walk.Run(n);", before)
    inside, after = probes(kernel)
    assert kernel.loops[0].stride(inside) == 3
    assert after.const is None


def test_a_field_that_the_innermost_loop_advances_is_carried_by_every_loop_around_it(tmp_path):
    loops = "for (int i = 0; i < n; i++) { Probe(s.v); for (int j = 0; j < n; j++) for (int k = 0; k < m; k++)"
    kernel = trace(tmp_path, f"S s; s.v = 0; {loops} {{ Probe(s.v); s.v += 2; }} }}", "struct S { int v; };")
    outer, inner = probes(kernel)
    assert kernel.loops[0].changes(outer)
    assert kernel.loops[2].stride(inner) == 2


def test_only_the_references_that_a_callee_assigns_are_carried(tmp_path):
    before = """__aicore__ void Bump(int& at, int& step) { at += step; }
        __aicore__ void Next(int& at, int& step) { Bump(at, step); }"""
    body = "int at = 0, step = 4; for (int i = 0; i < n; i++) { Probe(at); Probe(step); Next(at, step); }"
    kernel = trace(tmp_path, body, before)
    at, step = probes(kernel)
    assert (kernel.loops[0].stride(at), step.const) == (4, 4)


def test_a_function_pointer_counts_as_a_parameter(tmp_path):
    before = "__aicore__ void Take(void (*callback)(int, int), int count) { Probe(count); }"
    assert probes(trace(tmp_path, "Take(nullptr, 7);", before))[0].const == 7


def test_a_conditional_write_in_one_pass_reaches_the_next(tmp_path):
    kernel = trace(
        tmp_path,
        "S s; s.v = 0; for (int i = 0; i < n; i++) { if (i == m) s.v = 0; Probe(s.v); if (n) s.v = 1; }",
        "struct S { int v; };",
    )
    assert probes(kernel)[0].const is None


def test_branches_and_early_returns_merge(tmp_path):
    before = "__aicore__ int Pick(int n, int& out) { out = 1; if (n > 4) return 7; out = 2; return 7; }"
    body = """int out = 0, same = 5; Probe(Pick(n, out)); Probe(out); Probe(Pick(9, out)); Probe(out);
              if (m) same = 5; Probe(same);
              switch (2) { case 1: same = 1; break; case 2: case 3: same = 3; break; } Probe(same);"""
    assert [value.const for value in probes(trace(tmp_path, body, before))] == [7, None, 7, 1, 5, 3]


@pytest.mark.parametrize(
    "body",
    [
        "if (b == 0) return a; return a / b + (a % b != 0);",
        "return b == 0 ? 0 : (a + b - 1) / b;",
        "if (!b) return 0; return a % b == 0 ? a / b : a / b + 1;",
        "int whole = a / b; if (a % b > 0) whole++; return whole;",
    ],
)
def test_a_helper_is_known_by_its_body(tmp_path, body):
    before = f"__aicore__ int Chunks(int a, int b) {{ {body} }}"
    chunks, spelled_out = probes(trace(tmp_path, "Probe(Chunks(n, m)); Probe((n + m - 1) / m);", before))
    assert polynomial_of(chunks) == polynomial_of(spelled_out)


def test_a_helper_is_not_known_by_its_name_or_by_its_answers_to_small_numbers(tmp_path):
    before = """__aicore__ int CeilDiv(int a, int b) { return a / b; }
        __aicore__ int Capped(int a, int b) { int share = (a + b - 1) / b; return share < 900 ? share : 900; }"""
    body = "Probe(CeilDiv(7, 2)); Probe(Capped(7, 2)); Probe(Capped(1 << 20, 8));"
    assert [value.const for value in probes(trace(tmp_path, body, before))] == [3, 4, 900]


def test_both_register_spellings_give_the_same_operations(tmp_path):
    declare = "RegTensor<float> a, b; MaskReg all = CreateMask<float>(); auto p = (__ubuf__ float*)x;"
    old = "__VEC_SCOPE__ { MicroAPI::DataCopy(a, p); MicroAPI::ReduceSum(b, a, all); DataCopy(p, b, all); }"
    new = "__VEC_SCOPE__ { Reg::LoadAlign(a, p); Reg::Reduce<Reg::ReduceType::SUM>(b, a, all); StoreAlign(p, b, all); }"
    for body in (old, new):
        ops = trace(tmp_path, declare + body).ops()[1:]
        assert [(op.name, op.modes, [r.name for r in op.targets], [r.name for r in op.sources]) for op in ops] == [
            ("LoadAlign", [], ["a"], []),
            ("Reduce", ["SUM"], ["b"], ["a", "all"]),
            ("StoreAlign", [], [], ["b", "all"]),
        ]
        assert all(op.vector_region for op in ops)


def test_a_class_in_a_header_is_run_with_its_base(tmp_path):
    base = """template <typename T, int N> struct Base {
        __aicore__ void Init(TPipe* pipe) { pipe->InitBuffer(queue, N, 100 * sizeof(T)); }
        TQue<TPosition::VECIN, 1> queue;
    };"""
    derived = """#include "base.h"
        class Kernel : public Base<float, 2> { __aicore__ void Process(); };
        __aicore__ void Kernel::Process() { this->queue.template AllocTensor<float>(); }"""
    (kernel,) = unit_of(tmp_path, derived, {"base.h": base}).kernels
    (queue,) = kernel.queues
    assert (queue.allocations[0].bytes, queue.object.positions, len(queue.ops)) == (832, ("VECIN",), 1)


def test_opposite_arms_do_not_share_a_budget(tmp_path):
    text = """__global__ __aicore__ void Entry() {
        TPipe pipe; TBuf<> a, b;
        pipe.InitBuffer(a, 64);
        #if WIDE
        pipe.InitBuffer(b, 256);
        #else
        pipe.InitBuffer(b, 1);
        #endif
    }"""
    assert [(use.bytes, use.total) for use in unit_of(tmp_path, text).ub_allocations()] == [
        (64, 64),
        (256, 320),
        (32, 96),
    ]


def test_a_queue_given_to_unseen_code_is_not_tracked(tmp_path):
    body = (
        "TPipe pipe; TQue<TPosition::VECIN, 1> a, b; pipe.InitBuffer(a, 1, 32); pipe.InitBuffer(b, 1, 32); Unseen(b);"
    )
    assert [queue.object.is_tracked for queue in trace(tmp_path, body).queues] == [True, False]


def test_declared_bounds_reach_a_size(tmp_path):
    aligned, clamped = probes(trace(tmp_path, "Probe((n + 7) / 8 * 8 * sizeof(float)); Probe(m < 64 ? m : 64);"))
    assert [upper_bound(aligned), upper_bound(aligned, {"n": 100})] == [None, Proved(416)]
    assert upper_bound(clamped) == Proved(64)


@pytest.mark.parametrize(
    ("name", "others", "kib"),
    [
        ("kernel.h", {}, 118),
        ("op/op_kernel/arch35/kernel.h", {}, 248),
        (
            "op/op_kernel/kernel.h",
            {"op/op_host/op_def.cpp": 'AddConfig("ascend950"); AddConfig("ascend910b", c);'},
            184,
        ),
        ("op/op_kernel/kernel.h", {"op/op_host/op_def.cpp": 'AddConfig("ascend910b"); AddConfig("kirinx90");'}, 118),
    ],
)
def test_the_budget_is_that_of_the_smallest_chip(tmp_path, name, others, kib):
    assert unit_of(tmp_path, "__aicore__ void f() {}", others, name).ub.smallest == kib * 1024


def test_a_call_tree_that_doubles_at_each_level_is_cut_short(tmp_path):
    levels = "".join(f"__aicore__ void F{n}() {{ F{n - 1}(); F{n - 1}(); }}" for n in range(1, 23))
    assert not trace(tmp_path, "F22();", "__aicore__ void F0() { SyncAll(); }" + levels).complete


def test_types_that_double_at_each_level_end(tmp_path):
    before = "struct S0 { int x; }; template <class A, class B> struct Pair {}; using T0 = int;"
    before += "".join(f"struct S{n + 1} : S{n}, S{n} {{}}; using T{n + 1} = Pair<T{n}, T{n}>;" for n in range(60))
    assert trace(tmp_path, "S60 s; T60 t;", before).complete


def test_conditionals_nested_past_the_limit_are_refused(tmp_path):
    with pytest.raises(SourceError, match="`#if` is nested deeper"):
        trace(tmp_path, "#if A\n" * 600 + "#endif\n" * 600)


def test_nesting_past_the_limit_is_refused(tmp_path):
    with pytest.raises(SourceError, match="nested deeper"):
        trace(tmp_path, "{" * 600 + "}" * 600)


def test_kernels_with_lines_shuffled_are_traced_without_a_crash(tmp_path):
    chance = random.Random(4)
    traced = 0
    for path in sorted((FIXTURES / "cases").rglob("*.asc")) * 3:
        lines = path.read_text().splitlines()
        for _ in range(3):
            lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
        traced += sum(len(kernel.ops()) for kernel in unit_of(tmp_path, "\n".join(lines)).kernels)
    assert traced > 500


def test_a_loop_that_changes_elements_of_a_table_is_traced_to_its_end(tmp_path):
    body = "auto* table = (__gm__ Slot*)x; for (int i = 0; i < n; i++) table[i].key += 1; Probe(n);"
    kernel = trace(tmp_path, body, "struct Slot { int key; };")
    assert kernel.complete
    assert len(probes(kernel)) == 1


def test_a_range_test_in_parentheses_is_not_an_assignment_to_a_template(tmp_path):
    (test,) = probes(trace(tmp_path, "int i = 3; Probe((i < 0 || i >= 7) && true);"))
    assert (test.const, test.args[0].span.text) == (0, "i < 0 || i >= 7")


def test_a_returned_structure_keeps_what_each_path_gave_it(tmp_path):
    before = """struct Pair { int first, second; };
        __aicore__ Pair Listed() { return {3, 4}; }
        __aicore__ Pair Filled(int n) { Pair p{0, 0}; p.first = 5; if (n) return p; p.second = 6; return p; }"""
    kernel = trace(tmp_path, "Probe(Listed().second); Pair p = Filled(n); Probe(p.first); Probe(p.second);", before)
    assert [each.const for each in probes(kernel)] == [4, 5, None]


def test_device_code_calls_its_own_twin_of_a_host_function(tmp_path):
    before = "int Unit(int n) { return 3; } __aicore__ inline int Unit(int n) { return 5; }"
    (unit,) = probes(trace(tmp_path, "Probe(Unit(1));", before))
    assert unit.is_exactly(5)
