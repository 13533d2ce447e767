import os
import shutil
import time

import pytest
from support.command import FIXTURES, kernlint
from support.simulating import simulate

from kernlint.simulator.building import store
from kernlint.simulator.building.compiler import find_compiler
from kernlint.simulator.building.translate import translate
from kernlint.simulator.results import Status

HEADER = '#include "kernel_operator.h"\nusing namespace AscendC;\n'


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        (
            "void f(LocalTensor<float> x) { AscendC::Frobnicate(x); Quux(x); x.Twiddle(); }",
            Status.UNKNOWN_API,
            "k.asc:3: unknown to the simulator: `AscendC::Frobnicate`, `Quux`, `AscendC::LocalTensor::Twiddle`",
        ),
        ("void f(LocalTensor<float> x) { DataCopy(x, 1); }", Status.UNKNOWN_API, "this form of `DataCopy`"),
        ("void f(aclmdlRI model) {}", Status.UNKNOWN_API, "unknown to the simulator: `aclmdlRI`"),
        (
            '#include "tensor_api/tensor.h"\nTe::MmadParams p;',
            Status.NOT_SIMULATED,
            "tensor library were not found: add",
        ),
        ("void f() { Simt::Nod(); }", Status.UNKNOWN_API, "k.asc:3: unknown to the simulator: `AscendC::Simt::Nod`"),
        ("int f() { return lenght; }", Status.BUILD_ERROR, "k.asc:3: does not build: "),
        ('#include "ours/util.h"\nint n = kSize;', Status.BUILD_ERROR, "(not found: ours/util.h;"),
        ("DTYPE_X x;", Status.BUILD_ERROR, "`DTYPE_X` comes from the vendor's build; give it a value in `defines`"),
        ("int g(); int n = g();", Status.BUILD_ERROR, "does not link: `g()`"),
    ],
)
def test_failed_builds_say_why(tmp_path, code, status, reason):
    path = tmp_path / "k.asc"
    path.write_text(f"{HEADER}{code}\nint main() {{}}\n")
    run = simulate(path)
    assert run.status is status
    assert reason in run.reason


def test_launch_spellings_headers_and_host_twins(tmp_path):
    folder = tmp_path / 'a "quoted" 目录'
    for name, text in {
        "far/away/kernels.h": """#pragma once
            namespace ops {
            __aicore__ inline int Twice(int n) { return 2 * n; }
            template <typename T, int N> __global__ __aicore__ void Fill(T* out) { out[GetBlockIdx()] += Twice(N); }
            inline int Twice(int n) { return -1; }
            inline void Start(int* out) { Fill<int, (3 > 2)><<<2, 0, 0>>>(out); }
            }""",
        "src/main.asc": f"""\ufeff{HEADER}#include "kernels.h"
            #include "../far/away/kernels.h"
            #include "basic_api/something_in_the_toolkit.h"
            #define START(n) ops::Fill<int, n> \\
                <<<1, nullptr, nullptr>>>(out)
            int main() {{
                int out[2] = {{}};
                ops::Start(out);
                START(10);
                ::ops::Fill<int, 100>  // a comment <<< here
                    <<<(4 >> 1), nullptr, nullptr>>>
                    (out);
                std::printf("<<<%d %d %d %d>>>(", out[0], out[1], ops::Twice(1), __LINE__);
            }}""",
    }.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(text.replace("\n", "\r\n").encode())

    run = simulate(folder / "src/main.asc", root=folder)

    assert run.clean, run.reason
    assert run.stdout == "<<<222 202 -1 15>>>("
    assert [kernel.name for kernel in run.kernels] == ["Fill", "ops::Fill", "::ops::Fill"]


@pytest.mark.parametrize("code", [b"operator<<<T>(s, v<w<x>>>(1));", b"// f<<<1>>>(x)", b"<<<<<<< HEAD", b"<<<1>>>()"])
def test_look_alikes_are_not_launches(code):
    assert translate(code) == (b"", code)


def test_without_a_compiler_it_says_what_to_install(tmp_path):
    done = kernlint("sim", FIXTURES / "cases/fixes/scale.asc", env={"PATH": str(tmp_path), "CXX": ""})
    assert done.returncode == 2
    assert "no C++ compiler was found; install" in done.stderr


def test_second_run_does_not_compile(tmp_path):
    path = tmp_path / "k.asc"
    path.write_text("int main() {}")
    steps = [[], []]
    for seen in steps:
        assert simulate(path, on_progress=seen.append).clean
    assert "building" in steps[0]
    assert "building" not in steps[1]


def test_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNLINT_BUILD_CACHE", str(tmp_path))
    monkeypatch.setattr(store, "MAX_BYTES", 2500)
    (tmp_path / "seed").write_bytes(bytes(1000))

    def add(name):
        return store.cached(name, lambda scratch: shutil.copy(tmp_path / "seed", scratch), None)

    old, used = add("old"), add("used")
    for path in old.parent.iterdir():
        os.utime(path, (time.time() - 86400,) * 2)
    add("used")
    new = add("new")
    assert [path.exists() for path in (old, used, new)] == [False, True, True]


def test_cxx_may_carry_a_launcher_and_flags(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "ccache c++ -DANSWER=42 -I /nowhere")
    (tmp_path / "a.cpp").write_text("static_assert(ANSWER == 42);")
    find_compiler().run(["-c", "a.cpp"], tmp_path, None)
    assert (tmp_path / "a.o").exists()
