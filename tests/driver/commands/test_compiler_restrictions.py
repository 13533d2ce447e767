"""What the vendor's compiler would reject, as `sim`, `verify` and `--fix` treat it."""

import json

import pytest
from support.command import kernlint
from support.streams import ONE_SHAPE, SCALE, edited, program

SHORT = edited(SCALE, ONE_SHAPE)
NARROWED = ("static_cast<uint32_t>(count * sizeof(float))", "count % 4096 * sizeof(float)")
UNQUALIFIED = ("(__gm__ float*)x", "(float*)x")
REJECTED = edited(SHORT, NARROWED, UNQUALIFIED)


def test_sim_reports_each_line_that_is_not_suppressed(tmp_path):
    silenced = ("(float*)x, length);", "(float*)x, length);  // kernlint: ignore[lost-address-space]")
    wrapped = ("Muls(y,", "UnaryRepeatParams strides; strides.dstRepStride = 264; Muls(y,")
    done = kernlint("sim", "--output-format", "json", program(tmp_path, edited(REJECTED, silenced, wrapped)))
    faults = [(fault["kind"], fault["location"]["row"]) for fault in json.loads(done.stdout)["faults"]]
    assert sorted(faults) == [("compile-error", 37), ("compile-error", 54), ("invalid-argument", 46)]
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("edit", "what"),
    [
        (NARROWED, "a narrowing conversion in braces"),
        (UNQUALIFIED, "a pointer that loses `__gm__`"),
        (("__aicore__ inline void Compute", "inline void Compute"), "a call from device code to a host function"),
        (("VECIN, 1>", "VECIN, 0>"), "a queue call of the wrong form"),
        (("__aicore__ inline void Compute", "__aicore__ virtual void Compute"), "virtual functions"),
    ],
)
def test_verify_refutes_an_edit_that_brings_one_in(edit, what, tmp_path):
    old, new = program(tmp_path, SHORT, "old.asc"), program(tmp_path, edited(SHORT, edit), "new.asc")
    result = json.loads(kernlint("verify", "--output-format", "json", old, new).stdout)
    assert result["verdict"] == "refuted"
    assert f"the vendor's compiler rejects {what}" in result["reason"]


def test_verify_looks_at_the_callers_of_a_function_that_loses_its_qualifier(tmp_path):
    text = edited(
        SHORT, ('#include "host.h"', '#include "host.h"\n#include "gain.h"'), ("4.0f, count", "Gain(), count")
    )
    for side, qualifier in (("old", "__aicore__ "), ("new", "")):
        program(tmp_path / side, text)
        (tmp_path / side / "gain.h").write_text(f"{qualifier}inline float Gain() {{ return 4.0f; }}\n")
    done = kernlint("verify", "old", "new", cwd=tmp_path)
    assert "refuted: the vendor's compiler rejects a call from device code to a host function" in done.stdout


def test_a_fix_is_verified_by_outputs_that_stay_the_same(tmp_path):
    path = program(tmp_path, edited(SHORT, UNQUALIFIED))
    done = kernlint("--fix", "--select", "lost-address-space", path)
    assert path.read_text() == SHORT, done.stdout
