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
    "constexpr_large_modulus": "could overflow 32 bits",
    "constexpr_short_circuit": "which code is compiled",
    "constexpr_wide_shift": "fewer than 32 bits",
    "mask_attribute_replaced": UNTIED,
    "mask_byte_pointer": "`words` ends at `n`",
    "mask_closure_default": UNTIED,
    "mask_closure_rebound": UNTIED,
    "mask_keywords_updated": UNTIED,
    "mask_last_row_has_no_trip": "`x` ends at `n`",
    "mask_launch_from_table": UNTIED,
    "mask_may_be_none": "`rows` may be None",
    "mask_returned_tile": "refused: nothing proves that `table` ends",
    "mask_shape_appended": UNTIED,
    "mask_shared_helper": "a helper that another file uses",
    "mask_slice_through_partial": UNTIED,
    "mask_two_pops": UNTIED,
    "mask_view_of_a_buffer_slice": UNTIED,
    "mask_view_of_padded_rows": UNTIED,
    "mask_walrus": UNTIED,
    "offset_against_unsigned_limit": "would be signed in 64",
    "offset_hashed_after_a_sum": "may be meant to wrap",
    "offset_unsigned_range_check": "an unsigned offset",
    "offset_wraps_cancel": "`first * stride` may wrap too",
    "padding_counted_by_a_second_sum": COUNTED,
    "padding_counted_by_argument": COUNTED,
    "padding_counted_by_literal": COUNTED,
    "padding_counted_by_remainder": COUNTED,
    "padding_counted_by_second_atomic": COUNTED,
    "padding_counted_from_memory": COUNTED,
    "padding_counted_in_the_start": COUNTED,
    "padding_counted_in_two_steps": COUNTED,
    "padding_counted_through_data": COUNTED,
    "padding_counted_under_a_view": COUNTED,
    "padding_max_then_sum": "no finding",
    "padding_mean_by_reciprocal": COUNTED,
    "padding_running_level": "no finding",
    "padding_sum_then_min": "no finding",
    "specialize_guards_none": "which code is compiled",
    "step_only_part_is_returned": "divides the item",
    "step_output_filled_first": "`out` starts empty",
    "tuner_input_as_placeholder": NO_TENSOR,
    "tuner_launch_in_a_loop": NO_TENSOR,
    "tuner_number_as_placeholder": NO_TENSOR,
    "tuner_unrolled_no_times": NO_TENSOR,
    "view_changed_before_launch": "uses the tensor that is reshaped",
    "view_stride_used_elsewhere": "uses the tensor that is reshaped",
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
