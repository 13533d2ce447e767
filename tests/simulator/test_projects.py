"""Direct-launch projects, built and run as they are."""

import shutil

import pytest
from support.command import FIXTURES, kernlint

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import TARGETS
from kernlint.launches.find import find_launches
from kernlint.simulator.printed_failures import printed_failure

LISTS = "CMakeLists.txt"
CLASSIC_LISTS = """cmake_minimum_required(VERSION 3.16)
project(halve)
set(RUN_MODE "cpu" CACHE STRING "cpu/sim/npu")
set(SOC_VERSION "Ascend310P3" CACHE STRING "system on chip type")
file(GLOB KERNEL_FILES ${CMAKE_CURRENT_SOURCE_DIR}/kernels/*.cpp)
if("${RUN_MODE}" STREQUAL "cpu")
    add_library(kernels_cpu SHARED ${KERNEL_FILES})
    target_compile_definitions(kernels_cpu PRIVATE FACTOR=0.25f)
else()
    include(cmake/npu_lib.cmake)
endif()
add_executable(demo ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
target_compile_definitions(demo PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(demo PRIVATE $<BUILD_INTERFACE:$<$<STREQUAL:${RUN_MODE},npu>:host_intf_pub>> kernels_${RUN_MODE})
"""
CLASSIC_LIBRARY = """if(EXISTS ${ASCEND_CANN_PACKAGE_PATH}/compiler/tikcpp/ascendc_kernel_cmake)
    set(ASCENDC_CMAKE_DIR ${ASCEND_CANN_PACKAGE_PATH}/compiler/tikcpp/ascendc_kernel_cmake)
else()
    message(FATAL_ERROR "no toolkit")
endif()
include(${ASCENDC_CMAKE_DIR}/ascendc.cmake)
ascendc_library(kernels_${RUN_MODE} SHARED ${KERNEL_FILES})
ascendc_compile_definitions(kernels_${RUN_MODE} PRIVATE -DFACTOR=0.5f)
"""
CLASSIC_SCRIPT = """#!/bin/bash
HERE=$(
    cd $(dirname ${BASH_SOURCE:-$0})
    pwd
)
SOC_VERSION="Ascend910B2"
while :; do
    case "$1" in
    -v | --soc-version)
        SOC_VERSION="$2"
        shift 2
        ;;
    *) break ;;
    esac
done
cat <<END
don't ./run this
END
check() {
    python3 "$HERE/scripts/verify_result.py" "$HERE"/output/$1.bin \\
        output/want.bin 2>&1 | tee log  # it's the verdict
}
cmake -B build -DRUN_MODE=${RUN_MODE} -DSOC_VERSION=${SOC_VERSION} -DCMAKE_INSTALL_PREFIX=${HERE}/out
rm -rf input output; mkdir -p input output
python3 scripts/gen_data.py
(
    if [ "${RUN_MODE}" = "sim" ]; then
        msprof op simulator --application=./demo
    elif [[ "$PROFILE" -eq 1 ]]; then
        ./demo --profile
    else
        ./demo
    fi
)
check out
"""


@pytest.fixture
def project(tmp_path):
    shutil.copytree(FIXTURES / "projects/halve", tmp_path, dirs_exist_ok=True)
    return tmp_path


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def sim(folder, *arguments, file="k.cpp"):
    return kernlint("sim", file, *arguments, cwd=folder)


@pytest.mark.parametrize("folders", [("input", "output"), ()], ids=["data_folders", "folders_lost_in_git"])
def test_run_sh_gives_the_checker_its_arguments(project, folders):
    for name in folders:
        (project / name).mkdir()
    done = sim(project)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "test pass"), done.stderr


def test_a_data_script_that_cmake_runs_gets_its_arguments(tmp_path):
    lists = """project(demo)
        set(DATA ${CMAKE_CURRENT_BINARY_DIR}/data)
        add_custom_command(OUTPUT ${DATA}/x.bin COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/gen_data.py --to ${DATA}
                           COMMENT "data")
        add_executable(demo k.asc)"""
    write(tmp_path, {LISTS: lists, "gen_data.py": "", "k.asc": "__global__ __aicore__ void k() {}\nint main() {}"})
    (launch,) = find_launches(tmp_path / "k.asc", Project(tmp_path), Options())
    assert [script.command((), {})[-3:] for script in launch.before] == [["gen_data.py", "--to", "./data"]]


def test_a_failure_that_the_checker_only_prints(project):
    edit(project / "k.cpp", "0.5f", "0.25f")
    done = sim(project)
    assert done.returncode == 1
    assert "verify_result.py reports a failure: [ERROR] values differ" in done.stderr


def test_a_failure_that_the_program_only_prints(project):
    edit(project / "main.cpp", "    aclrtStream stream;", '    puts("test failed!");\n    aclrtStream stream;')
    done = sim(project)
    assert done.returncode == 1
    assert "the program reports a failure: test failed!" in done.stderr


def test_a_checker_that_cannot_run_is_no_verdict(project):
    write(project, {"scripts/verify_result.py": "import not_installed"})
    done = sim(project)
    assert done.returncode == 2
    assert "verify_result.py, which checks the program's output" in done.stderr
    assert "modelled cycles" in done.stdout


def test_a_library_and_its_program_in_the_classic_layout(project):
    edit(project / "k.cpp", "0.5f", "FACTOR")
    files = {LISTS: CLASSIC_LISTS, "cmake/npu_lib.cmake": CLASSIC_LIBRARY, "run.sh": CLASSIC_SCRIPT}
    write(project, {**files, "kernels/halve.cpp": (project / "k.cpp").read_text(), "k.cpp": "void start() {}"})
    done = sim(project, file="kernels/halve.cpp")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "test pass"), done.stderr
    assert "of ascend910b" in done.stdout


def test_each_step_runs_in_its_folder_and_follows_the_programs_arguments(tmp_path):
    program = """int main(int, char** argv) {
        std::ofstream("output/y.bin") << std::ifstream("../data/x.bin").rdbuf() << argv[2];
    }"""
    files = {
        "host/demo.asc": program,
        "README.md": "```bash\n$ bash run.sh 3\n```",
        "run.sh": 'N=${1:-8}; T=${2:-fp32}\nmkdir -p data build/output\npython3 scripts/make_data.py "$N"\n'
        '(cd build && ./demo "$N" $T)\npython3 scripts/compare.py $T',
        "scripts/make_data.py": "import sys\nopen('data/x.bin', 'w').write(sys.argv[1])",
        "scripts/compare.py": "import sys\nprint(open('build/output/y.bin').read(), sys.argv[1])",
    }
    write(tmp_path, files)
    assert sim(tmp_path, file="host/demo.asc").stdout == "3fp32 fp32\n"
    assert sim(tmp_path, "--", "5", "fp16", file="host/demo.asc").stdout == "5fp16 fp16\n"


def test_inputs_that_are_checked_in_and_named_piece_by_piece(tmp_path):
    program = 'int main() { std::cout << std::ifstream(std::string("./input/x") + "0.bin").rdbuf(); }'
    write(tmp_path, {"k.cpp": program, "input/x0.bin": "seven"})
    assert sim(tmp_path).stdout == "seven\n"


def launch_of(folder, **options):
    return find_launches(folder / "k.cpp", Project(folder), Options(**options))[0]


def test_the_readme_gives_cmake_its_settings(project):
    script = "add_executable(demo main.cpp k.cpp)\ntarget_compile_definitions(demo PRIVATE CASE=${CASE})"
    readme = "```bash\nCASE=2\nmkdir build && cd build\ncmake -DCASE=$CASE -DCMAKE_ASC_ARCHITECTURES=dav-2201 ..\n```"
    write(project, {LISTS: script, "README.md": readme})
    launch = launch_of(project)
    assert (launch.defines, launch.target.name) == ({"CASE": "2"}, "ascend910b")


@pytest.mark.parametrize(
    ("script", "chip", "answer"),
    [
        pytest.param(
            'set(CMAKE_ASC_ARCHITECTURES "dav-2201" CACHE STRING "")',
            "ascend910b",
            "Ascend910B 48",
            id="chip_from_cmake",
        ),
        pytest.param(
            "target_compile_options(demo PRIVATE --npu-arch=dav-2002)", "ascend310p", "Ascend310P 8", id="chip_310p"
        ),
    ],
)
def test_the_declared_chip_is_simulated(project, script, chip, answer):
    write(project, {LISTS: script})
    query = """int64_t cores;
        aclrtGetDeviceInfo(0, ACL_DEV_ATTR_VECTOR_CORE_NUM, &cores);
        printf("%s %ld", aclrtGetSocName(), cores);"""
    edit(project / "main.cpp", "aclInit(nullptr);", query)
    done = sim(project)
    assert done.returncode == 0
    assert done.stdout.startswith(answer)
    assert f"on 1 core of {chip}" in done.stdout
    assert ("(dav-2002) is not simulated itself" in done.stdout + done.stderr) == (chip == "ascend310p")


def test_a_sample_deep_in_a_collection_runs_on_the_chip_that_builds_it(tmp_path):
    top = """project(samples)
        macro(only_on)
            if(NOT "${NPU_ARCH}" STREQUAL ${ARGV0})
                return()
            endif()
        endmacro()
        add_subdirectory(common)
        add_subdirectory(a/b)"""
    sample = "only_on(dav-2201)\nadd_executable(demo src/k.cpp)\ntarget_link_libraries(demo common)"
    files = {
        LISTS: top,
        "common/CMakeLists.txt": "add_library(common util.cpp)\ntarget_compile_definitions(common PUBLIC SHARED=1)",
        "common/util.cpp": "",
        "a/b/CMakeLists.txt": "".join(f"add_subdirectory(c/{number})\n" for number in range(100)),
        "a/b/c/99/CMakeLists.txt": sample,
        "a/b/c/99/src/k.cpp": "int main() {}",
    }
    write(tmp_path, files)
    (launch,) = find_launches(tmp_path / "a/b/c/99/src/k.cpp", Project(tmp_path), Options())
    assert (launch.target.name, launch.defines) == ("ascend910b", {"SHARED": "1"})
    assert launch.extra_sources == (tmp_path / "common/util.cpp",)


def test_the_chip_that_the_readme_gives_run_sh_beats_the_default(project):
    write(project, {LISTS: CLASSIC_LISTS, "README.md": "```\nbash run.sh -r npu -v Ascend310B4\n```"})
    assert launch_of(project).target.name == "ascend310b"


def test_a_chip_that_is_not_known_is_not_replaced_silently(project):
    write(project, {LISTS: "set(SOC_VERSION Kirin9030)"})
    assert "built for Kirin9030, which is not simulated" in launch_of(project).notes[0]


@pytest.mark.parametrize(("chip", "expected"), [("ascend910b", "OLDER"), ("ascend950", "NEWER")])
def test_only_the_branch_of_the_chip_is_taken(project, chip, expected):
    script = """add_executable(demo main.cpp k.cpp)
        if(CMAKE_ASC_ARCHITECTURES STREQUAL "dav-3510")
            target_compile_definitions(demo PRIVATE NEWER=1)
        else()
            target_compile_definitions(demo PRIVATE OLDER=1)
        endif()"""
    write(project, {LISTS: script})
    assert launch_of(project, target=TARGETS[chip]).defines == {expected: "1"}


@pytest.mark.parametrize(
    ("line", "fails_program", "fails_checker"),
    [
        ("[Failed] Case accuracy is verification failed!", True, True),
        ("CompareResult golden.bin failed output is 1, golden is 2", True, True),
        ("softmax: FAIL", True, True),
        ("3 tests failed", True, True),
        ("精度验证失败", True, True),
        ("[ERROR] result error", False, True),
        ("error ratio: 0.0000, tolerance: 0.0001", False, False),
        ("error: 1.2e-07", False, False),
        ("tests: 12 passed, 0 failed", False, False),
        ("tests failed: 0", False, False),
        ("the test failed as expected", False, False),
        ("failed to open the log; going on", False, False),
    ],
)
def test_which_lines_are_verdicts(line, fails_program, fails_checker):
    verdicts = [printed_failure(f"starting\n{line}\n", is_checker) == line for is_checker in (False, True)]
    assert verdicts == [fails_program, fails_checker]
