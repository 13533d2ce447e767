"""Programs that tempt a wrong rewrite. Nothing is verified, so the preconditions alone must keep them right.

A trap's first line names its rule. With the argument `other`, it makes the launch that a careless rewrite breaks.
"""

import re
import shutil

import pytest
from support.command import FIXTURES, kernlint

from kernlint import fix

TRAPS = sorted((FIXTURES / "cases/traps").glob("*.asc"))
WITHOUT_A_FIX = {"atomic_store_in_destructor", "fold_cast_trait_merges", "guard_remainder_core", "float_bound"}
REASONS = {
    "batch_in_place": "never accesses what line 26 stored",
    "buffers_load_every_nth": "needs nothing that line 23 left in `in`",
    "buffers_shifted_region": "left in `in` earlier",
    "buffers_window_after_loop": "left in `in` earlier",
    "buffers_two_views": "never loads what line 23 stored in an earlier pass; it may fail at `period` =",
    "exchange_in_place": "line 37 never overwrites what line 31 is loading",
    "merging_keeps_lanes": "the lanes of `sum` that no pass fills",
}
REWRITTEN = {"buffers_rows_overlap", "fold_negative_count", "merge_drops_conversion", "merge_zero_pitch"}


def copy_of_traps(tmp_path, *left_out):
    folder = shutil.copytree(FIXTURES / "cases/traps", tmp_path / "traps", ignore=lambda *_: left_out)
    (folder / "kernlint.toml").touch()
    return folder


@pytest.fixture
def traps(tmp_path):
    return copy_of_traps(tmp_path)


def fix_blindly(rule, path, folder):
    done = kernlint("--fix", "--unsafe-fixes", "--no-verify", "--select", rule, path, cwd=folder)
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", [each.stem for each in TRAPS])
def test_the_other_launch_stays_right(name, tmp_path):
    traps = copy_of_traps(tmp_path, *(each.name for each in TRAPS if each.stem != name))
    path = traps / f"{name}.asc"
    rule = re.match(r"// ([a-z-]+):", path.read_text())[1]

    result = fix(path, select=[rule], verify=False, unsafe=True)

    refusals = " ".join(each.refusal for each in result.fixes)
    assert bool(result.fixes) != (name in WITHOUT_A_FIX)
    assert "crashed" not in refusals
    assert REASONS.get(name, "") in refusals
    assert result.contents or name not in REWRITTEN
    if result.contents:
        for changed, data in result.contents.items():
            changed.write_bytes(data)
        done = kernlint("sim", path, "--", "other", cwd=traps)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "RIGHT" in done.stdout + done.stderr


def test_a_type_that_another_folder_gives_a_template_counts(traps):
    assert "a sum in `half` can overflow" in fix_blindly("serial-accumulator", "half_sum/lib", traps)
    caller = traps / "half_sum/app/main.asc"
    caller.write_text(caller.read_text().replace("half", "float"))
    assert "proved: `sum` is only ever float" in fix_blindly("serial-accumulator", "half_sum/lib", traps)


def test_a_sum_of_a_type_that_nothing_shows_is_left_alone(traps):
    shutil.rmtree(traps / "half_sum/app")
    assert "nothing shows the type of `sum`" in fix_blindly("serial-accumulator", "half_sum/lib", traps)


def test_fields_that_the_kernel_relates_need_no_barrier(traps):
    path = traps / "buffers_rows_overlap.asc"
    path.write_text(path.read_text().replace("yGm[r * plan.cols]", "yGm[r * ((plan.colsAligned + 7) / 8 * 8)]"))
    assert "proved: the store on line 30 misses" in fix_blindly("single-buffered-queue", path, traps)
    assert "PipeBarrier" not in path.read_text()


@pytest.mark.parametrize("name", ["cast_static_method.h", "cast_nested_stage.h"])
def test_a_cast_anywhere_in_a_class_template_keeps_its_mode(name, traps):
    assert "other types may reach this call" in fix_blindly("invalid-cast", name, traps)
