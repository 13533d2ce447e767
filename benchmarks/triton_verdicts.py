"""Counts the verdicts on the Triton fixes that some files are offered. It runs their launchers, and changes nothing.

python benchmarks/triton_verdicts.py [--sample N] [--seed S] FILE...

Each fix is judged on the file as it is, not on top of the others.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from random import Random
from statistics import median
from unittest.mock import patch

from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.checks.registry import Group
from kernlint.checks.runner import check_file
from kernlint.fixers.registry import Refusal, fixer_for
from kernlint.settings.config import project_for
from kernlint.simulator.triton import runner
from kernlint.verifier.change import Change


def offered(path, counts):
    project = project_for(path)
    checked = check_file(path, project, Options(), lambda rule: rule.group is not Group.PEDANTIC)
    for finding in checked.findings:
        if finding.subject is None or not (fixer := fixer_for(finding.rule, Language.TRITON)):
            continue
        try:
            candidate = fixer(finding, checked.model)[0]
        except Refusal:
            counts["refused"] += 1
            continue
        if candidate.static_evidence:
            counts["settled without a run"] += 1
        else:
            yield finding, candidate, Change(project, apply_edits(candidate.edits), Options())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--sample", type=int, help="judge only so many, chosen at random")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts, verdicts, seconds = Counter(), Counter(), []
    candidates = [each for path in arguments.files for each in offered(path.resolve(), counts)]
    print(f"{len(candidates)} candidates need a run; {dict(counts)}", flush=True)
    chosen = sorted(
        Random(arguments.seed).sample(range(len(candidates)), min(arguments.sample or 1 << 30, len(candidates)))
    )
    perform = runner.perform

    def timed(*job):
        result, spent = perform(*job)
        seconds[-1] += spent
        return result, spent

    for finding, candidate, change in map(candidates.__getitem__, chosen):
        seconds.append(-time.process_time())
        with patch.object(runner, "perform", timed):
            evidence = candidate.verify(change)
        seconds[-1] += time.process_time()
        verdicts[evidence.verdict.value] += 1
        place = f"{'/'.join(finding.span.path.parts[-3:])}:{finding.span.line}"
        print(f"{evidence.verdict:10} {seconds[-1]:4.1f} s {finding.rule} {place}: {evidence.reason}", flush=True)
    settled = len(chosen) - verdicts["unverified"]
    print(f"{settled} of {len(chosen)} got a verdict from a run: {dict(verdicts)}")
    if seconds:
        print(f"CPU s a verdict: median {median(seconds):.1f}, most {max(seconds):.1f}, all {sum(seconds):.0f}")


if __name__ == "__main__":
    main()
