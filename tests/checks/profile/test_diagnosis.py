"""Each symptom on both sides of each of its thresholds and guards, on synthetic profiles."""

import pytest
from support.profiles import advised, diagnosed, summary

from kernlint.analyzer.profile.model import KernelProfile, ProfiledPipe, ProfileFormat
from kernlint.analyzer.profile.summary import GM_FLOOR, from_summary
from kernlint.checks.profile.diagnosis import diagnose

LOADS = {"mte2": 0.6, "simd": 0.3}
STORES = {"mte3": 0.45, "simd": 0.4, "mte2": 0.1}
SCALAR = {"scalar": 0.8, "simd": 0.3}
STALLS = {"stall": 0.4}
ROW_SUM = {"lane_sums": 10, "adds": 40}

# symptom, rule, the figures around it, the figure that varies, a value that shows it, the nearest that does not
BOUNDARIES = [
    ("core-imbalance", None, {}, "imbalance", 1.31, 1.3),
    ("too-little-work", None, {"simd": 0.2}, "clocks", 9890, 9900),
    ("too-little-work", None, {"clocks": 5000}, "simd", 0.49, 0.5),
    ("mostly-waiting", "barrier-in-stream", {"simd": 0.1, "mte3": 0.1}, "mte2", 0.19, 0.2),
    ("near-floor", None, {}, "simd", 0.9, 0.89),
    ("near-floor", None, {}, "floors", {GM_FLOOR: 13200}, {GM_FLOOR: 13100}),
    ("near-floor", None, {}, "floors", {"vector execute": 13200}, {"vector execute": 13100, "scalar": 16000}),
    ("idle-cores", "idle-cores", {"chip_cores": 48}, "cores", 32, 33),
    ("idle-cores", "idle-cores", {"chip_cores": None}, "cores", 1, 2),
    ("idle-cores", "idle-cores", {"chip_cores": 48}, "clocks", 9900, 9890),
    ("idle-cores", "idle-cores", {"chip_cores": 48, "load_bytes": 1024}, "copies", 32, 31),
    ("small-tiles", "small-tile", {"store_bytes": 4096}, "load_bytes", 4096, 4097),
    ("small-tiles", "small-tile", {"load_bytes": 4096}, "store_bytes", 4096, 4097),
    ("pipes-take-turns", "single-buffered-queue", {"simd": 0, "mte2": 0.7}, "mte3", 0.6, 0.61),
    ("pipes-take-turns", "single-buffered-queue", {"simd": 0, "mte2": 0.7}, "mte3", 0.1, 0.09),
    ("pipes-take-turns", "single-buffered-queue", LOADS, "mte2_overlap", 0.049, 0.05),
    ("pipes-take-turns", "single-buffered-queue", LOADS | {"mte2_overlap": 0, "clocks": 5000}, "copies", 3, 2),
    ("element-by-element", "scalar-element-loop", {"simd": 0.1, "mte2": 0.25}, "scalar", 0.75, 0.74),
    ("data-cache-refills", None, {}, "dcache_ticks", 13300, 13200),
    ("ub-traffic", "ub-round-trip", {}, "ub_traffic", 1.0, 0.99),
    ("ub-traffic", "ub-round-trip", LOADS, "load_store_ipc", 1.12, 1.11),
    ("ub-traffic", "ub-round-trip", {"ub_traffic": 2}, "simd", 0.05, 0.049),
    ("serial-streams", "serialized-streams", {}, "execute_ipc", 1.19, 1.2),
    ("dependent-chain", "ub-round-trip", {}, "execute_ipc", 1.19, 1.2),
    ("loads-not-overlapped", "single-buffered-queue", LOADS, "mte2_overlap", 0.049, 0.05),
    ("loads-not-overlapped", "single-buffered-queue", LOADS | {"mte2_overlap": 0}, "simd", 0.6, 0.61),
    ("loads-not-overlapped", "single-buffered-queue", LOADS | {"mte2_overlap": 0}, "simd", 0.05, 0.049),
    ("loads-not-overlapped", "single-buffered-queue", {"mte2": 0.6, "simd": 0, "mte2_overlap": 0}, "simt", 0.05, 0.049),
    ("loads-partly-overlapped", "per-row-load", LOADS, "mte2_overlap", 0.05, 0.049),
    ("loads-partly-overlapped", "per-row-load", LOADS, "mte2_overlap", 0.6, 0.61),
    ("loads-partly-overlapped", "per-row-load", LOADS, "mte2", 0.69, 0.7),
    ("tiny-loads", "per-row-load", {}, "load_bytes", 2047, 2048),
    ("tiny-loads", "per-row-load", {"load_bytes": 64}, "copies", 8, 7),
    ("tiny-loads", "per-row-load", {"load_bytes": 64}, "mte2", 0.05, 0.049),
    ("copy-bound", "shallow-queue", {}, "mte2", 0.85, 0.84),
    ("copy-bound", "shallow-queue", {}, "mte3", 0.85, 0.84),
    ("copy-bound", "shallow-queue", LOADS, "imbalance", 1.3, 1.31),
    ("copy-bound", "shallow-queue", LOADS, "spill", 0.29, 0.3),
    ("copy-bound", "shallow-queue", LOADS, "load_bytes", 2048, 2047),
    ("copy-bound", "shallow-queue", STORES, "store_bytes", 2048, 2047),
    ("stores-not-overlapped", "single-buffered-queue", STORES, "mte3_overlap", 0.29, 0.3),
    ("stores-not-overlapped", "single-buffered-queue", {"mte3_overlap": 0}, "mte3", 0.05, 0.049),
    ("stores-not-overlapped", "single-buffered-queue", STORES | {"mte3_overlap": 0}, "simd", 0.05, 0.049),
    ("store-traffic", "gm-round-trip", {}, "mte3", 0.5, 0.49),
    ("store-traffic", "gm-round-trip", {"simd": 0.5}, "mte3", 0.4, 0.39),
    ("frequent-stores", "per-row-store", {}, "mte3", 0.5, 0.49),
    ("frequent-stores", "per-row-store", {}, "store_bytes", 2047, 2048),
    ("scalar-spills", "scalar-spill-risk", {}, "spill", 0.3, 0.29),
    ("scalar-spills", "scalar-spill-risk", {"spill": 0.5}, "scalar", 0.05, 0.049),
    ("scalar-set-up", "small-tile", SCALAR, "spill", 0.29, 0.3),
    ("scalar-set-up", "small-tile", SCALAR, "scalar_overlap", 0.5, 0.51),
    ("scalar-addressing", "scalar-gather-loop", {}, "scalar", 0.85, 0.84),
    ("scalar-addressing", "scalar-gather-loop", SCALAR, "spill", 0.29, 0.3),
    ("scalar-addressing", "scalar-gather-loop", SCALAR | {"scalar_overlap": 0.6}, "simd", 0.5, 0.51),
    ("scalar-scan", "serial-scalar-scan", {}, "scalar", 0.85, 0.84),
    ("scalar-scan", "serial-scalar-scan", SCALAR, "spill", 0.29, 0.3),
    ("short-vector-calls", "fragmented-vf-call", {}, "call_overhead", 0.151, 0.15),
    ("short-vector-calls", "fragmented-vf-call", {}, "calls", 9, 8),
    ("accumulator-stalls", "serial-accumulator", {}, "stall", 0.201, 0.2),
    ("accumulator-stalls", "serial-accumulator", {}, "stall_runs", 11, 10),
    ("accumulator-stalls", "serial-accumulator", {"stall_runs": 11}, "stall", 0.09, 0.1),
    ("accumulator-stalls", "serial-accumulator", STALLS, "calls", 8, 9),
    ("accumulator-stalls", "serial-accumulator", STALLS, "ub_traffic", 0.99, 1.0),
    ("accumulator-stalls", "serial-accumulator", STALLS, "stores", 50, 51),
    ("accumulator-stalls", "serial-accumulator", STALLS | ROW_SUM, "adds", 39, 40),
    ("sequential-row-sum", "linear-sum-fold", ROW_SUM, "adds", 40, 39),
    ("sequential-row-sum", "linear-sum-fold", ROW_SUM, "per_call", 5, 4),
    ("sequential-row-sum", "linear-sum-fold", STALLS, "lane_sums", 1, 0),
]


@pytest.mark.parametrize(("symptom", "rule", "setting", "figure", "inside", "outside"), BOUNDARIES)
def test_both_sides_of_the_threshold(symptom, rule, setting, figure, inside, outside):
    [advice] = [item for item in diagnosed(**setting | {figure: inside}).advice if item.symptom.name == symptom]
    assert advice.symptom.rule == rule
    assert advice.evidence and all(test.holds for test in advice.evidence)
    assert symptom not in advised(diagnosed(**setting | {figure: outside}))


def test_a_healthy_kernel_gets_no_advice_and_every_symptom_has_a_boundary():
    diagnosis = diagnosed()
    assert (diagnosis.bound, diagnosis.advice, diagnosis.undecided) == (ProfiledPipe.VECTOR, [], [])
    assert {item.symptom.name for item in diagnosis.dismissed} == {row[0] for row in BOUNDARIES}


@pytest.mark.parametrize(
    ("figures", "symptom", "grey"),
    [
        ({"stall": 0.099}, "accumulator-stalls", False),
        ({"stall": 0.1}, "accumulator-stalls", True),
        ({"stall": 0.2}, "accumulator-stalls", True),
        (LOADS | {"mte2": 0.79}, "loads-partly-overlapped", True),
        (LOADS | {"mte2": 0.8}, "loads-partly-overlapped", False),
    ],
)
def test_grey_zones_are_reported_without_advice(figures, symptom, grey):
    diagnosis = diagnosed(**figures)
    assert symptom not in advised(diagnosis)
    assert [item.symptom.name for item in diagnosis.undecided if item.grey] == ([symptom] if grey else [])


def leading(**figures):
    return [advice.symptom.name for advice in diagnosed(**figures).leading]


def test_three_pieces_are_given_with_idle_cores_and_turns_before_what_saves_most():
    figures = LOADS | {"imbalance": 5, "calls": 40, "dcache_ticks": 66000, "mte2_overlap": 0, "ub_traffic": 2}
    assert leading(**figures, chip_cores=64) == ["idle-cores", "loads-not-overlapped", "core-imbalance"]
    advice = diagnosed(**figures).leading
    assert [(each.symptom.name, each.provisional) for each in advice] == [
        ("loads-not-overlapped", False),
        ("core-imbalance", False),
        ("data-cache-refills", True),
    ]
    assert "ub-round-trip" in diagnosed(**figures).rules


def test_tiny_tiles_come_before_turns_and_are_named_once():
    assert leading(**LOADS, mte2_overlap=0, load_bytes=256, store_bytes=256) == ["small-tiles", "loads-not-overlapped"]


def test_near_the_floor_only_what_lowers_it_is_advised():
    assert leading(**LOADS, mte2_overlap=0, chip_cores=64, floors={GM_FLOOR: 14000}) == ["near-floor"]
    assert leading(execute_ipc=1, floors={"vector execute": 14000}) == ["near-floor"]
    assert leading(chip_cores=64, floors={"vector execute": 14000}) == ["idle-cores"]


@pytest.mark.parametrize("figures", [{"ub_traffic": 2}, {"execute_ipc": 1}, STALLS, SCALAR | {"scalar_overlap": 0.6}])
def test_registers_and_simt_are_advised_only_on_the_950(figures):
    assert leading(**figures, target="ascend950")
    assert not diagnosed(**figures, target="ascend910b").advice


@pytest.mark.parametrize(("copies", "told"), [(2, True), (3, False)])
def test_too_few_loads_to_stream(copies, told):
    first = diagnosed(**LOADS, mte2_overlap=0, copies=copies).leading[0]
    assert ("3 or more tiles" in first.symptom.remedy) == told


@pytest.mark.parametrize(("accesses", "first"), [(4096, "element-by-element"), (16, "scalar-set-up")])
def test_our_simulator_counts_elements_and_not_spills(accesses, first):
    tree = summary(**SCALAR, cores=1, chip_cores=1, spill=0.33, scalar_loads=accesses, target="ascend910b")
    tree["kernel_info"]["modelled"] = True
    diagnosis = diagnose(from_summary(tree))
    assert diagnosis.leading[0].symptom.name == first and "scalar-spill-risk" not in diagnosis.rules


def test_scalar_back_pressure_is_vector_bound():
    assert diagnosed(scalar=0.9, simd=0.6, scalar_overlap=0.6).bound is ProfiledPipe.VECTOR
    assert diagnosed(scalar=0.9, simd=0.6, scalar_overlap=0.5).bound is ProfiledPipe.SCALAR


def test_constant_zeros_leave_the_row_sum_undecided_and_do_not_block_the_accumulator():
    diagnosis = diagnosed(adds=0, stores=0, call_overhead=0, stall=0.5)
    assert advised(diagnosis) == ["accumulator-stalls"]
    assert {item.symptom.name for item in diagnosis.undecided} == {"short-vector-calls", "sequential-row-sum"}


@pytest.mark.parametrize(
    ("vector", "mte3", "verdict"), [(0.1, 0.7, "advice"), (0.4, 0.4, "undecided"), (0.8, 0.7, "dismissed")]
)
def test_utilisations_only_bound_an_overlap(vector, mte3, verdict):
    diagnosis = diagnose(
        KernelProfile(
            "k", ProfileFormat.LAUNCH_TABLE, vector_core={ProfiledPipe.VECTOR: vector, ProfiledPipe.MTE3: mte3}
        )
    )
    assert "stores-not-overlapped" in [item.symptom.name for item in getattr(diagnosis, verdict)]
