"""Finds the ways to run a file."""

from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.declared import declared_launches
from kernlint.launches.model import Launch, LaunchError
from kernlint.launches.programs import program_launches
from kernlint.launches.unit_test import unit_test_launches


def find_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """The launches whose build includes `path`: configured ones, whole programs, then unit tests.

    Raises `LaunchError` for a file or a `[[launch]]` table that cannot be used.
    """
    try:
        project.source(path)
    except SourceError as error:
        raise LaunchError(f"{path}: {error}") from None
    finders = (declared_launches, program_launches, unit_test_launches)
    return [launch for find in finders for launch in find(path, project, options)]
