"""Code that the vendor's compiler and build accept, and that plain g++ would not."""

import struct

import pytest
from support.command import FIXTURES
from support.simulating import configured, simulate

from kernlint.simulator.results import Status

KERNEL = (FIXTURES / "projects/halve/k.cpp").read_text()
LAUNCH = """[[launch]]
file = "k.cpp"
entry = "{}"
target = "ascend910b"
args = [{{ type = "float", count = 64, fill = 3 }}, {{ type = "float", count = 64, fill = 0 }}, 32, 2]
"""
USING = "using namespace AscendC;"
BINDINGS = """
#ifndef __CCE_KT_TEST__
namespace bindings {
at::Tensor run(const at::Tensor& x) { aclrtSynchronizeStream(c10_npu::getCurrentNPUStream()); return x; }
}
TORCH_LIBRARY(ours, m) { m.def("halve", &bindings::run); }
#endif
"""


def run_kernel(folder, text, entry="halve"):
    (folder / "k.cpp").write_text(text)
    return simulate(folder / "k.cpp", configured(LAUNCH.format(entry), folder), capture_bytes=256)


@pytest.mark.parametrize(
    ("entry", "changes"),
    [
        pytest.param("halve", {USING: "", "Muls(": "Muls<float>("}, id="adl_template"),
        pytest.param("halve", {"0.5f, tile": "max(0.5f, 0.25f), min(tile, uint64_t{4096})"}, id="bare_min"),
        pytest.param("halve", {USING: USING + "using namespace std;", "0.5f": "min(0.5f, 1.0f)"}, id="std_min"),
        pytest.param("halve", {"0.5f": "Std::IsSame<int, float>::value ? 1.0f : 0.5f"}, id="type_trait"),
        pytest.param("div", {"halve": "div"}, id="libc_name"),
        pytest.param(
            "exp", {"halve": "exp", '"C" ': '"C" {\n', "void start": "}\nvoid start"}, id="libc_name_in_block"
        ),
        pytest.param(
            "erf<1>", {"halve<": "erf<1><", "halve": "erf", 'extern "C"': "template <int key>"}, id="libc_name_template"
        ),
        pytest.param("halve", {USING: '#include "lib/matmul_intf.h"\nusing namespace matmul;'}, id="unused_matmul"),
        pytest.param("halve", {"8); }": "8); aclrtSynchronizeStream(stream); }" + BINDINGS}, id="host_wrapper"),
    ],
)
def test_a_kernel_runs_as_it_is(tmp_path, entry, changes):
    text = KERNEL
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    run = run_kernel(tmp_path, text, entry)
    assert run.clean, run.reason
    assert struct.pack("f", 1.5) * 64 in [buffer.after for buffer in run.kernels[0].buffers]


def test_each_side_calls_its_own_function_of_a_name_that_the_library_has(tmp_path):
    program = """using namespace AscendC;
        static uint32_t AlignUp(uint32_t value, uint32_t) { return 100 + value; }
        __global__ __aicore__ void Show() { printf("%u ", AlignUp(3u, 8u)); }
        int main() { Show<<<1>>>(); printf("%u", AlignUp(3u, 8u)); }"""
    (tmp_path / "k.asc").write_text(program)
    run = simulate(tmp_path / "k.asc")
    assert (run.reason, run.stdout) == ("", "8 103")


def test_a_cast_trait_that_another_file_declares(tmp_path):
    (tmp_path / "class.h").write_text("""using namespace AscendC::Reg;
        template <typename T> struct Widen {
            static constexpr CastTrait trait = {
                RegLayout::ZERO, SatMode::UNKNOWN, MaskMergeMode::ZEROING, AscendC::RoundMode::UNKNOWN};
            __aicore__ void Run();
        };""")
    (tmp_path / "k.asc").write_text("""#include "class.h"
        template <typename T> __aicore__ void Widen<T>::Run()
        {
            RegTensor<half> narrow;
            RegTensor<float> wide;
            MaskReg all = CreateMask<float>();
            Cast<float, half, trait>(wide, narrow, all);
        }
        template struct Widen<half>;
        int main() {}""")
    assert simulate(tmp_path / "k.asc").reason == ""


def test_a_broken_function_that_is_called_is_not_dropped(tmp_path):
    (tmp_path / "k.asc").write_text(KERNEL + "void check() { Frobnicate(); }\nint main() { check(); }")
    run = simulate(tmp_path / "k.asc")
    assert run.status is Status.UNKNOWN_API
    assert "`Frobnicate`" in run.reason


def test_host_code_has_its_own_names_and_passes_a_structure_by_pointer(tmp_path):
    for name, text in {
        "plan.h": "struct Plan { int tile, passes; };",
        "k.cpp": """#include "plan.h"
            constexpr int LENGTH = 1;
            extern "C" __global__ __aicore__ void show(GM_ADDR unused, Plan plan, const float scale, uint64_t big)
            {
                AscendC::printf("%d %d %g %lu", plan.tile, plan.passes, scale, big + LENGTH);
            }""",
        "main.cpp": """#include "plan.h"
            #include "aclrtlaunch_show.h"
            enum Shown { DT_UNDEFINED = -1, AS_REAL };
            using half = uint16_t;
            const int block_num = 1;
            constexpr int LENGTH = sizeof(half);
            int main()
            {
                Plan plan{LENGTH, DT_UNDEFINED};
                return ACLRT_LAUNCH_KERNEL(show)(block_num, nullptr, nullptr, &plan, 0.5, 1ull << 40);
            }""",
    }.items():
        (tmp_path / name).write_text(text)
    run = simulate(tmp_path / "k.cpp")
    assert (run.reason, run.stdout) == ("", f"2 -1 0.5 {2**40 + 1}")


def test_a_queue_of_depth_zero_takes_only_the_calls_in_place(tmp_path):
    calls = "TQue<TPosition::VECIN, 0> none; none.AllocTensor<float>();\n"
    calls += "TQue<TPosition::VECIN, 1> one; LocalTensor<float> tensor; one.DeQue(tensor);"
    run = run_kernel(tmp_path, f"{KERNEL}\nvoid Misuse() {{ {calls} }}")

    assert run.status is Status.BUILD_ERROR
    assert f"k.cpp:{KERNEL.count(chr(10)) + 2}: " in run.reason and "whose depth is not 0" in run.reason
    assert "DeQue(tensor) needs a queue of depth 0" in run.stderr


def test_a_kernel_with_cube_cores_may_wait_for_them(tmp_path):
    statements = "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1); SyncAll<false>(); Muls("
    assert run_kernel(tmp_path, KERNEL.replace("Muls(", statements)).clean
