"""Generates the program of one rule and seed, applies the rule's fix, and compares the two versions."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from support.generated.comparison import BrokenProgram, compare
from support.generated.families import FAMILIES
from support.generated.host import HEADER
from support.generated.triton import TRITON_FAMILIES
from support.generated.triton import program as triton

import kernlint
from kernlint.analyzer.project import Project
from kernlint.fixers.registry import Refusal
from kernlint.fixing.proposals import Proposer
from kernlint.linting.discovery import job_for
from kernlint.linting.file import lint_file
from kernlint.settings.config import Configuration

_PROGRAMS_PER_REWRITE = 20
"""A fixer that refuses more than this is given up on."""


@dataclass(frozen=True)
class Trial:
    rule: str
    seed: int
    reported: bool = True
    refusal: str = ""
    title: str = ""
    launches: int = 0
    applied: bool = False
    """Whether a rewrite was made, and its edited code ran on a compared launch."""
    wrong: str = ""

    @property
    def crashed(self):
        """kernlint turns its own exceptions into refusals."""
        return " crashed: " in self.refusal

    def __str__(self):
        return f"{self.rule}, seed {self.seed}: {self.refusal or f'{self.title}: {self.wrong}'}"


def generate(rule, seed):
    return (FAMILIES | TRITON_FAMILIES)[rule](Random(f"{rule} {seed}"))


def write(program, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernlint.toml").touch()  # Makes the folder a project of its own.
    shutil.copy(HEADER, folder)
    path = folder.resolve() / ("program.py" if isinstance(program, triton.TritonProgram) else "program.asc")
    path.write_text(program.text)
    return path


def try_seed(rule, seed, verified=False, keep=None):
    """`keep` is a folder for programs whose rewrite is wrong."""
    program, random = generate(rule, seed), Random(seed)
    with TemporaryDirectory() as folder:
        path = write(program, Path(folder))
        if program.prepared_by:
            path.write_bytes(_prepared(program.prepared_by, path, random))
        try:
            rewrite = _verified(rule, path) if verified else _proposed(rule, path, random)
        except Refusal as refusal:
            return Trial(rule, seed, refusal=str(refusal))
        if rewrite is None:
            return Trial(rule, seed, reported=False)
        title, contents = rewrite
        original = Project(path.parent).with_changes({path: program.intended.encode()} if program.intended else {})
        try:
            found = (triton.compare if rule in TRITON_FAMILIES else compare)(
                program, path, original, original.with_changes(contents)
            )
        except BrokenProgram as error:
            raise BrokenProgram(f"{rule}, seed {seed}: {error}") from None
        title += f" (twist: {program.twist})" if program.twist else ""
        applied = found.edit_ran or bool(found.wrong)
        trial = Trial(rule, seed, title=title, launches=found.launches, applied=applied, wrong=found.wrong)
        if trial.wrong and keep:
            kept = write(program, keep / f"{rule}-{seed}")
            kept.write_bytes(path.read_bytes())
            kept.with_stem("rewritten").write_bytes(contents[path])
            kept.with_name("wrong.txt").write_text(f"{trial}\n")
    return trial


def trials(attempt, first_seed, rewrites, map_over=map):
    """Calls `attempt` on one seed after another until that many rewrites are applied. `map_over` may be parallel."""
    seeds = range(first_seed, first_seed + rewrites * _PROGRAMS_PER_REWRITE)
    while rewrites and seeds:
        batch, seeds = seeds[:rewrites], seeds[rewrites:]
        for trial in map_over(attempt, batch):
            rewrites -= trial.applied
            yield trial


def _proposed(rule, path, random):
    """Any one of the rewrites that `--unsafe-fixes --no-verify` could write, or None if nothing is reported."""
    job, project = job_for(path, Configuration((), isolated=True, flags={"select": [rule]})), Project(path.parent)
    linted = lint_file(job, project)
    if failure := next((each for each in linted.diagnostics if each.is_failure), None):
        raise Refusal(failure.message)
    if not linted.findings:
        return None
    diagnostic = random.choice(list(linted.findings))
    if not diagnostic.fixable:
        raise Refusal("the finding has no fix")
    proposer = Proposer(job, linted, project)
    proposal = random.choice(proposer.proposals(diagnostic, proposer.candidates(diagnostic)))
    return proposal.candidate.title, proposal.contents


def _prepared(rule, path, random):
    try:
        rewrite = _proposed(rule, path, random)
    except Refusal:
        rewrite = None
    return rewrite[1][path] if rewrite else path.read_bytes()


def _verified(rule, path):
    """What `--fix` writes."""
    result = kernlint.fix(path, select=[rule], isolated=True)
    if result.contents:
        return "; ".join(fix.title for fix in result.fixes if fix.applied), result.contents
    if result.fixes:
        fix = result.fixes[0]
        raise Refusal(fix.refusal or f"{fix.status}: {fix.evidence.reason}")
    if result.remaining:
        raise Refusal("the finding has no fix")
    return None
