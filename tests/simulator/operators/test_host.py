"""Host code in the generated style."""

import struct

import pytest
from support.command import FIXTURES

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import CHIPS
from kernlint.launches.cases import Case, Tensor
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.hosts import Field, Presence
from kernlint.simulator.operators.host import build_host
from kernlint.simulator.results import SimulationError, Status

MOODY = FIXTURES / "hosts" / "moody"
SOURCE = MOODY / "op_host" / "moody.cpp"
FLOAT, INT = dtype_named("float32"), dtype_named("int32")
LAYOUT = struct.Struct("<f4x B3x3iH6x Q 16I")


def build(chip="ascend910b", old=b"", new=b""):
    overlay = {SOURCE: SOURCE.read_bytes().replace(old, new)} if old else {}
    return build_host(MOODY, Project(MOODY, overlay), Options(), chip)


def case(shape=(3, 128), *, layout="ND", bias=False, parts=1, offsets=(), **attributes):
    one = Tensor(FLOAT, (1,))
    inputs = {
        "x": (Tensor(FLOAT, shape, layout),),
        "bias": (one,) * bias,
        "parts": (one,) * parts,
        "offsets": (Tensor(INT, (3,), values=offsets),),
    }
    return Case(inputs, {"y": (Tensor(FLOAT, (9, 11)),)}, {"clears": False, **attributes})


@pytest.fixture(scope="module")
def host():
    return build()


def test_definition_multiplies_lists_out_and_follows_ports(host):
    x, bias, parts, offsets = host.definition.inputs
    assert [dtype.name for dtype in x.dtypes] == ["float32", "float32", "float16", "float16"]
    assert [dtype.name for dtype in offsets.dtypes] == ["int32", "int64", "int32", "int64"]
    assert (bias.dtypes, bias.formats, bias.presence) == (x.dtypes, ("ND",) * 4, Presence.OPTIONAL)
    assert (parts.formats, parts.presence) == (("ND", "ND", "NHWC", "NHWC"), Presence.LIST)
    assert (offsets.host_reads_values, x.host_reads_values) == (True, False)
    assert host.definition.outputs[0].initial_value == 0
    assert [(each.kind, each.default) for each in host.definition.attributes] == [
        ("string", "calm"),
        ("float", 0.1),
        ("int[]", ()),
        ("int[][]", ((1,), (2, 3))),
        ("bool", None),
        ("float[]", (1.0, 2.0)),
    ]


def test_definition_lists_the_operators_own_structures(host):
    definition = host.definition
    assert definition.registered_structs == {"Moody": "MoodyTiling"}
    assert set(definition.structs) == {"Seen", "MoodyTiling"}
    assert definition.structs["Seen"][1] == Field("int32_t", "sums", 3)
    assert definition.structs["MoodyTiling"][3] == Field("SoftMaxTiling", "softmax")


def test_a_chips_configuration_replaces_the_ports(host):
    small = build("ascend310b").definition
    assert [dtype.name for dtype in small.outputs[0].dtypes] == ["int8", "int8"]
    assert (small.kernel_file, small.kernel_entry, host.definition.kernel_file) == ("moody_small", "small", "")
    assert small.chips == ("ascend910b", "ascend310b")


def test_tiling_sees_the_whole_case(host):
    rich = case(
        layout="NHWC", bias=True, parts=4, offsets=(5, 7), gain=1.5, axes=(-1, 8), pads=((), (20,)), clears=True
    )
    full, bare = (answer.tiling for answer in host.answer([rich, case()]))
    assert LAYOUT.unpack(full.data)[:6] == (3.0, 1, 7, 20, 17, 4)
    assert LAYOUT.unpack(bare.data)[1:6] == (0, 0, 5, -1, 1)
    assert (full.key, full.clears_outputs, bare.key, bare.clears_outputs) == (1, True, 2, False)


def test_the_tiling_api_fills_a_nested_structure(host):
    (answer,) = host.answer([case()])
    rows, columns, size, *_, passes = LAYOUT.unpack(answer.tiling.data)[7:20]
    assert (rows, columns, size, passes) == (3, 128, 384, 3)


def test_platform_has_the_configured_cores():
    (answer,) = build_host(MOODY, Project(MOODY), Options(cores=40), "ascend910b").answer([case()])
    assert answer.tiling.cores == 40


@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
def test_platform_is_the_simulated_chip(chip):
    (answer,) = build(chip.name).answer([case()])
    assert (answer.tiling.cores, LAYOUT.unpack(answer.tiling.data)[6]) == (chip.cores, chip.host_ub_bytes)


def test_inference_sets_the_shapes_that_tiling_sees(host):
    inferred, scalar = host.answer([case(), case(())])
    (given,) = host.answer([case()], infer=False)
    assert (inferred.inferred, inferred.tiling.workspace_bytes) == ({"y": ((3, -1),)}, 3 * 11)
    assert (given.inferred, given.tiling.workspace_bytes) == ({}, 9 * 11)
    assert (scalar.tiling, scalar.reason, scalar.failed) == (None, "rejects it", False)


def test_only_what_was_read_is_reported(host):
    accepted, rejected = host.answer([case(bias=True), case((3, 5))])
    assert (accepted.shapes_read, accepted.values_read) == ({"x", "y"}, {"offsets"})
    assert (rejected.shapes_read, rejected.values_read) == ({"x"}, set())


def test_a_rejection_shows_what_the_host_compared(host):
    rank, extent, accepted = host.answer([case((3, 4, 6)), case((3, 100)), case()])
    assert {(2, 3), (5, 3), (7, 3)} <= set(rank.comparisons)
    assert set(extent.comparisons[0]) in ({128, 100}, {-72, -100})
    assert rank.progress < extent.progress < accepted.progress
    assert len(extent.comparisons) < 8  # the strings' and vectors' own are left out


def test_a_host_that_misbehaves_spoils_only_that_case(host):
    moods = ["crash", "hang", "throw", "exit", "absent", "print", "calm"]
    answers = host.answer([case(mood=mood) for mood in moods])
    assert [(answer.reason, answer.failed) for answer in answers] == [
        ("crashed: segmentation fault", True),
        ("does not return", True),
        ("crashed: uncaught exception: too wide", True),
        ("exited with status 3", True),
        ("calls `NeverDefined`, which is not simulated", False),
        ("rejects it: no, thank you", False),
        ("", False),
    ]
    assert [answer.tiling is None for answer in answers] == [True] * 6 + [False]


def test_an_edit_in_the_overlay_counts(host):
    edited = build(old=b"chip.GetCoreNumAiv()", new=b"5")
    assert edited.answer([case()])[0].tiling.cores == 5
    assert edited.identity != host.identity == build().identity
    assert [source.path for source in host.sources] == [SOURCE]


@pytest.mark.parametrize(
    ("old", "new", "status", "reason"),
    [
        (
            b"SetNeedAtomic",
            b"SetMagic",
            Status.UNKNOWN_API,
            "unknown to the simulator: `gert::TilingContext::SetMagic`",
        ),
        (b"uint64_t ubBytes;", b"", Status.BUILD_ERROR, "does not build: "),
        (b".SetTiling(optiling::Tile)", b"", Status.BUILD_ERROR, "no tiling function for Moody on ascend910b"),
        (b"OP_ADD(Moody);", b"", Status.BUILD_ERROR, "op_host has no `OP_ADD`"),
        (b"uint64_t ubBytes;", b"extern uint64_t ubBytes;", Status.BUILD_ERROR, "`optiling::ubBytes` is declared but"),
        (b"SetInferShape(Infer);", b"std::abort();", Status.CRASH, "the host code crashed: aborted"),
    ],
)
def test_failed_builds_say_why(old, new, status, reason):
    with pytest.raises(SimulationError) as raised:
        build(old=old, new=new)
    assert raised.value.status is status
    assert reason in str(raised.value)


def test_a_bad_attribute_is_named(host):
    with pytest.raises(SimulationError, match=r"the int\[\] attribute `axes` cannot be 'all'"):
        host.answer([case(axes="all")])
