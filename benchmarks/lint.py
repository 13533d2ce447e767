"""The CPU time of a lint on one core with no cache, against that of a bare parse of the same files, in one run.

    python benchmarks/lint.py PATH... [--rounds 3] [--peers SHARE] [--scaling] [--one FILE]

The bare parse of C++ is tree-sitter's, of the text that kernlint gives it: without comments, directives and the
vendor's qualifiers. Its time on the files as they are, where it must recover from errors, is shown too. All times
include start-up.

`--peers` adds cppcheck and ast-grep for C++, and Fixit, ruff and ast-grep for Python, where they are on PATH. They run
on a seeded share of the folders, since Fixit needs a quarter of an hour for 20 MB. `--scaling` adds two cores and the
cache.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.languages import CPP_SUFFIXES

KERNLINT = [str(Path(sys.executable).with_name("kernlint")), "--output-format", "concise", "--exit-zero"]
BARE_CPP = """
import sys, pathlib
from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.masking import mask_dialect
from kernlint.analyzer.cpp.parsing import parse_text
for name in sys.argv[1:]: parse_text(mask_dialect(lex(pathlib.Path(name).read_bytes()).code))
"""
UNMASKED_CPP = """
import sys, pathlib
from kernlint.analyzer.cpp.parsing import parse_text
for name in sys.argv[1:]: parse_text(pathlib.Path(name).read_bytes())
"""
BARE_PYTHON = "import ast, sys, pathlib\nfor name in sys.argv[1:]: ast.parse(pathlib.Path(name).read_bytes())"
PARSES = {
    "C++": {"bare parse": BARE_CPP, "unmasked parse": UNMASKED_CPP},
    "Python": {"bare parse": BARE_PYTHON},
}
PEERS = {
    "C++": {
        "cppcheck": ["cppcheck", "--quiet", "--language=c++"],
        "ast-grep": ["ast-grep", "run", "--threads", "1", "--lang", "cpp", "--pattern", "DataCopy($$$)"],
    },
    "Python": {
        "Fixit": ["fixit", "lint"],
        "ruff": ["ruff", "check", "--isolated", "--no-cache", "--exit-zero"],
        "ast-grep": ["ast-grep", "run", "--threads", "1", "--lang", "python", "--pattern", "tl.load($$$)"],
    },
}
SUFFIXES = {"C++": CPP_SUFFIXES, "Python": (".py",)}


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    """Of the largest single process."""


def measure(command: list[str], files: list[Path], folder: str) -> Cost:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*command, *files], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and command[0] in (KERNLINT[0], sys.executable):
        sys.exit(f"{command[0]} failed with status {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def megabytes(files: list[Path]) -> float:
    return sum(file.stat().st_size for file in files) / 1e6


def sample(files: list[Path], share: float) -> list[Path]:
    """Whole folders, so that headers are shared as they are in the tree; a part of any folder that is very large."""
    groups: dict[tuple[Path, int], list[Path]] = {}
    for index, file in enumerate(files):
        groups.setdefault((file.parent, index // 20), []).append(file)
    chosen = random.Random(0).sample(sorted(groups), max(1, round(len(groups) * share)))
    return sorted(file for key in chosen for file in groups[key])


def against_a_parse(language: str, files: list[Path], folder: str, rounds: int) -> None:
    """The commands take turns, so that a change in the machine's load touches them alike."""
    commands = {"kernlint": [*KERNLINT, "--no-cache", "-j", "1"]}
    commands |= {name: [sys.executable, "-c", script] for name, script in PARSES[language].items()}
    runs = [{name: measure(command, files, folder) for name, command in commands.items()} for _ in range(rounds)]
    for name in commands:
        cpu, peak = statistics.median(run[name].cpu for run in runs), max(run[name].peak_mb for run in runs)
        ratios = sorted(run["kernlint"].cpu / run[name].cpu for run in runs)
        ratio = f"kernlint takes {statistics.median(ratios):.1f} times that ({ratios[0]:.1f} to {ratios[-1]:.1f})"
        print(f"  {name:15}{cpu:6.1f} CPU s, {peak:.0f} MB   {ratio if name != 'kernlint' else ''}", flush=True)


def against_peers(language: str, files: list[Path], folder: str) -> None:
    print(f"  against peers, on {len(files)} files ({megabytes(files):.1f} MB):")
    own = measure([*KERNLINT, "--no-cache", "-j", "1"], files, folder).cpu
    print(f"    {'kernlint':12}{own:8.1f} CPU s")
    for name, command in PEERS[language].items():
        if shutil.which(command[0]) is None:
            print(f"    {name:12} not installed")
            continue
        cpu = measure(command, files, folder).cpu
        ratio = f"1/{cpu / own:.1f} of" if cpu > own else f"{own / cpu:.1f} times"
        print(f"    {name:12}{cpu:8.1f} CPU s   kernlint takes {ratio} that", flush=True)


def cores_and_cache(files: list[Path], one: Path | None, folder: str) -> None:
    single = measure([*KERNLINT, "--no-cache", "-j", "1"], files, folder)
    cold = measure([*KERNLINT, "-j", "2"], files, folder)
    warm = measure([*KERNLINT, "-j", "2"], files, folder)
    print(f"  one core    {single.wall:6.1f} s, {single.cpu / megabytes(files):.2f} CPU s/MB, {single.peak_mb:.0f} MB")
    print(
        f"  two cores   {cold.wall:6.1f} s, {single.wall / cold.wall:.2f} times the speed, {cold.peak_mb:.0f} MB each"
    )
    print(f"  rerun       {warm.wall:6.1f} s, 1/{cold.wall / warm.wall:.0f} of the cold time on two cores")
    # Every tenth is timed, since one sample may hold cheaper code than the rest.
    tenths = [files[len(files) * part // 10 : len(files) * (part + 1) // 10] for part in range(10)]
    mean = statistics.fmean(measure([*KERNLINT, "--no-cache", "-j", "1"], part, folder).cpu for part in tenths if part)
    print(f"  the whole takes {single.cpu / mean:.1f} times the CPU of the mean tenth")
    if one in files:
        start = statistics.median(measure([sys.executable, "-c", "pass"], [], folder).wall for _ in range(21))
        for label, flags in (("unchanged", []), ("not cached", ["--no-cache"])):
            wall = statistics.median(measure([*KERNLINT, *flags], [one], folder).wall for _ in range(9))
            print(f"  {one.name}, {label}: {wall * 1000:.0f} ms, {wall / start:.1f} bare Python starts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", type=float, metavar="SHARE")
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--one", type=Path, help="with --scaling, also time this one file")
    arguments = parser.parse_args()
    found = sorted({file.resolve() for path in arguments.paths for file in (path, *path.rglob("*")) if file.is_file()})
    for language, suffixes in SUFFIXES.items():
        if files := [path for path in found if path.suffix in suffixes]:
            print(f"{language}: {len(files)} files, {megabytes(files):.1f} MB")
            with tempfile.TemporaryDirectory() as folder:
                against_a_parse(language, files, folder, arguments.rounds)
                if arguments.scaling:
                    cores_and_cache(files, arguments.one and arguments.one.resolve(), folder)
                if arguments.peers:
                    against_peers(language, sample(files, arguments.peers), folder)


if __name__ == "__main__":
    main()
