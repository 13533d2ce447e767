"""How much of operators' host code the model reads, and whether that agrees with running it.

python benchmarks/hosts.py [--run N] [--verbose] FOLDER...

Each folder is an operator or holds some. `--run` also builds the hosts of N of them, evenly spaced, and compares.
Exits 1 on a disagreement.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.host_comparison import accepted_cases, compare

from kernlint.analyzer.ascend.host.queries import is_known
from kernlint.analyzer.ascend.host.ranges import cases_of
from kernlint.analyzer.ascend.host.reading import HostTiling, tilings_of
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root
from kernlint.launches.operator_chips import operator_chips
from kernlint.launches.operators import Operator
from kernlint.simulator.operators.host import build_host
from kernlint.simulator.results import SimulationError

_USEFUL_BOUND = 1 << 24


def count(tilings: list[HostTiling]) -> Counter[str]:
    found = Counter({"operators": 1, "with a tiling function": int(bool(tilings))})
    found["with every structure known"] = bool(tilings) and all(each.structure for each in tilings)
    found["with the core count known"] = bool(tilings) and all(is_known(each.cores) for each in tilings)
    for tiling in tilings:
        cases = list(cases_of(tiling))
        for value in tiling.fields.values():
            found["fields"] += 1
            found["fields with a known value"] += is_known(value)
            if value.bits and value.bits >= 32:
                found["wide integer fields"] += 1
                found["of those, proved below 2^24"] += bool(cases) and all(
                    case.of(value).high < _USEFUL_BOUND for case in cases
                )
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--run", type=int, default=0, metavar="N")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    sys.setrecursionlimit(10_000)
    operators = [each for folder in arguments.folders for each in Operator.under(folder.resolve())]
    sample = {operators[index * len(operators) // arguments.run] for index in range(arguments.run)}
    totals, seconds, projects = Counter[str](), [], dict[Path, Project]()
    for operator in operators:
        root = find_root(operator.folder) or operator.folder
        project = projects.setdefault(root, Project(root))
        chip = operator_chips(operator, None, project, None)[0][0]
        start = time.process_time()
        tilings = tilings_of(operator.folder, operator.member or operator.folder.name, chip, project, Options())
        seconds.append(time.process_time() - start)
        found = count(tilings)
        if operator in sample and tilings:
            try:
                host = build_host(operator.folder, project, Options(), chip.name, name=operator.member)
                agreement = compare(tilings, host, accepted_cases(host))
            except SimulationError:
                found["hosts that do not build"] = 1
            else:
                found["hosts run on an accepted case"] = agreement.cases > 0
                found.update(cases=agreement.cases, disagreements=len(agreement.disagreements))
                found.update({"values compared": agreement.values, "ranges compared": agreement.ranges})
                for text in agreement.disagreements[:3]:
                    print(f"{operator.folder}: {text}", flush=True)
        if arguments.verbose:
            print(operator.folder.name, *found.values(), *(each.problem for each in tilings), flush=True)
        totals.update(found)
    for label, number in totals.items():
        print(f"{label:32}{number:7}")
    print(f"CPU seconds to read one: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")
    return int(totals["disagreements"] > 0)


if __name__ == "__main__":
    sys.exit(main())
