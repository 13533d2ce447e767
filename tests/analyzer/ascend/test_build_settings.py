"""Correctness findings that depend on files around the kernel: build flags, host tiling, chips and other headers."""

import json

import pytest
from support.ascend import unit_of

from kernlint.analyzer.options import Options
from kernlint.checks.registry import all_rules

KERNEL = "pool/max_pool/op_kernel/kernel.h"
CMAKE = "pool/max_pool/op_kernel/CMakeLists.txt"
HOST_CMAKE = "pool/max_pool/op_host/CMakeLists.txt"
TABLE = "scripts/kernel/binary_config/ascendc_config.json"
DEFINITION = {"pool/max_pool/op_host/max_pool_def.cpp": 'AddConfig("ascend910b"); AddConfig("ascend950");'}
READS_A_SCALAR = """
__aicore__ inline float First(LocalTensor<float> tile) {
    Abs(tile, tile, 64);
    return tile.GetValue(0);
}"""


def lines(rule, folder, text, others=None, name=KERNEL):
    unit = unit_of(folder, text, others, name=name)
    return [finding.span.line for finding in all_rules()[rule].check(unit) if finding.span.path == unit.source.path]


def table(**entry):
    return {TABLE: json.dumps([{"name": "MaxPool", "compute_units": ["ascend910b", "ascend950"], **entry}])}


@pytest.mark.parametrize(
    ("files", "is_reported"),
    [
        ({}, False),
        ({HOST_CMAKE: "add_ops_compile_options(OP_NAME MaxPool OPTIONS --cce-auto-sync=off)"}, True),
        ({"pool/max_pool/op_kernel/CMakeLists.txt": "add_compile_options(--cce-auto-sync=false)"}, True),
        ({HOST_CMAKE: "add_ops_compile_options(ALL OPTIONS # --cce-auto-sync=off\n)"}, False),
        ({CMAKE: "add_kernel_sources(AUTO_SYNC false)"}, True),
        ({CMAKE: "add_kernel_sources(COMPUTE_UNITS ascend950\nAUTO_SYNC false)"}, False),
        ({CMAKE: "add_kernel_sources(COMPUTE_UNITS ascend950 ascend910b\nAUTO_SYNC false)"}, True),
        ({CMAKE: "add_kernel_sources(\n# AUTO_SYNC false\n)"}, False),
        (table(auto_sync=False), True),
        (table(auto_sync=True), False),
        (table(auto_sync={"ascend910b": True, "ascend950": False}), False),
        (table(auto_sync=False, compute_units=["ascend950"]), False),
        (table(auto_sync=False, name="AvgPool"), False),
        ({TABLE: "[{"}, False),
        ({TABLE: '[3, {"name": null}]'}, False),
    ],
)
def test_scalar_races_need_auto_sync_off_on_every_chip(files, is_reported, tmp_path):
    assert lines("missing-pipe-sync", tmp_path, READS_A_SCALAR, DEFINITION | files) == [4] * is_reported


@pytest.mark.parametrize(("configured", "flag", "expected"), [(False, "on", [4]), (True, "off", [])])
def test_the_configuration_beats_the_build_files(configured, flag, expected, tmp_path):
    files = {CMAKE: f"add_compile_options(--cce-auto-sync={flag})"}
    unit = unit_of(tmp_path, READS_A_SCALAR, files, name=KERNEL, options=Options(auto_sync=configured))
    assert [finding.span.line for finding in all_rules()["missing-pipe-sync"].check(unit)] == expected


def test_a_race_inside_a_header_is_not_repeated_at_its_callers(tmp_path):
    header = """
__aicore__ inline void Fill(LocalTensor<float> tile) { Duplicate(tile, 0.0f, 64); }
__aicore__ inline void Store(GlobalTensor<float> to, LocalTensor<float> tile) { DataCopy(to, tile, 64); }
__aicore__ inline void Both(GlobalTensor<float> to, LocalTensor<float> tile) { Fill(tile); Store(to, tile); }"""
    text = """#include "steps.h"
__aicore__ inline void Run(GlobalTensor<float> to, LocalTensor<float> a, LocalTensor<float> b) {
    Both(to, a);
    Duplicate(b, 0.0f, 64);
    Store(to[64], b);
}"""
    assert lines("missing-pipe-sync", tmp_path, text, {"steps.h": header}, name="kernel.h") == [5]


@pytest.mark.parametrize(("field", "expected"), [("uint32_t", [5]), ("int64_t", []), ("Index", [])])
def test_the_hosts_macros_give_a_tiling_fields_width(field, expected, tmp_path):
    text = """
__aicore__ inline void Init(GM_ADDR x, const MaxPoolTiling* tiling, GlobalTensor<half>& xGm) {
    uint32_t core = GetBlockIdx();
    uint32_t row = core * tiling->rows;
    xGm.SetGlobalBuffer((__gm__ half*)x + row * tiling->cols);
}"""
    host = "BEGIN_TILING_DATA_DEF(MaxPoolTiling)\nTILING_DATA_FIELD_DEF(uint32_t, rows);\n"
    host += f"TILING_DATA_FIELD_DEF({field}, cols);\nEND_TILING_DATA_DEF;"
    assert lines("narrow-gm-offset", tmp_path, text, {"pool/max_pool/op_host/tiling.h": host}) == expected


@pytest.mark.parametrize(
    ("folder", "kib", "is_reported"),
    [("arch22", 192, False), ("arch22", 193, True), ("arch35", 248, False), ("arch35", 249, True), ("any", 256, False)],
)
def test_ub_overflow_goes_by_the_chip(folder, kib, is_reported, tmp_path):
    text = f"__global__ __aicore__ void k() {{ TPipe pipe; TBuf<> all; pipe.InitBuffer(all, {kib} * 1024); }}"
    assert lines("ub-overflow", tmp_path, text, name=f"{folder}/kernel.cpp") == [1] * is_reported


@pytest.mark.parametrize(("heir", "expected"), [("", [5]), ("class Heir : public Base {};", [])])
def test_an_heir_in_another_file_may_initialise_a_buffer(heir, expected, tmp_path):
    text = """
class Base {
    TPipe pipe; TBuf<> own, left;
    __aicore__ void Init() { pipe.InitBuffer(own, 256); }
    __aicore__ void Process() { Abs(own.Get<float>(), left.Get<float>(), 64); }
};"""
    others = {"heir.h": f'#include "base.h"\n{heir}'}
    assert lines("uninitialized-buffer", tmp_path, text, others, name="base.h") == expected


@pytest.mark.parametrize(("guard", "is_reported"), [("1", True), ("__NPU_ARCH__ == 3510", False)])
def test_a_default_chip_limits_ub_unless_the_file_serves_others(guard, is_reported, tmp_path):
    body = "TPipe pipe; TBuf<> all; pipe.InitBuffer(all, 200 * 1024);"
    text = f"#if {guard}\n__global__ __aicore__ void k() {{ {body} }}\n#endif"
    build = {"CMakeLists.txt": 'set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "")'}
    assert lines("ub-overflow", tmp_path, text, build, name="k.asc") == [2] * is_reported
