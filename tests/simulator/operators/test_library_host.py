"""Host code in the style of the operator libraries, and its tiling unit tests."""

import struct

import pytest
from support.command import FIXTURES

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.cases import Case, Tensor
from kernlint.launches.dtypes import dtype_named
from kernlint.simulator.operators import host_tests
from kernlint.simulator.operators.host import build_host
from kernlint.simulator.results import SimulationError, Status

LIBRARY = FIXTURES / "hosts" / "library"
OPERATOR = LIBRARY / "rows" / "row_scale"
BROKEN = b"\nint broken = ge::Frobnicate();\n"


def build(chip="ascend910b", broken=None):
    overlay = {path: path.read_bytes() + BROKEN for path in LIBRARY.rglob(broken)} if broken else {}
    return build_host(OPERATOR, Project(LIBRARY, overlay), Options(), chip)


def case(*shape, dtype="float16"):
    tensor = (Tensor(dtype_named(dtype), shape),)
    return Case({"x": tensor, "picks": ()}, {"y": tensor})


@pytest.mark.parametrize(
    ("chip", "uses_registers", "rows_per_core"), [("ascend910b", 0, 3), ("ascend310p", 0, 13), ("ascend950", 1, 2)]
)
def test_each_chip_gets_its_own_template_and_compile_information(chip, uses_registers, rows_per_core):
    (answer,) = build(chip).answer([case(100, 128)])
    assert struct.unpack("<2q", answer.tiling.data) == (100, rows_per_core)
    # 128 is the fifth declared width, and float16 is type 1.
    assert answer.tiling.key == uses_registers | 4 << 1 | 1 << 5
    assert answer.inferred == {"y": ((100, 128),)}


def test_what_it_calls_is_found_in_the_rest_of_the_library():
    host = build()
    assert {"registry.cpp", "split_rows.cpp", "templates.h"} <= {source.path.name for source in host.sources}
    assert host.definition.inputs[1].host_reads_values
    assert host.notes == []


def test_the_first_error_is_the_reason_and_other_logs_read_nothing():
    rank, width = build().answer([case(4, 5, 6), case(4, 65)], infer=False)
    assert (rank.reason, rank.comparisons[0]) == ("rejects it: x must have 2 dimensions, not 3", (2, 3))
    assert width.reason == "rejects it: the template argument width is 65, which is not declared"
    assert width.shapes_read == {"x"}


def test_broken_shape_inference_is_left_out_with_a_note():
    host = build(broken="*_infershape.cpp")
    (answer,) = host.answer([case(4, 64)])
    assert (answer.tiling.cores, answer.inferred) == (4, {})
    assert host.notes[0].startswith("row_scale_infershape.cpp was left out: ")


def test_a_broken_template_stops_only_its_own_chip():
    assert build("ascend910b", "*_arch35.cpp").notes == []
    with pytest.raises(SimulationError, match="unknown to the simulator: `ge::Frobnicate`") as raised:
        build("ascend950", "*_arch35.cpp")
    assert raised.value.status is Status.UNKNOWN_API


def test_calling_into_a_broken_file_says_so():
    (answer,) = build(broken="split_rows.cpp").answer([case(4, 64)])
    assert answer.tiling is None
    assert answer.reason.startswith("calls `RowTiling::GetShapeAttrsInfo`, whose file was left out: split_rows.cpp:")


def test_unit_tests_give_the_cases_that_tiling_accepted():
    executed, stale, faked = host_tests.tested_cases(build())
    assert [each.name for each in (executed, stale, faked)] == ["executed", "stale", "faked"]
    assert (executed.inputs["x"][0].shape, executed.inputs["picks"][0].values) == ((10, 64), (7, 9))
    assert executed.attributes == {"factor": 0.5}
    assert (faked.inputs, faked.outputs) == (case(20, 2).inputs, case(20, 2).outputs)


def test_unit_tests_are_checked():
    tests = {test.name.removeprefix("RowScale."): test for test in host_tests.run_tiling_tests(build())}
    assert [name for name, test in tests.items() if test.failed] == ["stale", "crashes"]
    assert "12 3 is not 12 4" in tests["stale"].said


def test_a_unit_test_that_does_not_build_gives_no_cases():
    assert host_tests.tested_cases(build(broken="test_*.cpp")) == []
