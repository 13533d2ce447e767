"""What the verifiers that fixers attach make of probes, of repairs that break a launch, and of a failing machine."""

import tomllib

import pytest
from support.command import FIXTURES
from support.operators import copied
from support.streams import edited

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.simulator.building.compiler import CompileError, Compiler
from kernlint.verifier.ascend import Measure, repair_verifier, speed_verifier
from kernlint.verifier.change import Change

DOUBLED = (", 1, TILE *", ", 2, TILE *")
WIDENED = ("(slab + shift) * rows", "uint64_t(slab + shift) * rows")


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    return tmp_path_factory.mktemp("probes")


def judge(top, name, verifier, *edits, launch=0):
    """`verifier` is given the lines that the first edit changes."""
    folder = copied(FIXTURES / "projects" / name, top / name)
    project, path = Project(folder), folder / f"{name}.cpp"
    table = tomllib.loads((folder / "kernlint.toml").read_text())["launch"][launch]
    text = path.read_text()
    region = [project.source(path).line_span(n) for n, line in enumerate(text.splitlines(), 1) if edits[0][0] in line]
    contents = {path: edited(text, *edits).encode()}
    return verifier(region)(Change(project, contents, Options(launches=(table,), config_dir=folder)))


def for_speed(*probes):
    return lambda region: speed_verifier(region, measure=Measure.KERNEL, probes=probes)


def for_repair(*probes):
    return lambda region: repair_verifier(region, changes_values=True, probes=probes)


def test_a_probe_is_run_at_its_values(top):
    wrong_once = ("T(factor)", "T(plan.perCore == 7777 && bias == -4 ? 2.0f : factor)")
    idle = judge(top, "soften", for_speed({"absent": 1}, {"bias": 1 << 40}), DOUBLED, wrong_once)
    assert idle.verdict == "verified"
    # The structure comes through GM, so the model knows it by the name of the kernel's copy.
    found = judge(top, "soften", for_speed({"plan.perCore": 7777, "bias": -4, "absent": 1}), DOUBLED, wrong_once)
    assert found.verdict == "refuted"
    assert "tiling.perCore = 7777, bias = -4, in larger buffers" in found.reason


def test_a_probe_finds_the_launch_that_a_repair_mends(top):
    assert judge(top, "slide", for_repair(), WIDENED, launch=1).verdict == "unverified"
    evidence = judge(top, "slide", for_repair({"rows": 1 << 16, "cols": 1 << 16}), WIDENED, launch=1)
    assert evidence.verdict == "verified"
    assert "rows = 65536, cols = 65536" in evidence.reason


def test_a_repair_that_breaks_a_launch_near_the_faulty_one_is_refuted(top):
    assert judge(top, "slide", for_repair(), WIDENED).verdict == "verified"
    evidence = judge(top, "slide", for_repair(), ("(slab + shift) * rows", "(uint64_t(slab) + shift) * rows"))
    assert evidence.verdict == "refuted"
    assert "from = 2 there is a new fault" in evidence.reason


def test_a_wrap_with_no_fault_neither_refutes_nor_verifies(top):
    evidence = judge(top, "slide", for_repair(), WIDENED, launch=2)
    assert evidence.verdict == "unverified"
    assert evidence.reason.startswith("the outputs change, and nothing checks which are right: on silent")


@pytest.mark.parametrize(
    "output", ["g++: fatal error: Killed signal terminated program cc1plus", "fatal error: No space left on device"]
)
def test_a_build_that_the_machine_fails_refutes_nothing(output, top, monkeypatch):
    build = Compiler.run

    def fail_on_the_edit(compiler, arguments, scratch, cancel):
        if any(b"UNLUCKY" in file.read_bytes() for file in scratch.glob("file*.h")):
            raise CompileError(output)
        build(compiler, arguments, scratch, cancel)

    monkeypatch.setattr(Compiler, "run", fail_on_the_edit)
    evidence = judge(top, "soften", for_speed(), DOUBLED, ("TPipe pipe;", "TPipe pipe;  // UNLUCKY"))
    assert (evidence.verdict, evidence.cacheable) == ("unverified", False)
    assert output.partition("error: ")[2] in evidence.reason
