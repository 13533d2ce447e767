"""The scheduler that times the Ascend vector unit, given quite another machine."""

import random
import subprocess
from collections import Counter

import pytest

from kernlint.simulator.timing.machine import describe_units

SLOTS = {"scalar": 12, "vector": 6, "load": 2, "store": 2, "flow": 1}
VLIW = {"units": SLOTS, "instructions": {unit: {"duration": 1, "uses": {unit: 1}} for unit in SLOTS}}


@pytest.fixture
def schedule(timing_driver):
    """Operations are (kind, registers read, registers written). Gives the floor, the length and the issue cycles."""

    def run(operations, machine=VLIW):
        rows = (
            " ".join(map(str, (kind, len(reads), *reads, len(writes), *writes))) for kind, reads, writes in operations
        )
        script = describe_units(machine) + "\n".join(rows)
        done = subprocess.run([timing_driver, "schedule"], input=script, text=True, capture_output=True, check=True)
        floor, cycles, *issue = map(int, done.stdout.split())
        return floor, cycles, issue

    return run


def hash_chains(chains, rounds, shared_temporaries=False):
    """Each round loads a word chosen by the state and mixes it in, in six stages."""
    operations = []
    for chain in range(chains):
        state = 4 * chain
        word, left, right = (1, 2, 3) if shared_temporaries else (state + 1, state + 2, state + 3)
        operations.append(("load", [], [state]))
        for _ in range(rounds):
            operations += [("scalar", [state], [word]), ("load", [word], [word]), ("vector", [state, word], [state])]
            for _ in range(6):
                operations += [("vector", [state], [left]), ("vector", [state], [right])]
                operations.append(("vector", [left, right], [state]))
            operations.append(("flow", [state], [state]))
        operations.append(("store", [state], []))
    return operations


def assert_legal(operations, issue):
    for (unit, _), taken in Counter(zip((kind for kind, _, _ in operations), issue, strict=True)).items():
        assert taken <= SLOTS[unit]
    written, read = {}, {}
    for (_, reads, writes), cycle in zip(operations, issue, strict=True):
        assert all(cycle > written.get(register, -1) for register in (*reads, *writes))
        assert all(cycle >= read.get(register, 0) for register in writes)
        read |= {register: max(read.get(register, 0), cycle) for register in reads}
        written |= dict.fromkeys(writes, cycle)


def test_floor_of_6563_vector_operations(schedule):
    floor, cycles, _ = schedule([("vector", [], [register]) for register in range(6563)])
    assert (floor, cycles) == (1094, 1094)


@pytest.mark.parametrize(("chains", "rounds"), [(32, 11), (16, 20), (50, 7)])
def test_independent_hash_chains_come_within_5_percent_of_the_floor(schedule, chains, rounds):
    operations = hash_chains(chains, rounds)
    floor, cycles, issue = schedule(operations)
    assert floor == -(-chains * rounds * 19 // 6)
    assert floor <= cycles <= 1.05 * floor
    assert_legal(operations, issue)


def test_shared_temporaries_are_false_dependences(schedule):
    floor, cycles, _ = schedule(hash_chains(16, 4, shared_temporaries=True))
    assert cycles > 3 * floor


def test_only_write_after_read_may_share_a_cycle(schedule):
    assert schedule([("vector", [0], [1]), ("vector", [], [0])])[2] == [0, 0]
    assert schedule([("vector", [], [0]), ("vector", [0], [1])])[2] == [0, 1]
    assert schedule([("vector", [], [0]), ("vector", [], [0])])[2] == [0, 1]


def test_the_longest_path_goes_first_unless_a_window_forces_source_order(schedule):
    operations = [("vector", [], [register]) for register in range(1, 101)] + [("vector", [0], [0])] * 20
    assert schedule(operations)[1] == 20
    assert schedule(operations, VLIW | {"window": 12})[1] > 30


@pytest.mark.parametrize("window", [0, 8])
@pytest.mark.parametrize("seed", range(5))
def test_random_programs_get_legal_schedules(schedule, seed, window):
    chance = random.Random(seed)
    operations = [
        (chance.choice(list(SLOTS)), chance.sample(range(40), chance.randrange(3)), [chance.randrange(40)])
        for _ in range(500)
    ]
    floor, cycles, issue = schedule(operations, VLIW | {"window": window})
    assert_legal(operations, issue)
    assert cycles == max(issue) + 1 >= floor
