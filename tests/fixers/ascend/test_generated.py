"""Every Ascend fixer is right on generated programs. `benchmarks/generated_fixes.py` makes the long run."""

from dataclasses import replace
from functools import partial
from random import Random

import pytest
from support.generated.comparison import compare
from support.generated.families import FAMILIES
from support.generated.kernel import Kernel, block, taken
from support.generated.trial import generate, trials, try_seed, write
from support.reductions import HEAD, Reduction, rewrites, unit_of

from kernlint.analyzer.ascend.analyses.accumulators import serial_chains
from kernlint.analyzer.ascend.analyses.vector_loops import obstacles
from kernlint.analyzer.ascend.dialect.restrictions import violations
from kernlint.analyzer.project import Project

REWRITES = 2


@pytest.mark.parametrize("rule", FAMILIES)
def test_unverified_rewrites_are_right_on_hidden_launches(rule):
    wanted = 1 if rule in ("dispatch-loop-arguments", "dead-vector-op") else REWRITES
    done = list(trials(partial(try_seed, rule), 0, wanted))
    assert [str(trial) for trial in done if trial.wrong or trial.crashed] == []
    assert sum(trial.applied for trial in done) == wanted, {trial.refusal for trial in done}


def test_what_fix_writes_is_right_on_hidden_launches():
    done = list(trials(partial(try_seed, "zeroed-accumulator", verified=True), 0, 1))
    assert (done[-1].applied, done[-1].wrong) == (True, ""), done


@pytest.mark.parametrize("rule", FAMILIES)
def test_a_seed_gives_one_program(rule):
    assert generate(rule, 5) == generate(rule, 5) != generate(rule, 6)


@pytest.fixture(scope="module")
def copying(tmp_path_factory):
    """Copies `count` of 64 elements. It faults on more, and fails its own check on 16."""
    kernel = Kernel(Random(0), ["float"])
    kernel.host.setting("count", (64,))
    kernel.host.tensors("64")
    kernel.host.check = ["right = count != 16;"]
    kernel.members.append("TBuf<> buffer;")
    kernel.set_up.append("pipe.InitBuffer(buffer, 1024);")
    count = kernel.host.field("count", "uint32_t")
    kernel.body = [
        *(taken("a", "buffer", "Get"), "const uint32_t n = $count;", "DataCopy(a, xGm, n);"),
        *("PipeBarrier<PIPE_ALL>();", "DataCopy(yGm, a, n);", *block(f"if ({count} == 5)", ["PipeBarrier<PIPE_V>();"])),
    ]
    program = replace(kernel.program(), launches=tuple(f",count={count}" for count in (64, 128, 8, 256, 16, 32)))
    return program, write(program, tmp_path_factory.mktemp("copying"))


@pytest.mark.parametrize(
    ("old", "new", "edit_ran", "wrong"),
    [
        ("(yGm, a, n)", "(yGm[n == 8 ? 8 : 0], a, n)", True, "on ,count=8: buffer 1 holds other bytes"),
        ("PipeBarrier<PIPE_ALL>();", "if (n != 32) PipeBarrier<PIPE_ALL>();", True, "on ,count=32: race"),
        (
            "(yGm, a, n)",
            "(yGm, a, n == 32 ? *(volatile uint32_t*)nullptr : n)",
            True,
            "on ,count=32: the kernel crashed",
        ),
        ("(yGm, a, n)", "(yGm, a, m)", False, "it does not build"),
        ("(yGm, a, n)", "(yGm, a, n == 16 || n > 64 ? 8 : n)", True, ""),
        ("PIPE_V", "PIPE_MTE3", False, ""),
    ],
    ids=["other bytes", "new fault", "crash", "build error", "only where the original is wrong", "never runs"],
)
def test_the_comparison_catches_wrong_rewrites(copying, old, new, edit_ran, wrong):
    program, path = copying
    original = Project(path.parent)
    assert old in program.text
    found = compare(program, path, original, original.with_changes({path: program.text.replace(old, new).encode()}))
    assert (found.launches, found.edit_ran, bool(found.wrong)) == (3, edit_ran, bool(wrong))
    assert found.wrong.startswith(wrong)


def test_rewritten_reductions_stay_hardware_loops_and_are_not_reported_again(tmp_path):
    """The simulator also runs loops that the vendor's compiler rejects or runs slowly, so no comparison shows this."""
    random = Random(4)
    rarer = (Reduction(direction="rows", commit="Move"), Reduction(direction="rows", skips_rows=True))
    for kernel in (*(Reduction.draw(random) for _ in range(12)), *rarer):
        texts = rewrites(unit_of(tmp_path, HEAD + kernel.text))
        assert len(texts) >= 2, kernel
        for text in texts.values():
            unit = unit_of(tmp_path, text)
            assert "// one term a pass" in text
            assert not serial_chains(unit), text
            assert not violations(unit), text
            found = [each for traced in unit.kernels for loop in traced.loops for each in obstacles(loop)]
            assert len(found) == kernel.skips_rows, text
