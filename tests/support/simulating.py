"""Runs files in the simulator through its Python interface."""

import re
import tomllib
from dataclasses import replace

from support.command import FIXTURES

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.find import find_launches
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings

PROGRAMS = FIXTURES / "simulator"

_FAULT_MARK = re.compile(r"// fault: ([\w-]+)(?: on (\w+))?( without auto-sync)?$")


def marked_faults(path, target=None, auto_sync=None):
    """The `fault:` marks that hold for a chip and a setting, in the form of `faults_of`."""
    marks = enumerate(map(_FAULT_MARK.search, path.read_text().splitlines()), 1)
    return {
        (path, line, mark[1])
        for line, mark in marks
        if mark and mark[2] in (None, target and target.name) and (auto_sync is False or not mark[3])
    }


def faults_of(run):
    return {(fault.path, fault.line, str(fault.kind)) for fault in run.faults}


def configured(text, folder):
    """Options that hold the `[[launch]]` tables of some TOML."""
    return Options(launches=tuple(tomllib.loads(text)["launch"]), config_dir=folder)


def simulate(path, options=None, args=None, overlay=None, root=None, **settings):
    """The run of the file's first launch."""
    options = options or Options()
    project = Project(root or path.parent, overlay)
    launch = find_launches(path, project, options)[0]
    if args is not None:
        launch = replace(launch, args=tuple(map(str, args)))
    return run_launch(launch, project, options, RunSettings(**settings))
