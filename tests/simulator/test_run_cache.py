"""Which runs are read from the cache, seen by counting the programs that are started."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support.command import FIXTURES
from support.counting import counting

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B
from kernlint.launches.model import Launch, Origin
from kernlint.launches.scripts import Script
from kernlint.launches.values import VariedInputs
from kernlint.simulator import run_cache
from kernlint.simulator.confine import MIB, Limits
from kernlint.simulator.results import Status
from kernlint.simulator.run import run_launch
from kernlint.simulator.run_cache import RunCache
from kernlint.simulator.settings import RunSettings

ECHO = """#include <cstdio>
#include <csignal>
#include <unistd.h>
#include "value.h"
int main(int argc, char** argv)
{
    const char mode = argc > 1 ? argv[1][0] : 0;
    if (mode == 'w') pause();
    if (mode == 'k') std::raise(SIGKILL);
    std::FILE* data = std::fopen("data/in.txt", "r");
    std::printf("%d %d %c", VALUE, argc, data ? std::fgetc(data) : '-');
    return mode == 'l' ? 127 : 0;
}
"""
SCALE = Launch("scale", Origin.MAIN, FIXTURES / "cases/fixes/scale.asc")


@pytest.fixture
def counts():
    with counting() as seen:
        yield seen


@pytest.fixture
def run(tmp_path):
    """Each call has a new project and a new cache object, as a new process would."""

    def run(launch, overlay=None, options=None, **settings):
        settings = RunSettings(cache=RunCache(tmp_path / "runs"), **settings)
        return run_launch(launch, Project(launch.source.parent, overlay), options or Options(), settings)

    return run


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    (folder / "echo.cpp").write_text(ECHO)
    (folder / "value.h").write_text("#ifndef VALUE\n#define VALUE 1\n#endif\n")
    return Launch("echo", Origin.MAIN, folder / "echo.cpp")


def test_a_cached_run_equals_a_fresh_one(run, counts):
    fresh, cached = (run(SCALE, capture_bytes=MIB) for _ in range(2))
    assert len(counts.runs) == 1
    assert fresh.clean
    assert fresh.timings
    assert any(buffer.after for buffer in fresh.kernels[0].buffers)
    assert cached == fresh
    assert cached.target is fresh.target


def test_labels_time_limits_and_unrelated_edits_do_not_matter(run, counts, echo):
    run(echo)
    run(replace(echo, name="other", origin=Origin.CONFIGURATION), limits=Limits(seconds=77))
    run(echo, {echo.source.with_name("unrelated.h"): b"int n;"})
    assert len(counts.runs) == 1


def test_every_input_matters(run, counts, echo, tmp_path):
    assert run(echo).stdout == "1 1 -"
    assert run(echo, {echo.source.with_name("value.h"): b"#define VALUE 2"}).stdout == "2 1 -"
    assert run(echo, options=Options(defines={"VALUE": "3"})).stdout == "3 1 -"
    assert run(replace(echo, args=("x",))).stdout == "1 2 -"
    (tmp_path / "data").mkdir()
    for text in "aba":
        (tmp_path / "data/in.txt").write_text(text)
        assert run(replace(echo, data_files={"data": tmp_path / "data"})).stdout == f"1 1 {text}"
    assert len(counts.runs) == 6
    for settings in ({"inputs": VariedInputs(2)}, {"ub_bytes": 4096}, {"timed": False}, {"target": ASCEND910B}):
        run(echo, **settings)
    assert len(counts.runs) == 10


def test_threads_that_want_one_run_share_it(run, counts, echo):
    with ThreadPoolExecutor(4) as pool:
        assert all(each.clean for each in pool.map(run, [echo] * 4))
    assert len(counts.runs) == 1


def test_code_that_does_not_build_is_compiled_once_for_all_its_launches(run, counts, echo):
    broken = {echo.source.with_name("value.h"): b"#define VALUE AscendC::Frobnicate()"}
    runs = [run(replace(echo, args=args), broken) for args in ((), ("x",), ())]
    assert {each.status for each in runs} == {Status.UNKNOWN_API}
    assert runs[0] == runs[1] == runs[2]
    assert len(counts.builds) == 1


@pytest.mark.parametrize(
    ("argument", "status"), [("wait", Status.TIMEOUT), ("kill", Status.CRASH), ("loader", Status.OK)]
)
def test_failures_of_the_machine_are_not_cached(run, counts, echo, argument, status):
    limits = Limits(seconds=0.2 if status is Status.TIMEOUT else 60)
    for _ in range(2):
        assert run(replace(echo, args=(argument,)), limits=limits, needs_details=lambda _: False).status is status
    assert len(counts.runs) == 2


def test_a_compiler_that_runs_out_of_disk_is_asked_again(run, counts, echo, monkeypatch):
    from kernlint.simulator.building import compiler, program

    def full_disk(self, arguments, scratch, cancel):
        raise compiler.CompileError("/k/echo.cpp:12:1: fatal error: error writing to -: No space left on device")

    run(echo)
    edited = {echo.source.with_name("value.h"): b"#define VALUE 5"}
    with monkeypatch.context() as patch:
        patch.setattr(program.Compiler, "run", full_disk)
        assert run(echo, edited).status is Status.BUILD_ERROR
    assert run(echo, edited).stdout == "5 1 -"


def test_a_script_that_lacks_a_module_is_run_again(run, counts, echo, tmp_path):
    (tmp_path / "make.py").write_text("import a_module_that_is_not_installed")
    launch = replace(echo, data_files={"make.py": tmp_path / "make.py"}, before=(Script("make.py"),))
    assert all(run(launch).depends_on_machine for _ in range(2))
    assert len(counts.runs) == 2


def test_the_coverage_record_outlives_a_run_too_large_to_keep(run, counts, monkeypatch):
    monkeypatch.setattr(run_cache, "MAX_BYTES", MIB // 8)
    whole = run(SCALE, capture_bytes=MIB)
    record = run(SCALE, capture_bytes=MIB, needs_details=lambda _: False)
    assert len(counts.runs) == 1
    assert record.kernels[0].line_counts == whole.kernels[0].line_counts != {}
    assert record.kernels[0].buffers == ()
    assert run(SCALE, capture_bytes=MIB, needs_details=lambda _: True).kernels == whole.kernels
    assert len(counts.runs) == 2


@pytest.mark.parametrize("damaged", ["run-*", "bytes-*"])
def test_a_damaged_entry_is_made_again(run, counts, tmp_path, damaged):
    whole = run(SCALE, capture_bytes=MIB)
    path = next((tmp_path / "runs").glob(damaged))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert [run(SCALE, capture_bytes=MIB).kernels for _ in range(2)] == [whole.kernels] * 2
    assert len(counts.runs) == 2


def test_a_cache_that_cannot_be_written_is_no_error(run, echo, tmp_path):
    (tmp_path / "runs").write_text("a file in the folder's place")
    assert run(echo).clean


def test_the_cache_stays_within_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(run_cache, "MAX_BYTES", MIB)
    cache = RunCache(tmp_path)
    for number in range(40):
        cache.fetch(str(number), lambda number=number: bytes([number]) * 100_000, bool, None)
    assert MIB // 2 < sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.25 * MIB
