import json

import numpy as np
import pytest
from support.command import kernlint
from support.simulating import configured, simulate

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B
from kernlint.launches.find import find_launches
from kernlint.launches.model import LaunchError, Origin
from kernlint.simulator.results import Status

OPERATOR = """#include "kernel_operator.h"
#include <extra.h>
using namespace AscendC;
extern "C" __global__ __aicore__ void gather(GM_ADDR x, GM_ADDR at, GM_ADDR y, GM_ADDR bias, float gain, GM_ADDR work,
                                             GM_ADDR tiling)
{
    GET_TILING_DATA(sizes, tiling);
    GlobalTensor<DTYPE_X> in, out;
    in.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    out.SetGlobalBuffer((__gm__ DTYPE_X*)y);
    if (!TILING_KEY_IS(7) || bias) return;
    if (GetBlockIdx() == 1) SyncAll();  // the cores share a cache line, so they take turns
    for (uint32_t i = sizes.starts[GetBlockIdx()]; i < sizes.starts[GetBlockIdx() + 1]; i++) {
        out.SetValue(i, in.GetValue(((__gm__ int64_t*)at)[i]) * gain + sizes.shift + EXTRA);
    }
    DataCacheCleanAndInvalid<DTYPE_X, CacheLine::SINGLE_CACHE_LINE>(out);
    if (GetBlockIdx() == 0) SyncAll();
}
"""
LAUNCH = """[[launch]]
name = "small"
file = "gather.cpp"
entry = "gather"
cores = 2
target = "ascend910b"
tiling-key = 7
defines = { DTYPE_X = "half" }
include-paths = ["other"]
args = [
    { type = "half", file = "x.bin" },
    { type = "int64", fill = [3, 0, 2] },
    { type = "float16", count = 4, fill = -inf },
    "null",
    0.5,
    { workspace = 64 },
    { tiling = "Cut", declare = { starts = "uint32[3]", shift = "float" }, fields = { starts = [0, 2, 3], shift = 1 } },
]
"""
PROGRAM = """#include "kernel.h"
int main(int, char** argv)
{
    std::ifstream in("x.bin");
    std::ofstream("y.bin") << in.get() + 1;
    Nothing<<<1>>>();
}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def operator(tmp_path):
    write(tmp_path, {"gather.cpp": OPERATOR, "other/extra.h": "#define EXTRA 10", "kernlint.toml": LAUNCH})
    np.array([2, 4, 6, 8], np.float16).tofile(tmp_path / "x.bin")
    return tmp_path / "gather.cpp"


def test_declared_launch(operator):
    run = simulate(operator, configured(LAUNCH, operator.parent), capture_bytes=1024)

    assert run.clean, run.reason
    assert run.target is ASCEND910B
    assert np.frombuffer(run.kernels[0].buffers[2].after, np.float16).tolist() == [15, 12, 14, -np.inf]
    assert [buffer.internal for buffer in run.kernels[0].buffers] == [False, False, False, True, True]

    done = kernlint("sim", "other/extra.h", "--launch", "small", "--output-format", "json", cwd=operator.parent)
    assert (done.returncode, len(json.loads(done.stdout)["launches"])) == (0, 1)


def test_tiling_passed_by_value_and_a_template_entry(tmp_path):
    kernel = """struct Plan { struct { int n; } inner; };
        template <typename T> __global__ __aicore__ void count(T* x, Plan plan) { x[0] = x[1] / 100 + plan.inner.n; }
        int main() { return 1; }"""
    write(tmp_path, {"k.asc": kernel})
    launch = """launch = [{ file = "k.asc", entry = "count<int16_t>", args = [
        { type = "int16", count = 2, range = [100, 200] }, { tiling = "Plan", fields = { inner.n = 4 } }] }]"""
    run = simulate(tmp_path / "k.asc", configured(launch, tmp_path), capture_bytes=1024)
    assert run.clean, run.reason
    assert np.frombuffer(run.kernels[0].buffers[0].after, np.int16)[0] == 5


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("cores =", "core =", "number 1: unknown key `core`; did you mean `cores`?"),
        ("cores = 2", "cores = 0", "`cores` must be from 1 to 65535, not 0"),
        ("cores = 2", 'cores = "2"', "`cores` must be an integer, not '2'"),
        ('file = "gather.cpp"', "", "`file` is missing"),
        ("gather.cpp", "gone.cpp", "there is no file"),
        ('entry = "gather"', "", "gather.cpp has no `main()`, so `entry` must name its kernel"),
        ('entry = "gather"', 'entry = "gather();"', "`entry` must be a C++ name"),
        ("ascend910b", "cuda", "`target` must be one of ascend950, ascend910b, ascend910_93"),
        ('"int64"', '"long"', "argument 2: unknown type `long`"),
        ("count = 4, ", "", "argument 3: `count` is missing"),
        ("fill = -inf", "range = [2, 1]", "`range` must have its low end first"),
        ("fill = -inf", "fill = 0, range = [1, 2]", "`fill` and `range` cannot both be given"),
        ('"x.bin"', '"x.bin", count = 5', "`count` must be from 1 to 4"),
        ("0.5", '"half"', "argument 5: expected a number, not 'half'"),
        ("shift = 1 ", '"a b" = 1 ', "'a b' is not a field name"),
        ('X = "half"', "X = []", "`defines` must map macro names to one-line values"),
    ],
)
def test_bad_tables_name_the_cause(operator, old, new, problem):
    with pytest.raises(LaunchError) as error:
        find_launches(operator, Project(operator.parent), configured(LAUNCH.replace(old, new), operator.parent))
    assert problem in str(error.value)


def test_an_unreadable_file_is_not_mistaken_for_one_without_launches(tmp_path):
    (tmp_path / "k.asc").write_text("int main() {}", encoding="utf-16")
    done = kernlint("sim", tmp_path / "k.asc")
    assert done.returncode == 2
    assert "k.asc: the file is UTF-16" in done.stderr


@pytest.fixture
def sample(tmp_path):
    files = {
        "src/main.asc": PROGRAM,
        "src/unrelated.cpp": "int main() {}",
        "include/kernel.h": "__global__ __aicore__ void Nothing() {}",
        "README.md": "    python3 scripts/gen_data.py -n 5  # make the input\n",
        "scripts/gen_data.py": "import sys\nopen('x.bin', 'wb').write(bytes([int(sys.argv[2])]))",
        "scripts/verify_result.py": "import sys\nprint(y := open('y.bin').read())\nsys.exit(y != '6')",
    }
    write(tmp_path, files)
    return tmp_path


def test_configured_launches_come_before_the_programs_that_include_a_header(sample):
    options = configured('launch = [{ file = "src/main.asc", args = [7] }]', sample)
    launches = find_launches(sample / "include/kernel.h", Project(sample), options)
    assert [(launch.origin, launch.source.name, launch.args) for launch in launches] == [
        (Origin.CONFIGURATION, "main.asc", ("7",)),
        (Origin.MAIN, "main.asc", ()),
    ]
    assert find_launches(sample / "README.md", Project(sample), Options()) == []


def test_scripts_run_around_the_program_in_the_scratch_folder(sample):
    before = set(sample.rglob("*"))
    documented, chosen = (simulate(sample / "src/main.asc", args=args) for args in ([], [8]))
    assert (documented.stdout, documented.exit_code) == ("6\n", 0)
    assert (chosen.stdout, chosen.exit_code) == ("9\n", 1)
    assert set(sample.rglob("*")) == before


def test_cmake_defaults_reach_the_program_and_its_scripts(sample):
    cmake = """set(MODE "5" CACHE STRING "1 to 9")
        add_definitions(-DMODE=${MODE})  # add_definitions(-DMODE=7)
        add_executable(a src/main.asc)
        add_executable(b src/unrelated.cpp)
        target_compile_definitions(a PRIVATE NAME="first")
        target_compile_definitions(b PRIVATE OTHER=2)"""
    write(sample, {"CMakeLists.txt": cmake, "README.md": "python3 ../scripts/gen_data.py -n $MODE;"})
    path = sample / "src/main.asc"
    assert find_launches(path, Project(sample), Options())[0].defines == {"MODE": "5", "NAME": '"first"'}
    assert simulate(path).stdout == "6\n"


@pytest.mark.parametrize(
    ("cmake", "fuses"),
    [
        ("add_compile_options(-O3)  # --cce-simd-vf-fusion=false", True),
        ("add_compile_options(--cce-simd-vf-fusion=true)", True),
        ("add_compile_options(--cce-simd-vf-fusion=false)", False),
        ("set(FUSE false)\nadd_compile_options(--cce-simd-vf-fusion=${FUSE})", False),
        ("add_compile_options(-O0)", False),
    ],
)
def test_cmake_says_whether_calls_are_fused(sample, cmake, fuses):
    write(sample, {"CMakeLists.txt": cmake})
    assert find_launches(sample / "src/main.asc", Project(sample), Options())[0].fuses_calls == fuses


def test_unseeded_data_is_the_same_every_time(sample):
    script = "import random, numpy as np\nprint(random.random(), np.random.rand(), np.random.default_rng().random())"
    program = """int main() {
        std::random_device device;
        std::cout << device() << " " << time(nullptr) << std::endl;
        return system("python3 " TOOLS_DIR "/scripts/gen_data.py");
    }"""
    cmake = 'target_compile_definitions(main PRIVATE TOOLS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")'
    write(sample, {"scripts/gen_data.py": script, "src/main.asc": program, "CMakeLists.txt": cmake})
    first, second = (simulate(sample / "src/main.asc").stdout.split() for _ in range(2))
    assert len(set(first)) == 5
    assert first == second


def test_a_failing_data_script_is_named(sample):
    (sample / "scripts/gen_data.py").write_text("import not_installed")
    run = simulate(sample / "src/main.asc")
    assert run.status is Status.BUILD_ERROR
    assert "gen_data.py" in run.reason
    assert "not_installed" in run.reason


@pytest.mark.parametrize(
    "start",
    ["extern void start(int cores);\nvoid go() { start(2); }", "void go() { ACLRT_LAUNCH_KERNEL(hello)(2, 0, 7); }"],
)
def test_a_kernel_file_is_run_by_the_program_beside_it(tmp_path, start):
    kernel = """extern "C" __global__ __aicore__ void hello(int n) { AscendC::printf("%d", n); }
        void start(int cores) { hello<<<cores, nullptr, nullptr>>>(7); }"""
    files = {
        "hello.cpp": kernel,
        "main.cpp": f'#include "acl/acl.h"\n#include "aclrtlaunch_hello.h"\n{start}\nint main() {{ go(); }}',
        "other.cpp": "void start(int) {}\nint main() {}",
    }
    write(tmp_path, files)
    run = simulate(tmp_path / "hello.cpp")
    assert (run.reason, run.stdout) == ("", "77")
