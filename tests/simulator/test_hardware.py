"""`analyzer/hardware.json` is the one description of pipes, memories, kinds of core and chips."""

from kernlint.analyzer import hardware
from kernlint.analyzer.profile.model import ProfiledPipe
from kernlint.analyzer.targets import CHIPS
from kernlint.simulator.building.hardware_headers import headers
from kernlint.simulator.timing.machine import load_machine


def test_the_generated_headers_are_up_to_date():
    stale = [path.name for path, text in headers().items() if path.read_text() != text]
    assert stale == [], "run `make generated`"


def test_every_name_in_the_data_is_defined_there():
    for kind in hardware.CORE_KINDS.values():
        assert set(kind.pipes) <= hardware.PIPES.keys() and set(kind.memories) <= hardware.ALIGNMENTS.keys()
    assert {position.memory for position in hardware.POSITIONS.values()} <= {*hardware.ALIGNMENTS, None}
    for route in hardware.ROUTES:
        assert {route.source, route.destination} <= hardware.POSITIONS.keys()
        assert {route.producer, route.consumer} <= hardware.PIPES.keys()
    for chip in hardware.CHIP_DATA.values():
        assert chip.cores.keys() <= hardware.CORE_KINDS.keys()
        assert chip.capacities_kib.keys() <= {*hardware.ALIGNMENTS, "L2"}
    assert {pipe.profiled_as for pipe in hardware.PIPES.values()} <= set(ProfiledPipe)


def test_the_timing_model_takes_its_sizes_from_the_data():
    sizes = {chip.name: (load_machine(chip.name).cores, load_machine(chip.name).tables["memory"]) for chip in CHIPS}
    assert (sizes["ascend950"][0], sizes["ascend950"][1]["l2_bytes"]) == (64, 128 << 20)
    assert (sizes["ascend310p"][0], sizes["ascend310p"][1]["l2_bytes"]) == (8, 192 << 20)  # It has the 910B's model.
