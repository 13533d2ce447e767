"""Every Triton fixer is right on generated kernels. `benchmarks/generated_fixes.py --triton` makes the long run."""

from functools import partial

import pytest
from support.generated.trial import generate, trials, try_seed, write
from support.generated.triton import TRITON_FAMILIES
from support.generated.triton.program import compare
from support.launchers import needs_torch

from kernlint.analyzer.project import Project


@needs_torch
@pytest.mark.parametrize("rule", TRITON_FAMILIES)
def test_unverified_rewrites_are_right_on_hidden_launches(rule):
    done = list(trials(partial(try_seed, rule), 0, 1))
    assert [str(trial) for trial in done if trial.wrong or trial.crashed] == []
    assert done[-1].applied, {trial.refusal for trial in done}


@needs_torch
@pytest.mark.parametrize(
    ("rule", "twist", "old", "new"),
    [
        ("reduction-padding", "empty rows", "other=0", "other=float('-inf') + 0"),
        ("autotune-mutates-input", "whole global", "key=['n']", "key=['n'], reset_to_zero=['total']"),
        ("varying-constexpr", "remainder", "num_tokens: tl.constexpr", "num_tokens"),
    ],
)
def test_the_comparison_catches_a_careless_rewrite(tmp_path, rule, twist, old, new):
    program = next(
        each for seed in range(500) if (each := generate(rule, seed)).twist == twist and ">= 20" not in each.text
    )
    path, original = write(program, tmp_path), Project(tmp_path)
    assert compare(
        program, path, original, original.with_changes({path: program.text.replace(old, new).encode()})
    ).wrong
