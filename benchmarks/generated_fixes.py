"""Applies each fixer to generated programs, and compares both versions on launches that no verifier saw.

python benchmarks/generated_fixes.py [--rewrites N] [--seed S] [--rule RULE | --triton] [--keep DIR] [--verified]

Nothing is verified unless `--verified` is given, so a fixer's preconditions alone must make its rewrite right.
`--rule RULE --seed S --rewrites 1` repeats one program. Exits 1 if a rewrite is wrong, and 2 if too few were applied.
"""

import argparse
import os
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.generated.families import FAMILIES
from support.generated.trial import trials, try_seed
from support.generated.triton import TRITON_FAMILIES

COLUMNS = ("generated", "reported", "refused", "applied", "launches compared", "wrong")
ONLY_EVER_UNSAFE = "dispatch-loop-arguments"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rewrites", type=int, default=1100, help="how many to apply, shared evenly among the rules")
    parser.add_argument("--seed", type=int, default=0, help="each rule's first seed; its next programs count up")
    parser.add_argument(
        "--rule", action="append", choices=FAMILIES | TRITON_FAMILIES, metavar="RULE", help="may be repeated"
    )
    parser.add_argument("--triton", action="store_true", help="all Triton rules, in place of all Ascend rules")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save both versions of each wrong rewrite here")
    parser.add_argument("--verified", action="store_true", help="apply what `--fix` would")
    parser.add_argument("--verbose", action="store_true", help="count the reasons for refusals")
    return parser.parse_args()


def counts(done):
    return (
        len(done),
        sum(trial.reported for trial in done),
        sum(bool(trial.refusal) for trial in done),
        sum(trial.applied for trial in done),
        sum(trial.launches for trial in done if trial.applied),
        sum(bool(trial.wrong) for trial in done),
    )


def print_row(name, cells):
    aligned = (f"{cell:>{len(column)}}" for cell, column in zip(cells, COLUMNS, strict=True))
    print(f"{name:26}", *aligned, sep="  ", flush=True)


def print_refusals(done):
    reasons = Counter((trial.rule, re.sub(r"\b\d+\b", "N", trial.refusal)) for trial in done if trial.refusal)
    for (rule, reason), count in sorted(reasons.items(), key=lambda item: (item[0][0], -item[1])):
        print(f"refused {count:3} times: {rule}: {reason}")


def main():
    arguments = parse_arguments()
    families = TRITON_FAMILIES if arguments.triton else FAMILIES
    rules = arguments.rule or [rule for rule in families if not (arguments.verified and rule == ONLY_EVER_UNSAFE)]
    share = -(-arguments.rewrites // len(rules))
    everything, too_few = [], []
    print_row("rule", COLUMNS)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for rule in rules:
            attempt = partial(try_seed, rule, verified=arguments.verified, keep=arguments.keep)
            done = list(trials(attempt, arguments.seed, share, pool.map))
            print_row(rule, counts(done))
            everything += done
            if sum(trial.applied for trial in done) < share:
                too_few.append(rule)
    print_row("all", counts(everything))
    seconds, applied = sum(os.times()[:4]), sum(trial.applied for trial in everything)
    print(f"{seconds:.0f} CPU s, {seconds / max(applied, 1):.2f} a rewrite")
    if arguments.verbose:
        print_refusals(everything)
    for rule in too_few:
        print(f"too few: {rule} gave fewer than {share} rewrites")
    for trial in (trial for trial in everything if trial.crashed):
        print(f"crash: {trial}")
    wrong = [trial for trial in everything if trial.wrong]
    for trial in wrong:
        print(f"wrong: {trial}")
    return 1 if wrong else 2 if too_few else 0


if __name__ == "__main__":
    sys.exit(main())
