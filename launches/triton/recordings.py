"""The file in which the pytest plugin keeps the launches that a project's tests made."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.model import LaunchError, Origin
from kernlint.launches.notation import named_tensor
from kernlint.launches.triton.cases import Argument, Launcher, LauncherCase, LauncherKind, Named, Placement

FILE_NAME = "kernlint-launches.json"
VERSION = 1


def read_launches(path: Path, text: bytes) -> list[dict[str, Any]]:
    """Raises `LaunchError`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LaunchError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(document, dict) or "version" not in document:
        raise LaunchError(f"{path}: not a recording of launches: it has no `version`")
    if document["version"] != VERSION:
        raise LaunchError(f"{path}: its format has version {document['version']!r}, and this kernlint reads {VERSION}")
    launches = document.get("launches")
    if not isinstance(launches, list) or not all(isinstance(each, dict) for each in launches):
        raise LaunchError(f"{path}: `launches` must be a list of objects")
    return launches


def recording_text(launches: list[dict[str, Any]]) -> str:
    """One launch a line, so that it makes a readable diff."""
    return f'{{"version": {VERSION}, "launches": [\n' + ",\n".join(map(json.dumps, launches)) + "\n]}\n"


def recorded_cases(path: Path, project: Project) -> list[LauncherCase]:
    """Of the kernels in `path`, from the nearest recording above it. Raises `LaunchError`."""
    folders = [folder for folder in path.parents if folder not in project.root.parents] or [path.parent]
    file = next((folder / FILE_NAME for folder in folders if project.exists(folder / FILE_NAME)), None)
    if file is None:
        return []
    try:
        launches = read_launches(file, project.source(file).data)
    except SourceError as error:
        raise LaunchError(f"{file}: {error}") from None
    cases, counts = [], Counter[str]()
    for number, launch in enumerate(launches, 1):
        try:
            if file.parent / launch["file"] == path:
                counts[launch["kernel"]] += 1
                cases.append(_case(path, launch, counts[launch["kernel"]]))
        except KeyError as error:
            raise LaunchError(f"{file}: launch {number} has no {error}") from None
        except (LaunchError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise LaunchError(f"{file}: launch {number} cannot be read: {error}") from None
    return cases


def _case(path: Path, launch: dict[str, Any], number: int) -> LauncherCase:
    placements = {}

    def argument(name: str, value: Any) -> Argument:
        if isinstance(value, list):
            return tuple(argument(f"{name}[{at}]", each) for at, each in enumerate(value))
        if not isinstance(value, dict):
            scalar: Argument = value
            return scalar
        if "float" in value:
            return float(value["float"])
        if "module" in value:
            return Named(str(value["module"]), str(value["name"]))
        placements[name] = Placement(*(int(value[key]) for key in Placement._fields))
        return named_tensor(f"{name}={value['tensor']}")[1]

    kernel, grid = str(launch["kernel"]), tuple(map(int, launch["grid"]))
    arguments = {name: argument(name, value) for name, value in launch["arguments"].items()}
    launcher = Launcher(path, kernel, kind=LauncherKind.KERNEL, kernels=(kernel,))
    return LauncherCase(
        launcher, arguments, Origin.RECORDING, name=f"{kernel}#{number}", grid=grid, placements=placements
    )
