"""The flags that an operator's CMake hands to its kernel, through the vendor's commands."""

from __future__ import annotations

from pathlib import Path

from kernlint.analyzer.build.builds import build_of, chip_settings
from kernlint.analyzer.build.cmake import CMakeBuild
from kernlint.analyzer.build.cmake_values import UNKNOWN, doubted
from kernlint.analyzer.build.cmake_variables import keyword_values
from kernlint.analyzer.build.compilation import defines_in
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import Target, chip_named

_OPERATOR_KEYWORDS = (
    *("COMPUTE_UNIT", "COMPUTE_UNITS", "OPTIONS", "AUTO_SYNC"),
    *("OP_NAME", "OP_TYPE", "KERNEL_SRC", "SIMPLIFIED_KEY"),
)


def operator_defines(folder: Path, project: Project, chip: Target, kernel: Path | None = None) -> dict[str, str]:
    """The `-D` options of an operator's kernel. Name its file where a project holds several operators."""
    kernel = kernel or folder / "op_kernel" / f"{folder.name}.cpp"
    return defines_in(operator_flags(kernel, build_of(kernel, project, chip_settings(chip)), project, chip.name))


def operator_flags(kernel: Path, build: CMakeBuild, project: Project, chip: str | None) -> list[str]:
    """Those for one chip, or for None those that every chip gets."""
    flags: list[str] = []
    for call in build.calls:
        named = keyword_values(["", *call.arguments], ("", *_OPERATOR_KEYWORDS))
        chips = named.get("COMPUTE_UNIT", []) + named.get("COMPUTE_UNITS", [])
        is_for_chip = not chips or any(is_same_chip(name, chip) for name in chips)
        may_be_for_chip = is_for_chip or chip is None or UNKNOWN in "".join(chips)
        if call.name == "addoptestcase" or not may_be_for_chip:
            continue
        if not (build.is_whole and _names_a_neighbour(named[""] + named.get("OP_NAME", []), kernel, project)):
            given = [flag for option in named.get("OPTIONS", []) for flag in option.split()]
            given += [f"--cce-auto-sync={value.lower()}" for value in named.get("AUTO_SYNC", [])]
            flags += given if call.is_certain and is_for_chip else map(doubted, given)
    return flags


def _names_a_neighbour(operators: list[str], kernel: Path, project: Project) -> bool:
    """A generated project keeps each of its operators in a file of that operator's name."""
    files = {plain_name(name[:-4]) for name in project.listing(kernel.parent)[1] if name.endswith(".cpp")}
    return len(files) > 1 and any(plain_name(name) in files - {plain_name(kernel.stem)} for name in operators)


def is_same_chip(first: str, second: str | None) -> bool:
    return second is not None and (chip_named(first) or first.lower()) == (chip_named(second) or second.lower())


def plain_name(name: str) -> str:
    """`MaxPoolV3` and its folder `max_pool_v3` alike."""
    return name.replace("_", "").lower()
