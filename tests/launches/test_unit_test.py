"""Launches taken from an operator's kernel unit tests."""

import numpy as np
import pytest

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.launches.find import find_launches
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings

OPERATOR = "math/scale_by"
TESTS = f"{OPERATOR}/tests/ut/op_kernel"
KERNEL = f"{OPERATOR}/op_kernel/scale_by.cpp"
SHARED = "math/scaling/op_kernel/scaler.h"

FILES = {
    SHARED: """
        #include "op_kernel/math_util.h"
        #include "kernel_basic_intf.h"
        template <class T>
        __aicore__ inline void Scale(GM_ADDR x, GM_ADDR y, uint32_t count, T factor)
        {
            using namespace AscendC;
            TPipe pipe;
            TBuf<TPosition::VECCALC> buffer;
            GlobalTensor<T> in, out;
            in.SetGlobalBuffer((__gm__ T*)x);
            out.SetGlobalBuffer((__gm__ T*)y);
            pipe.InitBuffer(buffer, Ops::Base::CeilAlign(count, 64u) * sizeof(T));
            LocalTensor<T> values = buffer.Get<T>();
            DataCopy(values, in, count);
            PipeBarrier<PIPE_ALL>();
            Muls(values, values, factor, count);
            PipeBarrier<PIPE_ALL>();
            DataCopy(out, values, count);
        }
    """,
    KERNEL: """
        #include "../scaling/scaler.h"
        extern "C" __global__ __aicore__ void scale_by(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
        {
            GET_TILING_DATA(data, tiling);
            if (TILING_KEY_IS(7)) Scale<DTYPE_X>(x, y, data.count, data.factors[1]);
        }
    """,
    f"{OPERATOR}/op_host/scale_by_tiling.h": """
        constexpr uint32_t FACTORS = 2;
        BEGIN_TILING_DATA_DEF(ScaleByTiling)
        TILING_DATA_FIELD_DEF(uint32_t, count);  // TILING_DATA_FIELD_DEF(int, gone);
        TILING_DATA_FIELD_DEF_ARR(float, FACTORS, factors);
        END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(ScaleBy, ScaleByTiling)
    """,
    f"{TESTS}/CMakeLists.txt": """
        # AddOpTestCase(scale_by "ascend950pr_9599" "-DDTYPE_X=half")
        AddOpTestCase(scale_by "ascend910B1"
                      "-DDTYPE_X=float -D__CCE_AICORE__=220")
    """,
    f"{TESTS}/scale_data/gen_data.py": "import numpy\nnumpy.arange(64, dtype='f4').tofile('x.bin')",
    "tests/ut/op_kernel/reading.h": "bool Read(const char* name, void* to, size_t bytes);",
    "tests/ut/op_kernel/reading.cpp": """
        bool Read(const char* name, void* to, size_t bytes) { return !!std::ifstream(name).read((char*)to, bytes); }
    """,
    f"{TESTS}/test_scale_by.cpp": """
        #include "gtest/gtest.h"
        #include "tikicpulib.h"
        #include "reading.h"
        extern "C" __global__ __aicore__ void scale_by(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling);
        class Scaling : public testing::TestWithParam<float> {
        protected:
            void SetUp() override { for (auto* buffer : {&x, &y, &tiling}) *buffer = (uint8_t*)AscendC::GmAlloc(256); }
            float Last(float factor)
            {
                *(ScaleByTiling*)tiling = {64, {0, factor}};
                if (factor != 2) ICPU_SET_TILING_KEY(7);
                ICPU_RUN_KF(scale_by, 1, x, y, (uint8_t*)AscendC::GmAlloc(32), tiling);
                return ((float*)y)[63];
            }
            uint8_t *x, *y, *tiling;
        };
        TEST_F(Scaling, unset_input) { uint64_t tilingKey = 7; Last(2); }
        TEST_P(Scaling, scripted_input)
        {
            ASSERT_EQ(system("cp -r ../../../../math/scale_by/tests/ut/op_kernel/scale_data ."), 0);
            system("cd scale_data && python3 gen_data.py");
            ASSERT_TRUE(Read("scale_data/x.bin", x, 256));
            EXPECT_FLOAT_EQ(Last(GetParam()), 63 * GetParam());
        }
        INSTANTIATE_TEST_CASE_P(Factors, Scaling, testing::Values(3.0f, -0.5f));
        // TEST_F(Scaling, retired) {}
        TEST_F(Scaling, wrong) { ASSERT_EQ(Last(0), 1) << "factor " << 0; Last(1); }
    """,
}


@pytest.fixture
def tree(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def launches(root, name):
    return find_launches(root / name, Project(root), Options())


@pytest.mark.parametrize("name", [KERNEL, SHARED, f"{TESTS}/test_scale_by.cpp"])
def test_each_case_is_a_launch_of_every_file_that_it_compiles(tree, name):
    found = launches(tree, name)
    assert [launch.name for launch in found] == ["Scaling.unset_input", "Scaling.scripted_input", "Scaling.wrong"]
    assert (found[0].target, found[0].defines["DTYPE_X"]) == (ASCEND910B, "float")


def test_a_type_that_the_build_omits_comes_from_the_operator(tree):
    (tree / TESTS / "CMakeLists.txt").unlink()
    definition = 'this->Input("x").ParamType(REQUIRED).DataType({ge::DT_BF16, ge::DT_INT8});'
    (tree / OPERATOR / "op_host/scale_by_def.cpp").write_text(definition)
    assert launches(tree, KERNEL)[0].defines["DTYPE_X"] == "bfloat16_t"


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_line_endings_and_byte_order_marks_change_nothing(tree, newline):
    (tree / TESTS / "CMakeLists.txt").write_text('AddOpTestCase(scale_by "ascend910B1" "-DDTYPE_X=float")')
    expected = launches(tree, KERNEL)
    for name in FILES:
        (tree / name).write_text((tree / name).read_text(), encoding="utf-8-sig", newline=newline)
    assert launches(tree, KERNEL) == expected


def test_inputs_are_not_filled_for_a_test_that_checks_its_outputs(tree):
    assert launches(tree, KERNEL)[0].fill_unset_inputs
    (tree / TESTS / "test_scale_by.cpp").write_text("TEST(Scaling, zeros) { EXPECT_FLOAT_EQ(y[0], 0); }")
    assert not launches(tree, KERNEL)[0].fill_unset_inputs


def test_a_file_that_no_test_compiles_has_none(tree):
    unused = f"{OPERATOR}/op_kernel/unused.h"
    (tree / unused).write_text("int unused;")
    assert launches(tree, unused) == []


def test_the_chip_chooses_the_entry_file(tree):
    new_kernel = f"{OPERATOR}/op_kernel/scale_by_apt.cpp"
    (tree / new_kernel).write_text(FILES[KERNEL])
    assert launches(tree, new_kernel) == []
    (tree / TESTS / "CMakeLists.txt").write_text('AddOpTestCase(scale_by "ascend950pr_9599" "")')
    assert {launch.target for launch in launches(tree, new_kernel)} == {ASCEND950}
    assert launches(tree, KERNEL) == []


@pytest.mark.parametrize("data", [b"\0\xff", b"", b"AddOpTestCase(\nTEST_F(", b"\xff\xfeT\0"])
def test_unreadable_tests_and_scripts_are_passed_over(tree, data):
    (tree / TESTS / "CMakeLists.txt").write_bytes(data)
    (tree / TESTS / "test_broken.cpp").write_bytes(data)
    assert len(launches(tree, KERNEL)) == 3


def test_the_cases_run(tree):
    settings = RunSettings(capture_bytes=256)
    unset, scripted, wrong = (
        run_launch(launch, Project(tree), Options(), settings) for launch in launches(tree, KERNEL)
    )

    assert unset.clean, unset.stderr
    x, y = (np.frombuffer(buffer.after, "f4") for buffer in unset.kernels[0].buffers[:2])
    assert len(set(x)) > 32
    np.testing.assert_array_equal(y, 2 * x)

    assert scripted.clean, scripted.stderr
    assert len(scripted.kernels) == 2

    assert (wrong.exit_code, len(wrong.kernels)) == (1, 1)
    assert "test_scale_by.cpp:28: failed: (Last(0)) == (1) factor 0" in wrong.stderr
