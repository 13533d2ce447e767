"""Kernels that tempt a wrong rewrite. Nothing is verified, so the preconditions alone must keep them right.

A trap's first line names its rule, and its second a call that the original gets right.
"""

import re
import shutil

import pytest
from support.command import FIXTURES
from support.generated.triton.program import TritonProgram, compare
from support.launchers import needs_torch
from support.triton_kernels import outcome_for

from kernlint import fix
from kernlint.analyzer.project import Project

FOLDER = FIXTURES / "fixers/triton_traps"
UNTIED, COUNTED = "refused: nothing proves that `out` ends at `n`", "may count the masked-off lanes"
NO_TENSOR = "nothing proves that `total` is a tensor"
LEFT_ALONE = {
    "constexpr_byte_wraps": "would be promoted",
    "constexpr_float_default": "may be a Python float",
    "constexpr_guards_none": "which code is compiled",
    "constexpr_large_addend": "could overflow 32 bits",
    "constexpr_short_circuit": "which code is compiled",
    "mask_attribute_replaced": UNTIED,
    "mask_byte_pointer": "`words` ends at `n`",
    "mask_closure_default": UNTIED,
    "mask_closure_rebound": UNTIED,
    "mask_keywords_updated": UNTIED,
    "mask_launch_from_table": UNTIED,
    "mask_may_be_none": "`rows` may be None",
    "mask_returned_tile": "refused: nothing proves that `table` ends",
    "mask_shape_appended": UNTIED,
    "mask_shared_helper": "a helper that another file uses",
    "mask_two_pops": UNTIED,
    "mask_view_of_padded_rows": UNTIED,
    "mask_walrus": UNTIED,
    "offset_hashed_after_a_sum": "may be meant to wrap",
    "offset_unsigned_range_check": "an unsigned offset",
    "offset_wraps_cancel": "`first * stride` may wrap too",
    "padding_counted_by_remainder": COUNTED,
    "padding_counted_in_two_steps": COUNTED,
    "padding_max_then_sum": "no finding",
    "padding_mean_by_reciprocal": COUNTED,
    "padding_running_level": "no finding",
    "padding_sum_then_min": "no finding",
    "specialize_guards_none": "which code is compiled",
    "tuner_input_as_placeholder": NO_TENSOR,
    "tuner_launch_in_a_loop": NO_TENSOR,
    "tuner_number_as_placeholder": NO_TENSOR,
}
REWRITTEN = sorted({path.stem.removesuffix("_caller") for path in FOLDER.glob("*.py")} - set(LEFT_ALONE))


def copied(name, folder):
    for path in FOLDER.glob(f"{name}*.py"):
        shutil.copy(path, folder)
    (folder / ".git").mkdir()
    path = folder / f"{name}.py"
    return path, *re.match(r"# ([a-z0-9-]+): .*\n# call: (.*)", path.read_text()).groups()


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_a_trap_is_refused(name, tmp_path):
    path, rule, _ = copied(name, tmp_path)
    assert LEFT_ALONE[name] in outcome_for(path, rule)


@needs_torch
@pytest.mark.parametrize("name", REWRITTEN)
def test_a_trap_that_is_rewritten_stays_right(name, tmp_path):
    path, rule, call = copied(name, tmp_path)
    contents, original = fix(path, select=[rule], unsafe=True, verify=False).contents, Project(tmp_path)
    assert contents
    program = TritonProgram(path.read_text(), (call,), is_tuned=rule == "autotune-mutates-input")
    result = compare(program, path, original, original.with_changes(contents))
    assert result.edit_ran and not result.wrong
