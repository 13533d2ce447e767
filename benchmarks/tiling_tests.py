"""How many of the operators' own tiling unit tests pass against the stand-ins for the host interfaces.

python benchmarks/tiling_tests.py OPERATOR...

This builds and runs the operators' host code. A test counts once, and passes if it does on a chip that its operator
declares.
"""

import argparse
import re
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.launches.operator_chips import operator_chips
from kernlint.launches.operators import Operator
from kernlint.settings.config import project_for
from kernlint.simulator.operators.host_tests import TilingTest, run_tiling_tests
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.results import SimulationError
from kernlint.simulator.settings import DEFAULT_SETTINGS

_CHECKS_DATA = re.compile(r"tiling_?data", re.IGNORECASE)


def results(operator: Operator) -> list[TilingTest]:
    project = project_for(operator.folder)
    best: dict[str, TilingTest] = {}
    for chip in operator_chips(operator, None, project, None)[0]:
        try:
            tests = run_tiling_tests(HostedOperator(operator, chip, project, Options(), DEFAULT_SETTINGS).host)
        except SimulationError as error:
            print(f"{operator.folder.name}, {chip.name}: does not build: {error}")
            continue
        best |= {test.name: test for test in tests if test.name not in best or best[test.name].failed}
    return list(best.values())


def stating_data(tests: list[TilingTest]) -> list[TilingTest]:
    """A test that fails early never reaches its check of the data, so it counts if its neighbours have one."""
    reaching = [test for test in tests if any(map(_CHECKS_DATA.search, (*test.held, *test.failed)))]
    return [test for test in tests if test in reaching or (reaching and test.failed)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("operators", nargs="+", type=Path)
    every, with_data = [], []
    for operator in filter(None, (Operator.at(path.resolve()) for path in parser.parse_args().operators)):
        tests = results(operator)
        every += tests
        with_data += stating_data(tests)
        for test in (test for test in tests if test.failed):
            print(f"{operator.folder.name}: {test.name}: {'; '.join(test.failed)} {test.said[:200]!r}", flush=True)
    for label, tests in (("all tests", every), ("those that state tiling data", with_data)):
        print(f"{label}: {sum(not test.failed for test in tests)} of {len(tests)} pass")


if __name__ == "__main__":
    main()
