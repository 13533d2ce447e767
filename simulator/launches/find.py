"""Finds the ways to run a file."""

from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.simulator.launches.model import Launch
from kernlint.simulator.launches.programs import program_launches


def find_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """The launches whose build includes `path`: configured ones, whole programs, then unit tests.

    Raises `LaunchError` for a `[[launch]]` table that cannot be used.
    """
    return program_launches(path, project, options)
