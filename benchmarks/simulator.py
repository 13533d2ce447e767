"""How long the simulator takes, beside the compiler that it uses.

python benchmarks/simulator.py [--rounds 7] [--large PROGRAM]

Builds and runs a small kernel that is not in the cache, in turn with a plain C++ file that includes <iostream> and
<vector>. Then runs cube_product.asc once, for its time and memory, and likewise the program given as `--large`.
Exits 1 if a limit is missed.
Limits apply to CPU time: each step uses one core, and wall time grows with whatever else the machine is doing.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root
from kernlint.launches.find import find_launches
from kernlint.simulator.building.compiler import find_compiler
from kernlint.simulator.results import Run
from kernlint.simulator.run import run_launch
from kernlint.simulator.spawning import stop_server

RATIO_LIMIT = 2
LARGE_SECONDS_LIMIT = 60
PRODUCT_SECONDS_LIMIT = 20
LARGE_BYTES_LIMIT = 2e9

_CASES = Path(__file__).resolve().parents[1] / "fixtures" / "cases" / "fixes"
_PRODUCT = Path(__file__).resolve().with_name("cube_product.asc")
PLAIN_PROGRAM = "#include <iostream>\n#include <vector>\nint main() { std::vector<int> v(3); std::cout << v.size(); }\n"


class Cost(NamedTuple):
    wall: float
    cpu: float


def cpu_seconds() -> float:
    stop_server()
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(work: Callable[[], object]) -> Cost:
    wall, cpu = time.perf_counter(), cpu_seconds()
    work()
    return Cost(time.perf_counter() - wall, cpu_seconds() - cpu)


def simulate(path: Path) -> Run:
    project = Project(find_root(path) or path.parent)
    run = run_launch(find_launches(path, project, Options())[0], project, Options())
    if not run.clean:
        sys.exit(f"{path} did not run clean: {run.reason or run.faults or run.stdout}")
    return run


def command(*words: str | Path) -> Callable[[], object]:
    return partial(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)


def small_kernel(rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        kernel, plain = folder / "scale.asc", folder / "plain.cpp"
        plain.write_text(PLAIN_PROGRAM)
        (folder / "host.h").write_bytes((_CASES / "host.h").read_bytes())
        works = {
            "compiler, plain file": command(find_compiler().path, plain, "-o", folder / "plain"),
            "build and run": partial(simulate, kernel),
            "`kernlint sim`": command(sys.executable, "-m", "kernlint", "sim", kernel),
        }
        costs: dict[str, list[Cost]] = {label: [] for label in works}
        for _ in range(1 + rounds):
            for label, work in works.items():
                kernel.write_text(f"{(_CASES / 'scale.asc').read_text()}// {uuid.uuid4()}\n")
                costs[label].append(measure(work))

    # The first round may have built the runtime.
    medians = {label: Cost(*map(statistics.median, zip(*each[1:], strict=True))) for label, each in costs.items()}
    base = medians["compiler, plain file"]
    print(f"{'':22}{'wall':>8}{'ratio':>7}{'CPU':>8}{'ratio':>7}")
    for label, cost in medians.items():
        print(f"{label:22}{cost.wall:7.2f}s{cost.wall / base.wall:7.2f}{cost.cpu:7.2f}s{cost.cpu / base.cpu:7.2f}")
    return all(cost.cpu <= RATIO_LIMIT * base.cpu for cost in medians.values())


def large_program(path: Path, seconds_limit: float) -> bool:
    runs: list[Run] = []
    cost = measure(lambda: runs.append(simulate(path)))
    peak, cores = runs[0].peak_memory_bytes, max(kernel.cores for kernel in runs[0].kernels)
    print(f"{path.name} on {cores} cores: {cost.wall:.1f} s wall, {cost.cpu:.1f} s CPU, {peak / 1e9:.2f} GB")
    return cost.cpu < seconds_limit and peak < LARGE_BYTES_LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--large", metavar="PROGRAM", type=Path)
    arguments = parser.parse_args()
    met = [small_kernel(arguments.rounds), large_program(_PRODUCT, PRODUCT_SECONDS_LIMIT)]
    if arguments.large:
        met.append(large_program(arguments.large.resolve(), LARGE_SECONDS_LIMIT))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
