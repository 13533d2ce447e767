"""How many Triton kernels of a project run through their launchers, with nothing given. Prints one line a kernel.

Usage: triton_launchers.py ROOT FOLDER... [--part held-out|tuning] [--sample N] [--seed N] [--sweep N]
"""

import argparse
import ast
import hashlib
import json
import random
from collections import Counter
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.simulator.triton.outcomes import RunOptions
from kernlint.simulator.triton.runner import TritonRunner
from kernlint.simulator.triton.sweeping import STARTING_STATEMENTS, Examination


def is_held_out(path):
    return hashlib.sha256(path.name.encode()).digest()[0] % 3 == 0


def kernels_in(path, runner):
    """Each with whether a decorator launches it. A jit function that returns nothing and is never called counts too."""
    tree = ast.parse(path.read_bytes())
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    jits = [node for node in functions if any("jit" in ast.unparse(each) for each in node.decorator_list)]
    called = {node.id for jit in jits for node in ast.walk(jit) if isinstance(node, ast.Name)}
    returns = {jit.name: any(isinstance(node, ast.Return) and node.value for node in ast.walk(jit)) for jit in jits}
    return {
        name: value
        for name, value in returns.items()
        if name in runner.launchers.kernels or not (value or name in called)
    }


def measure(path, project, arguments, totals):
    runner = TritonRunner(path, project, Options())
    kernels = kernels_in(path, runner)
    found = runner.cases(seconds=arguments.seconds) if kernels else None
    states = {}
    for number, case in enumerate(found.cases if found else ()):
        if number < arguments.sweep:
            examination = Examination(runner, RunOptions(seconds=1.5))
            examination.swept(case)
            for trial in examination.trials:
                for fault in trial.outcome.faults:
                    facts = {"fault": fault.kind, "file": str(fault.path), "line": fault.line, "text": fault.message}
                    print(json.dumps({**facts, "in": str(path), "case": trial.case.flags, "doubt": trial.doubt}))
        outcome = runner.run(case, RunOptions(most_statements=STARTING_STATEMENTS))
        for name in kernels:
            if outcome.is_clean and outcome.ran(name):
                states[name] = "ran" if outcome.is_complete else "ran in part", case.flags
            elif outcome.faults and any(launch.kernel == name for launch in outcome.launches):
                states.setdefault(name, ("faulted", f"{outcome.faults[0].message} {case.flags}"))
            elif name in case.launcher.kernels and outcome.reason:
                found.obstacles.setdefault(name, f"{outcome.reason} {case.flags}")
    for name, is_generated in kernels.items():
        state, detail = states.get(name) or ("not run", found.obstacles.get(name, "nothing launches it"))
        totals["through generated code" if is_generated else "launched directly", state] += 1
        print(json.dumps({"file": path.name, "kernel": name, "state": state, "detail": detail}), flush=True)
    print(json.dumps({"file": path.name, "cpu": round(runner.cpu_seconds, 2)}), flush=True)
    totals["CPU", "seconds"] += runner.cpu_seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("root", type=Path)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--part", choices=("held-out", "tuning"), default="held-out")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--sweep", type=int, default=0, help="how many of a file's starting cases to sweep")
    arguments = parser.parse_args()
    files = [file for path in arguments.paths for file in (sorted(path.glob("*.py")) if path.is_dir() else [path])]
    files = [file for file in files if is_held_out(file) == (arguments.part == "held-out")]
    files = [file.resolve() for file in files if b"@triton.jit" in file.read_bytes()]
    random.Random(arguments.seed).shuffle(files)
    project, totals = Project(arguments.root.resolve()), Counter()
    for file in files[: arguments.sample]:
        measure(file, project, arguments, totals)
    print(json.dumps({"files": len(files[: arguments.sample]), **{", ".join(k): v for k, v in sorted(totals.items())}}))


if __name__ == "__main__":
    main()
