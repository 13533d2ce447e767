"""What a project's CMake says about one of its programs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from kernlint.analyzer.build.builds import build_of, chip_settings
from kernlint.analyzer.build.cmake import CMakeBuild
from kernlint.analyzer.build.cmake_chips import chips_of
from kernlint.analyzer.build.cmake_targets import Usage
from kernlint.analyzer.build.cmake_values import UNKNOWN
from kernlint.analyzer.build.compilation import Compilation, compilations, defines_in, linked, option_values, usage_of
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B, ASCEND950, Target, chip_named
from kernlint.launches.companions import SOURCE_SUFFIXES

# The simulator stands in for the device, not for the vendor's CPU debugging.
_ON_THE_DEVICE = {"RUN_MODE": "npu", "CMAKE_ASC_RUN_MODE": "npu", "ASCEND_RUN_MODE": "npu"}
_CPU_DEBUGGING = ("ASCENDC_CPU_DEBUG", "__CCE_KT_TEST__")
_COMMAND_KEYWORDS = ("COMMAND", "COMMENT", "DEPENDS", "OUTPUT", "BYPRODUCTS", "WORKING_DIRECTORY", "VERBATIM")


@dataclass(frozen=True)
class ProgramBuild:
    names: tuple[str, ...]
    """Of its executable."""
    sources: tuple[Path, ...]
    """Its own and those of the libraries that it links."""
    include_paths: tuple[Path, ...]
    defines: dict[str, str]
    fuses_calls: bool
    chip: Target | None
    """The one that the project declares, unless the user chose."""
    notes: tuple[str, ...]
    scripts: tuple[tuple[str, ...], ...]
    """The Python scripts that building it runs, each with its arguments."""


def program_build(
    path: Path, home: Path, folder: Path, project: Project, settings: Mapping[str, str], chosen: Target | None
) -> ProgramBuild:
    """Read for the chip that will be simulated. CMake is given `settings` with `-D`, and builds in `folder`."""
    settings = {**settings, **_ON_THE_DEVICE}
    settings |= dict.fromkeys(("CMAKE_BINARY_DIR", "CMAKE_CURRENT_BINARY_DIR"), str(folder))
    build, chip, notes = _for_a_chip(path, project, settings, chosen)
    own = sorted(compilations(path, build, project), key=_is_for_the_cpu)
    # Where no target is known to hold the file, only what all that might agree on applies.
    own = own[:1] if own and own[0].target and own[0].target.is_declared else own
    targets = [target for each in own if each.target for target in (each.target, *linked(each.target, build))]
    usages = [each.usage for each in own] + [usage_of(target, build) for target in targets]
    sources = (source for target in targets for source in target.sources if source.suffix in SOURCE_SUFFIXES)
    return ProgramBuild(
        tuple(each.target.name for each in own if each.target),
        tuple(source for source in dict.fromkeys(sources) if project.exists(source)),
        tuple(dict.fromkeys(each for usage in usages for each in usage.include_paths if _is_ours(each, home, project))),
        _agreed_defines([each.usage for each in own] + usages[len(own) + 1 :]),
        all(map(_fuses_calls, usages)),
        None if chosen else chip,
        notes,
        tuple(script for arguments in build.custom_commands.get(home, ()) for script in _scripts_in(arguments)),
    )


def _scripts_in(arguments: list[str]) -> Iterator[tuple[str, ...]]:
    for index, word in enumerate(arguments[1:], 1):
        if word.endswith(".py") and re.search(r"(?i)python", arguments[index - 1]):
            words = tuple(takewhile(lambda each: each not in _COMMAND_KEYWORDS, arguments[index:]))
            yield from [words] * (UNKNOWN not in "".join(words))


def _for_a_chip(
    path: Path, project: Project, settings: dict[str, str], chosen: Target | None
) -> tuple[CMakeBuild, Target | None, tuple[str, ...]]:
    """The build, the chip if the project decides it, and a note if that is a chip that we do not know."""
    declared = chips_of(path, build_of(path, project, settings), project)
    known = [chip for chip in map(chip_named, declared) if chip]
    notes: tuple[str, ...] = ()
    if declared and not known and not chosen:
        notes = (f"the project is built for {', '.join(declared)}, which is not simulated; `--target` picks a chip",)

    def given(chip: Target) -> dict[str, str]:
        return settings if known == [chip] and len(declared) == 1 else {**settings, **chip_settings(chip)}

    # A collection of samples may skip a program on some chips.
    chips = list(dict.fromkeys(filter(None, (chosen, *known, ASCEND950, ASCEND910B))))
    holding = (chip for chip in chips if _lists(build_of(path, project, given(chip)), path))
    chip = next(holding, chips[0])
    is_decided = bool(known) or chip is not chips[0]
    return build_of(path, project, given(chip), has_siblings=True), chip if is_decided else None, notes


def _lists(build: CMakeBuild, path: Path) -> bool:
    return any(path in target.sources for target in build.targets.by_name.values())


def sources_built_with(path: Path, project: Project) -> list[Path]:
    """The sources of each executable that holds or links the file."""
    build = build_of(path, project, _ON_THE_DEVICE, has_siblings=True)
    executables = (target for target in build.targets.by_name.values() if target.is_executable)
    users = (each for each in executables if any(path in part.sources for part in (each, *linked(each, build))))
    return [source for user in users for source in user.sources]


def _is_ours(folder: Path, home: Path, project: Project) -> bool:
    """The toolkit's own headers must not hide the stand-ins."""
    return folder.is_relative_to(home) or folder.is_relative_to(project.root)


def _is_for_the_cpu(compilation: Compilation) -> bool:
    usage = compilation.usage
    return any(map(defines_in(usage.flags).get, _CPU_DEBUGGING)) or any(
        "tikicpulib" in name for name in usage.libraries
    )


def _agreed_defines(usages: list[Usage]) -> dict[str, str]:
    """All files are compiled alike. Reserved names belong to the toolchain, and ours is another."""
    values: dict[str, set[str]] = {}
    for usage in usages:
        for name, value in defines_in(usage.flags).items():
            values.setdefault(name, set()).add(value)
    return {name: value for name, (value, *others) in values.items() if not others and not name.startswith("_")}


def _fuses_calls(usage: Usage) -> bool:
    """False if the build may turn fusion off, or optimises too little for it."""
    levels = [flag for flag in usage.flags if flag.startswith("-O")]
    switches = [value.lstrip(UNKNOWN) for value in option_values(usage.flags, "--cce-simd-vf-fusion")]
    return "false" not in switches and levels[-1:] not in (["-O0"], ["-O1"])
