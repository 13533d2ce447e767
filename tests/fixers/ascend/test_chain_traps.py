"""Operators in which something beside a chain needs what its rewrite would like to tidy away."""

import re

import pytest
from support.ascend import unit_of
from support.chains import FORMULA, HOST_NAME, KERNEL_NAME, ONE_ARM, SHARED, operator
from support.streams import edited

import kernlint

HEADER = "op_kernel/arch35/hard_swish.h"
ENTRY = 'extern "C"'
RAMP_SET_UP = "pipe_.InitBuffer(rampBuf_, tile_ * sizeof(float));"
WIDE_SET_UP = "pipe_.InitBuffer(wideBuf_, wideBytes_);"


def changed(files, name, *pairs):
    return files | {name: edited(files[name], *pairs)}


def with_a_header(files):
    header, _, entry = files[KERNEL_NAME].partition(ENTRY)
    return files | {HEADER: header, KERNEL_NAME: f'#include "arch35/hard_swish.h"\n{ENTRY}{entry}'}


def beside(files, text):
    """With a header that the entry point includes after the kernel's."""
    return changed(files, KERNEL_NAME, (ENTRY, f'#include "other.h"\n{ENTRY}')) | {"op_kernel/other.h": text}


def rewritten(folder, files):
    """The chain's file and the host."""
    name = HEADER if HEADER in files else KERNEL_NAME
    unit_of(folder, files[name], files, name)
    result = kernlint.fix(folder / name, select=["ub-round-trip"], isolated=True, verify=False, unsafe=True)
    return [result.contents.get(folder / each, files[each].encode()).decode() for each in (name, HOST_NAME)]


def test_a_public_member_stays_since_a_list_in_braces_may_fill_it(tmp_path):
    kernel, _ = rewritten(tmp_path, changed(operator(SHARED, FORMULA), KERNEL_NAME, ("private:", "public:")))
    assert ("uint32_t wideBytes_;" in kernel, "wideBuf_" in kernel) == (True, False)


def test_a_template_in_another_header_may_call_a_method_for_any_type(tmp_path):
    warm = "public:\n__aicore__ inline void Warm() { Duplicate(rampBuf_.template Get<float>(), 0.0f, 64); }\nprivate:"
    files = with_a_header(operator(ONE_ARM.replace("Tanh(", "Warm();\nTanh("), warm))
    kernel, _ = rewritten(tmp_path, beside(files, "template <class Op> __aicore__ void Drive(Op& op) { op.Warm(); }"))
    assert "__simd_vf__" in kernel
    assert f"\n        {RAMP_SET_UP}" in kernel


@pytest.mark.parametrize(
    ("other", "stays"),
    [
        ("__aicore__ void Grad(LocalTensor<float> a) { Widen(a, a, 8); }", True),
        ("struct Grad { __aicore__ void Widen() {} __aicore__ void Run() { Widen(); } };", False),
    ],
    ids=["calls it", "has its own"],
)
def test_a_helper_stays_for_a_header_that_is_compiled_beside_it(tmp_path, other, stays):
    helper = "__aicore__ inline void Widen(LocalTensor<float> to, LocalTensor<float> from, uint32_t n)\n"
    helper += "{\n    Exp(to, from, n);\n}\n"
    files = with_a_header(operator(ONE_ARM.replace("Exp(ramp", "Widen(ramp")))
    kernel, _ = rewritten(tmp_path, beside(changed(files, HEADER, ("AscendC;\n", f"AscendC;\n{helper}")), other))
    assert ("__simd_vf__" in kernel, "void Widen" in kernel) == (True, stays)


def test_a_using_stays_for_a_qualified_name_and_a_macro_is_negated_whole(tmp_path):
    top = "AscendC;\n#define IS_LONG length_ > 64\nnamespace ns {\nusing AscendC::Mins;\n}\n"
    top += "__aicore__ void Spare(LocalTensor<float> a) { ns::Mins(a, a, 1.0f, 8); }\n"
    arms = f"if (IS_LONG) {{\n{RAMP_SET_UP}\n}} else {{\n{RAMP_SET_UP}\nlength_ = 0;\n}}"
    files = changed(operator(SHARED, FORMULA), KERNEL_NAME, ("AscendC;\n", top), (RAMP_SET_UP, arms))
    kernel, _ = rewritten(tmp_path, files)
    assert "using AscendC::Mins;" in kernel
    assert "if (!(IS_LONG)) {" in kernel


def test_a_set_up_is_not_put_under_a_flag_that_is_declared_below_it(tmp_path):
    files = operator(ONE_ARM.replace("NARROW", "CASTS"))
    method = re.search(r"    __aicore__ inline void Compute\(.*?\n    }\n", files[KERNEL_NAME], re.DOTALL)[0]
    later = "constexpr bool CASTS = sizeof(DTYPE_X) == 2;\ntemplate <typename T>\n"
    later += method.replace("Compute", "KernelHardSwish<T>::Compute")
    pairs = (method, "    __aicore__ inline void Compute(uint32_t count);\n"), (ENTRY, later + ENTRY)
    kernel, _ = rewritten(tmp_path, changed(files, KERNEL_NAME, *pairs))
    assert "__simd_vf__" in kernel
    assert "CASTS" not in kernel.partition("constexpr bool CASTS")[0]


@pytest.mark.parametrize("shares", [True, False])
def test_buffers_of_an_array_are_apart_unless_one_is_assigned(tmp_path, shares):
    loop = "for (int k = 0; k < 2; k++) { pipe_.InitBuffer(bufs_[k], wideBytes_); }\n"
    loop += "if (length_ > 64) { bufs_[1] = bufs_[0]; }" * shares
    pairs = (RAMP_SET_UP, loop), (WIDE_SET_UP, ""), ("rampBuf_, wideBuf_", "bufs_[2]")
    files = changed(operator(ONE_ARM), KERNEL_NAME, *pairs, ("rampBuf_.", "bufs_[0]."), ("wideBuf_.", "bufs_[1]."))
    assert ("__simd_vf__" in rewritten(tmp_path, files)[0]) != shares


def test_tiles_do_not_grow_for_another_chips_kernel(tmp_path):
    files = with_a_header(operator(SHARED, FORMULA))
    files = changed(files, HOST_NAME, ('("ascend950");', '("ascend950");\nAICore().AddConfig("ascend910b");'))
    older = operator("Relu(y, x, count);")[KERNEL_NAME]
    kernel, host = rewritten(tmp_path, files | {"op_kernel/hard_swish_apt.cpp": files[KERNEL_NAME], KERNEL_NAME: older})
    assert "__simd_vf__" in kernel
    assert "bytes = 2 * size + 2 * sizeof(float);" in host


@pytest.mark.parametrize(
    ("use", "divisor"),
    [
        ("if (total > 100000000 && bytes < 12) { return ge::GRAPH_FAILED; }", "16 : 12"),
        ("context->GetWorkspaceSizes(1)[0] = total * bytes;", "16 : 12"),
        ("if (bytes == 0) { return ge::GRAPH_FAILED; }", "8 : 4"),
    ],
    ids=["rejects a shape", "sizes a workspace", "guards the division"],
)
def test_a_divisor_that_does_something_else_too_stays(tmp_path, use, divisor):
    files = operator(SHARED, FORMULA, "size == 4 ? 16 : 12")
    _, host = rewritten(tmp_path, changed(files, HOST_NAME, ("tiling.set_tile(", f"{use}\ntiling.set_tile(")))
    assert f"size == 4 ? {divisor};" in host
