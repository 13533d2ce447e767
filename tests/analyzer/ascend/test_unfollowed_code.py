"""What the tracer does not follow is unknown, and nothing is dropped or assumed because of its name."""

import pytest
from support.ascend import probes, trace, unit_of

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.scalars import INT64, UINT16, UINT32


@pytest.mark.parametrize("name", ["TakeLocalTensor", "SetGlobalTensor", "forward", "move", "likely", "Ceil"])
def test_a_function_of_the_project_is_followed_whatever_it_is_called(name, tmp_path):
    before = f"__aicore__ void {name}(TPipe& pipe, TBuf<>& table) {{ pipe.InitBuffer(table, 64); }}"
    kernel = trace(tmp_path, f"TPipe pipe; TBuf<> table; {name}(pipe, table);", before)
    assert [each.bytes for each in kernel.allocations] == [64]


@pytest.mark.parametrize(
    ("before", "code", "is_kept"),
    [
        ("", "Unseen(size);", False),
        ("", "Unseen reader; reader.Next(size);", False),
        ("void Declared(int& size);", "Declared(size);", False),
        ("void Declared(int size);", "Declared(size);", True),
        ("void Declared(const int& size);", "Declared(size);", True),
        ("", 'asm volatile("" : "=r"(size));', False),
        ("#define GROW size++; SyncAll()", "GROW;", False),
        ("#if A\n#define GROW() size++\n#else\n#define GROW() size--\n#endif", "GROW();", False),
        ("", "LocalTensor<half> t; GatherMask(t, t, 1, false, 0, {}, size);", False),
        ("", "LocalTensor<half> t; Abs(t, t, size);", True),
    ],
)
def test_code_that_is_not_followed_may_assign_its_arguments(before, code, is_kept, tmp_path):
    (size,) = probes(trace(tmp_path, f"int size = 8; {code} Probe(size);", before))
    assert (size.const == 8) == is_kept


def test_an_object_given_to_unseen_code_loses_its_members(tmp_path):
    body = "Plan plan; plan.size = 8; Probe(plan.size); Unseen(&plan); Probe(plan.size);"
    assert [each.const for each in probes(trace(tmp_path, body, "struct Plan { int size; };"))] == [8, None]


def test_a_store_into_an_unseen_structure_changes_it(tmp_path):
    body = "Unseen plan; Probe(plan.size); Probe(plan.size); plan.size = n; Probe(plan.size);"
    first, again, after = probes(trace(tmp_path, body))
    assert equal(first, again)
    assert not equal(first, after)


def test_a_function_that_is_only_declared_is_not_taken_for_the_vendors(tmp_path):
    kernel = trace(tmp_path, "Probe(CeilDiv(7, 2));", "int CeilDiv(int a, int b);")
    assert probes(kernel)[0].is_opaque


def test_an_event_that_a_template_chooses_has_no_pipes(tmp_path):
    text = "template <HardEvent EVENT_KIND> __aicore__ void Raise() { SetFlag<EVENT_KIND>(0); }"
    (raised,) = unit_of(tmp_path, text).kernels[0].ops(OpKind.SET_FLAG)
    assert raised.event is None


def test_a_class_is_set_up_before_it_works_whatever_its_methods_are_called(tmp_path):
    text = """struct Kernel {
        __aicore__ void Init() { DataCopy(gm, table.Get<float>(), count); }
        __aicore__ void Process(GM_ADDR to) { gm.SetGlobalBuffer(to); pipe.InitBuffer(table, 32); count = 8; }
        TPipe pipe; TBuf<> table; GlobalTensor<float> gm; int count;
    };"""
    (kernel,) = unit_of(tmp_path, text).kernels
    assert kernel.ops(OpKind.STORE)[0].copy.row_bytes.const == 32


def test_a_trait_of_a_local_variable_does_not_make_a_loop_repeat_for_ever(tmp_path):
    body = "for (int i = 0; i < n; i++) { Unseen(&Trait<half>::value); Probe(i); }"
    assert trace(tmp_path, body).complete


HOST = """
BEGIN_TILING_DATA_DEF(Share) TILING_DATA_FIELD_DEF(uint16_t, rows); END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Small)
    TILING_DATA_FIELD_DEF(uint32_t, size);
    TILING_DATA_FIELD_DEF_ARR(int64_t, 4, shape);
    TILING_DATA_FIELD_DEF_STRUCT(Share, share);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Large) TILING_DATA_FIELD_DEF(uint64_t, size); END_TILING_DATA_DEF;
"""


@pytest.mark.parametrize(
    ("declaration", "size_type"),
    [("GET_TILING_DATA(t, x)", None), ("GET_TILING_DATA_WITH_STRUCT(Small, t, x)", UINT32)],
)
def test_tiling_fields_have_the_types_that_the_host_gives_them(declaration, size_type, tmp_path):
    text = f"""template <class T> void Probe(T);
        __global__ __aicore__ void k(GM_ADDR x) {{
            {declaration}; Probe(t.size); Probe(t.shape[2]); Probe(t.share.rows);
        }}"""
    (kernel,) = unit_of(tmp_path, text, {"op/op_host/tiling.h": HOST}, "op/op_kernel/k.cpp").kernels
    assert [each.type for each in probes(kernel)] == [size_type, INT64, UINT16]


def test_a_word_without_a_semicolon_does_not_hide_the_statement_after_it(tmp_path):
    kernel = trace(tmp_path, "sync_all\nif (n) { PipeBarrier<PIPE_ALL>(); }")
    assert [op.kind for op in kernel.ops()] == [OpKind.UNKNOWN]
