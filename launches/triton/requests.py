"""The cases that a Triton file starts from: the flags, else `[[launch]]` tables, else recordings and open launchers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.declared import launcher_requests
from kernlint.launches.model import LaunchError, Origin
from kernlint.launches.requests import Request
from kernlint.launches.triton.cases import Launcher, LauncherCase, read_arguments
from kernlint.launches.triton.launchers import FileLaunchers
from kernlint.launches.triton.recordings import recorded_cases


def starting_cases(file: FileLaunchers, project: Project, options: Options, name: str | None) -> list[LauncherCase]:
    """Their `tried` names the parameters that are still open. Raises `LaunchError`."""
    flagged = Request.from_flags(options)
    launchers = [each for each in file.launchers if name in (None, each.name)]
    declared = launcher_requests(file.path, project, options)
    recorded = recorded_cases(file.path, project)
    others = [] if flagged.names_a_case else [each.name for each in declared] + [each.name for each in recorded]
    if name is not None and not launchers and name not in others:
        names = ", ".join([each.name for each in file.launchers] + others[:8])
        raise LaunchError(f"no launch `{name}`" + f"; choose from {names}" * bool(names))
    if flagged.names_a_case:
        return _requested(flagged, launchers)
    cases = [
        case
        for request in declared
        if name in (None, request.name)
        for case in _requested(replace(request, reference=flagged.reference or request.reference), file.launchers)
    ]
    if not cases:
        cases = [each for each in recorded if name in (None, each.name)]
        cases += (
            LauncherCase(each, {}, Origin.TRIED, _open(each, ()), reference=flagged.reference) for each in launchers
        )
    return cases


def _open(launcher: Launcher, given: Sequence[str]) -> frozenset[str]:
    return frozenset(each.name for each in launcher.parameters if not each.is_optional and each.name not in given)


def _requested(request: Request, launchers: Sequence[Launcher]) -> list[LauncherCase]:
    """Of the launchers that take what is given, the outer ones that need the least besides."""
    given = read_arguments(request.inputs, request.attributes)
    place = f"[[launch]] `{request.name}`: " * bool(request.name)
    if request.entry and not any(each.name == request.entry for each in launchers):
        raise LaunchError(
            f"{place}no launcher `{request.entry}`; choose from {', '.join(each.name for each in launchers)}"
        )
    launchers = [each for each in launchers if request.entry in ("", each.name)]
    fitting = [each for each in launchers if given.keys() <= {parameter.name for parameter in each.parameters}]
    if launchers and not fitting:
        shown = "; ".join(f"{each.name}({', '.join(p.name for p in each.parameters)})" for each in launchers[:6])
        raise LaunchError(f"{place}no launcher takes {', '.join(f'`{name}`' for name in given)}; there is {shown}")
    ranks = {each: (len(_open(each, list(given))), each.is_inner) for each in fitting}
    origin = request.origin if request.names_a_case else Origin.TRIED
    return [
        LauncherCase(each, given, origin, _open(each, list(given)), request.name, request.reference)
        for each in fitting
        if ranks[each] == min(ranks.values()) or not given
    ]
