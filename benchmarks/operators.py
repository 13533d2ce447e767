"""How long a small operator takes to run through its host code, beside the compiler that builds it.

python benchmarks/operators.py [--rounds 3]

Each round copies examples/softsign to a new folder and changes every file, so that only the simulator's own runtime
is in the cache. Exits 1 if a median CPU time is over its limit.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import uuid
from pathlib import Path

from kernlint.simulator.building.compiler import find_compiler
from simulator import PLAIN_PROGRAM, command, measure

CPU_SECONDS_LIMITS = {"first `sim`": 15, "repeated `sim`": 2, "`sim --sweep --reference`": 60}

_OPERATOR = Path(__file__).resolve().parents[1] / "examples" / "softsign"
_BASE = "compiler, plain file"


def fresh_copy(folder: Path) -> Path:
    shutil.copytree(_OPERATOR, folder)
    for path in folder.glob("op_*/*"):
        path.write_text(f"{path.read_text()}struct Fresh{uuid.uuid4().hex};\n")
    return folder


def one_round() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "plain.cpp").write_text(PLAIN_PROGRAM)
        sim, operator = (sys.executable, "-m", "kernlint", "sim"), fresh_copy(folder / "single")
        works = (
            command(find_compiler().path, folder / "plain.cpp", "-o", folder / "plain"),
            command(*sim, operator),
            command(*sim, operator),
            command(*sim, fresh_copy(folder / "swept"), "--sweep", "--reference"),
        )
        return {label: measure(work).cpu for label, work in zip((_BASE, *CPU_SECONDS_LIMITS), works, strict=True)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    command(sys.executable, "-m", "kernlint", "sim", _OPERATOR)()  # builds the runtime, if need be
    costs = [one_round() for _ in range(rounds)]
    medians = {label: statistics.median(each[label] for each in costs) for label in costs[0]}
    print(f"{'':28}{'CPU':>8}{'ratio':>7}{'limit':>7}")
    for label, seconds in medians.items():
        print(f"{label:28}{seconds:7.2f}s{seconds / medians[_BASE]:7.1f}{CPU_SECONDS_LIMITS.get(label, ''):>7}")
    return int(any(medians[label] > limit for label, limit in CPU_SECONDS_LIMITS.items()))


if __name__ == "__main__":
    sys.exit(main())
