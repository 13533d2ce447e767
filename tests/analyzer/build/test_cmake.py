"""CMake is read by target and by branch. Where the real `cmake` can configure a script, it is the oracle."""

import json
import shlex
import shutil
import subprocess

import pytest
from support.command import findings

from kernlint.analyzer.build.auto_sync import is_auto_sync_off
from kernlint.analyzer.build.builds import build_of
from kernlint.analyzer.build.chips import declared_chips
from kernlint.analyzer.build.compilation import compilations, defines_in
from kernlint.analyzer.build.operator_flags import operator_defines
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND310B, ASCEND310P, ASCEND910_93, ASCEND910B, ASCEND950, chip_named

LISTS = "CMakeLists.txt"
RACE = """__global__ __aicore__ void First(GM_ADDR x) {
    TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 256);
    LocalTensor<float> tile = buffer.Get<float>();
    Duplicate(tile, 1.0f, 64);
    Use(tile.GetValue(0));
}"""
PROJECT = {
    LISTS: r"""cmake_minimum_required(VERSION 3.16)
        project(demo CXX)
        option(FAST "go fast" ON)
        option(SLOW "go slowly")
        set(LEVEL 3 CACHE STRING "1 to 9")
        set(LEVEL 4 CACHE STRING "too late")
        include(cmake/helpers.cmake)
        add_definitions(-DEVERYWHERE)  # add_definitions(-DCOMMENT)
        #[[ add_definitions(-DBRACKETED) ]]
        add_subdirectory(lib)
        file(GLOB SOURCES CONFIGURE_DEPENDS src/*.cpp)
        list(FILTER SOURCES EXCLUDE REGEX "other")
        program(demo SOURCES ${SOURCES} DEFINES NAME="a b" FROM_LIB=${HANDED_UP})
        program(other SOURCES src/other.cpp DEFINES OTHER)
        target_link_libraries(demo PRIVATE lib)
        IF((SLOW OR LEVEL GREATER 5) AND NOT FAST)
            target_compile_definitions(demo PRIVATE ARM=1)
        elseif(LEVEL MATCHES "^[1-3]$" AND NOT DEFINED ABSENT AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/lib)
            target_compile_definitions(demo PRIVATE ARM=2)
        else()
            target_compile_definitions(demo PRIVATE ARM=3)
        ENDIF()
        set(KINDS half float int8)
        list(REMOVE_ITEM KINDS float)
        foreach(kind IN LISTS KINDS ITEMS last never)
            if(kind STREQUAL "never")
                break()
            elseif(NOT kind IN_LIST KINDS)
                continue()
            endif()
            string(TOUPPER ${kind} upper)
            target_compile_options(demo PRIVATE $<$<BOOL:${FAST}>:-DHAS_${upper} -DLEVEL=${LEVEL}>
                $<$<CONFIG:Debug>:-DDEBUGGING>)
        endforeach()
        set_source_files_properties(src/main.cpp PROPERTIES COMPILE_DEFINITIONS "ONLY_MAIN=1;TOO=2")
        set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -DBY_FLAGS=7")
    """,
    "cmake/helpers.cmake": """function(program name)
            cmake_parse_arguments(GIVEN "" "" "SOURCES;DEFINES" ${ARGN})
            add_executable(${name} ${GIVEN_SOURCES})
            target_compile_definitions(${name} PRIVATE ${GIVEN_DEFINES})
            set(LEVEL 9)
        endfunction()
        return()
        add_definitions(-DAFTER_RETURN)
    """,
    "lib/CMakeLists.txt": """add_compile_definitions(IN_LIB)
        add_library(lib STATIC k.cpp)
        target_compile_definitions(lib PUBLIC SHARED_OUT=1 PRIVATE KEPT=1 INTERFACE ONLY_OUT=1)
        set(HANDED_UP 5 PARENT_SCOPE)
    """,
    **dict.fromkeys(("lib/k.cpp", "src/main.cpp", "src/part.cpp", "src/other.cpp"), ""),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def defines(folder, name="k.cpp"):
    project, path = Project(folder), folder / name
    (only,) = compilations(path, build_of(path, project), project)
    return defines_in(only.usage.flags)


def test_a_file_gets_the_macros_of_its_target_and_branch(tmp_path):
    write(tmp_path, PROJECT)
    plain = dict.fromkeys(("EVERYWHERE", "HAS_HALF", "HAS_INT8", "SHARED_OUT", "ONLY_OUT"), "1")
    valued = {"NAME": '"a b"', "FROM_LIB": "5", "ARM": "2", "LEVEL": "3", "BY_FLAGS": "7"}
    assert defines(tmp_path, "src/part.cpp") == plain | valued
    assert defines(tmp_path, "src/other.cpp") == {"EVERYWHERE": "1", "OTHER": "1", "BY_FLAGS": "7"}


@pytest.mark.skipif(not shutil.which("cmake"), reason="`cmake` is not installed")
def test_the_real_cmake_agrees(tmp_path):
    source, binary = tmp_path / "source", tmp_path / "binary"
    write(source, PROJECT)
    command = ["cmake", "-S", source, "-B", binary, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    subprocess.run(command, check=True, capture_output=True)
    commands = json.loads((binary / "compile_commands.json").read_text())
    expected = {entry["file"]: defines_in(shlex.split(entry["command"])) for entry in commands}
    assert len(expected) == 4
    assert {file: defines(source, file) for file in expected} == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("if($ENV{X})\nadd_definitions(-DA)\nelse()\nadd_definitions(-DB)\nendif()\nadd_definitions(-DC)", {"C": "1"}),
        ("if(UNIX)\nset(V 1)\nset(W 1)\nelse()\nset(V 1)\nendif()\nadd_definitions(-DV=${V} -DW=${W})", {"V": "1"}),
        ("set(L -DA)\nif(UNIX)\nlist(APPEND L -DB)\nendif()\nadd_definitions(${L})", {"A": "1"}),
        ("add_definitions(-DA=1)\nif(EXISTS /opt/x)\nadd_definitions(-DA=2)\nendif()", {}),
        ("if(UNIX OR ON)\nadd_definitions(-DA)\nendif()", {"A": "1"}),
        ("if(UNIX)\nreturn()\nendif()\nadd_definitions(-DA)", {}),
        ("if(UNIX)\nset(V 1)\nelse()\nmessage(FATAL_ERROR no)\nendif()\nadd_definitions(-DV=${V})", {"V": "1"}),
        ("set(V 1)\nexecute_process(COMMAND id OUTPUT_VARIABLE V)\nadd_definitions(-DV=${V})", {}),
        ("macro(f)\nf()\nf()\nendmacro()\nadd_definitions(-DA)\nf()\ninclude(CMakeLists.txt)", {"A": "1"}),
        ("add_definitions(-DA)\nif(((\nadd_definitions(-DB)", {"A": "1"}),
        (b"\xef\xbb\xbf# \xd6\xd0\xce\xc4\r\nadd_definitions(-DA)\r\n", {"A": "1"}),
    ],
)
def test_what_is_undecided_is_unknown(tmp_path, script, expected):
    write(tmp_path, {LISTS: script})
    assert defines(tmp_path) == expected


def test_auto_sync_is_off_only_for_its_own_target(tmp_path):
    script = """ascendc_library(plain STATIC plain.asc)
        ascendc_library(tuned STATIC tuned.asc ${MORE})
        ascendc_compile_options(tuned PRIVATE --cce-auto-sync=off)"""
    files = dict.fromkeys(("plain.asc", "unlisted.asc", "steps.h"), RACE)
    write(tmp_path, {LISTS: script, "tuned.asc": f'{RACE}\n#include "steps.h"', **files})

    def reported():
        found = findings("--select", "missing-pipe-sync", ".", cwd=tmp_path)
        return {entry["filename"].rpartition("/")[2] for entry in found}

    assert reported() == {"tuned.asc", "steps.h"}
    write(tmp_path, {LISTS: "file(GLOB MORE un*.asc)\n" + script})
    assert reported() == {"tuned.asc", "steps.h", "unlisted.asc"}
    (tmp_path / "plain.asc").rename(tmp_path / "unplain.asc")
    assert reported() == {"tuned.asc", "steps.h", "unlisted.asc", "unplain.asc"}


def test_auto_sync_follows_the_branch_of_the_chip(tmp_path):
    script = """set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "")
        if(CMAKE_ASC_ARCHITECTURES STREQUAL dav-3510)
            add_compile_options(--cce-auto-sync=off)
        endif()"""
    write(tmp_path, {LISTS: script})
    chips = (None, ASCEND910B, ASCEND950)
    answers = [is_auto_sync_off(tmp_path / "k.asc", Project(tmp_path), Options(), chip) for chip in chips]
    assert answers == [False, False, True]


def presets(value):
    base = {"name": "base", "hidden": True, "cacheVariables": {"ASCEND_COMPUTE_UNIT": {"value": value}}}
    return json.dumps({"configurePresets": [base, {"name": "default", "inherits": "base"}]})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({LISTS: 'set(CMAKE_ASC_ARCHITECTURES "dav-2201" CACHE STRING "dav-2201, dav-3510")'}, ["dav-2201"]),
        ({LISTS: "target_compile_options(k PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2002 -g>)"}, ["dav-2002"]),
        ({LISTS: "if(NOT SOC_VERSION)\nset(SOC_VERSION Ascend310P3)\nendif()"}, ["Ascend310P3"]),
        ({LISTS: "set(SOC_VERSION $ENV{SOC})"}, []),
        ({LISTS: "project(p)", "CMakePresets.json": presets("ascend310b;kirin9030")}, ["ascend310b", "kirin9030"]),
        ({LISTS: "project(p)", "CMakePresets.json": '{"configurePresets": 3'}, []),
        (
            {
                LISTS: "add_executable(a a.asc)\ntarget_compile_options(a PRIVATE --npu-arch=dav-3510)\n"
                "add_executable(k k.asc)\ntarget_compile_options(k PRIVATE --npu-arch=dav-2201)"
            },
            ["dav-2201"],
        ),
    ],
)
def test_the_declared_chip(tmp_path, files, expected):
    write(tmp_path, files)
    assert declared_chips(tmp_path / "k.asc", Project(tmp_path)) == expected


def test_the_spellings_of_chips():
    spellings = {
        ASCEND950: ["ascend910_95", "Ascend950PR_9599", "dav-3510", "dav-c310"],
        ASCEND910B: ["Ascend910B1", "ascend910b", "Ascend910B4-1", "dav-2201", "dav-c220-vec"],
        ASCEND910_93: ["Ascend910_9391"],
        ASCEND310B: ["Ascend310B4", "dav-3002"],
        ASCEND310P: ["Ascend310P3", "dav-m200"],
        None: ["ascend910", "Ascend910A", "ascend310", "kirin9030", "dav-3003", ""],
    }
    assert all(chip_named(name) is chip for chip, names in spellings.items() for name in names)


def test_an_operators_defines_go_by_chip_and_by_operator(tmp_path):
    script = """add_ops_compile_options(ALL OPTIONS -DALL=1)
        add_ops_compile_options(ScaleUp COMPUTE_UNIT Ascend910B OPTIONS -DUP)
        add_ops_compile_options(ScaleDown OPTIONS -DDOWN)
        if("${CMAKE_BUILD_TYPE}x" STREQUAL "Debugx")
            add_ops_compile_options(ALL OPTIONS -DDEBUG)
        endif()"""
    kernels = dict.fromkeys(("op_kernel/scale_up.cpp", "op_kernel/scale_down.cpp"), "")
    write(tmp_path, {LISTS: "project(opp)\nadd_subdirectory(op_kernel)", f"op_kernel/{LISTS}": script, **kernels})
    project, kernel = Project(tmp_path), tmp_path / "op_kernel/scale_up.cpp"
    assert operator_defines(tmp_path, project, ASCEND910B, kernel) == {"ALL": "1", "UP": "1"}
    assert operator_defines(tmp_path, project, ASCEND950, kernel) == {"ALL": "1"}


def test_generated_copies_are_skipped(tmp_path):
    write(tmp_path, {"op_kernel/k.cpp": RACE, "build_out/op_kernel/k.cpp": RACE, "kernlint.toml": "auto-sync = false"})
    found = findings("--select", "missing-pipe-sync", ".", cwd=tmp_path)
    assert [entry["filename"].endswith("build_out/op_kernel/k.cpp") for entry in found] == [False]
    assert Project(tmp_path).files_named("k.cpp") == [tmp_path / "op_kernel/k.cpp"]
