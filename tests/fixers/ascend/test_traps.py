"""Programs that tempt a wrong rewrite. Nothing is verified, so the preconditions alone must keep them right."""

import shutil

import pytest
from support.command import FIXTURES, kernlint

TRAPS = {
    "batch_in_place": ("per-row-store", "never accesses what line 26 stored"),
    "buffers_load_every_nth": ("single-buffered-queue", "needs nothing that line 23 left in `in`"),
    "buffers_rows_overlap": ("single-buffered-queue", "fixed "),
    "buffers_two_views": ("single-buffered-queue", "never loads what line 23 stored in an earlier pass; it may fail"),
    "fold_negative_count": ("linear-sum-fold", "fixed "),
    "guard_remainder_core": ("core-guard-off-by-one", "assuming that"),
    "merge_drops_conversion": ("fragmented-vf-call", "proved: line 14 never accesses"),
    "merge_zero_pitch": ("fragmented-vf-call", "fixed "),
    "merging_keeps_lanes": ("zeroed-accumulator", "the lanes of `sum` that no pass fills"),
}


@pytest.fixture
def traps(tmp_path):
    folder = shutil.copytree(FIXTURES / "cases/traps", tmp_path / "traps")
    (folder / "kernlint.toml").touch()
    return folder


def fix_blindly(rule, path, folder):
    done = kernlint("--fix", "--unsafe-fixes", "--no-verify", "--select", rule, path, cwd=folder)
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", TRAPS)
def test_the_other_launch_stays_right(name, traps):
    (rule, expected), path = TRAPS[name], traps / f"{name}.asc"
    original = path.read_text()

    assert expected in fix_blindly(rule, path, traps)

    if path.read_text() != original:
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
