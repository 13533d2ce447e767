"""Which chips a kernel is built for, and so how much UB it can count on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.build.folders import cmake_folders, host_folder
from kernlint.analyzer.cpp.includes import lexed
from kernlint.analyzer.cpp.lexer import scan
from kernlint.analyzer.cpp.tokens import Tokens, string_contents
from kernlint.analyzer.dependencies import matching
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError
from kernlint.analyzer.targets import ASCEND910B, ASCEND950, KIB, Target, chip_named, declared_target

SMALLEST_UB, LARGEST_UB = 118 * KIB, 248 * KIB

_BY_FOLDER = {"arch35": ASCEND950, "a5": ASCEND950, "arch22": ASCEND910B, "arch32": ASCEND910B, "a2a3": ASCEND910B}
_FIRST_GENERATION = "ascend910"
_CHIP_MACROS = (b"NPU_ARCH", b"__CCE_AICORE__", b"__DAV_")
_REGISTER_API = (b"MicroAPI::", b"Reg::", b"__simd_vf__", b"__VEC_SCOPE__", b"__simt_vf__", b"threadIdx.", b"simt_api/")


@dataclass(frozen=True)
class UbRange:
    smallest: int
    """What a rewrite may use."""
    largest: int
    """What a kernel overflows on every chip."""


def infer_target(source: Source, project: Project) -> Target | None:
    if by_folder := chip_of_folder(source.path, project):
        return by_folder
    if _has_mark(source, _REGISTER_API):
        return ASCEND950
    is_only_chip = set(map(chip_named, registered_chips(source.path, project))) == {ASCEND950}
    return ASCEND950 if is_only_chip else _by_build_file(source.path, project)


def other_chip(source: Source, project: Project, chip: Target) -> str | None:
    """Another chip that a file is built for, as it is spelled. A chip's own folder settles the question."""
    if (own := declared_target(source) or chip_of_folder(source.path, project)) and own is not chip:
        return own.name
    if chip_of_folder(source.path, project):
        return None
    names = registered_chips(source.path, project) or declared_chips(source.path, project)
    other = next((name for name in names if chip_named(name) is not chip), None)
    return other or ("the chips that its `#if` lines test for" if _has_mark(source, _CHIP_MACROS) else None)


def ub_range(source: Source, project: Project, chosen: Target | None) -> UbRange:
    """A target that the user chose decides; otherwise the folder, the operator's chips, or the build file."""
    target = chosen or chip_of_folder(source.path, project)
    sizes = [target.ub_bytes] if target else _registered_sizes(source.path, project)
    if not sizes and (sizes := list(map(_ub_bytes, declared_chips(source.path, project)))):
        # The build names only a default, and this file has code for other chips too.
        sizes += [LARGEST_UB] if _has_mark(source, _REGISTER_API + _CHIP_MACROS) else []
    return UbRange(min(sizes), max(sizes)) if sizes else UbRange(SMALLEST_UB, LARGEST_UB)


def served_chips(entry: Path, part: Path, project: Project, chosen: Target | None) -> list[Target]:
    """Those on which an entry point may run the code in `part`. Empty if one of them is not known."""
    target = chosen or chip_of_folder(part, project) or chip_of_folder(entry, project)
    chips = [target] if target else list(dict.fromkeys(map(chip_named, registered_chips(entry, project))))
    known = [chip for chip in chips if chip and chip.family == "ascend"]
    return known if len(known) == len(chips) else []


def _has_mark(source: Source, marks: tuple[bytes, ...]) -> bool:
    """Outside comments. Every lint asks, so the file is not split into tokens."""
    present = [mark for mark in marks if mark in source.data]
    code = scan(source.data).code if present else b""
    return any(mark in code for mark in present)


def chip_of_folder(path: Path, project: Project) -> Target | None:
    folders = path.parts[len(project.root.parts) - 1 : -1]
    return next((_BY_FOLDER[name] for name in reversed(folders) if name in _BY_FOLDER), None)


def _by_build_file(path: Path, project: Project) -> Target | None:
    chips = set(map(chip_named, declared_chips(path, project)))
    return chips.pop() if len(chips) == 1 else None


def declared_chips(path: Path, project: Project) -> list[str]:
    """The chips that CMake builds a file for, as it spells them. `chip_named` may not know them."""
    if not any(cmake_folders(path, project)):
        return []
    from kernlint.analyzer.build.builds import build_of
    from kernlint.analyzer.build.cmake_chips import chips_of

    return chips_of(path, build_of(path, project), project)


def registered_chips(path: Path, project: Project) -> list[str]:
    """The chips that a kernel file's operator is defined for."""
    host = host_folder(path)
    if host is None:
        return []
    # A generated project keeps each definition with its tiling, in a file named as its kernel is.
    generated = [host / f"{path.stem}.cpp"] if project.exists(host / f"{path.stem}.cpp") else matching(host, "*.cpp")
    definitions = matching(host, "*_def.cpp") or generated
    return list(dict.fromkeys(chip for definition in definitions for chip in _added_configs(definition, project)))


def _added_configs(path: Path, project: Project) -> list[str]:
    def read(_: Source) -> list[str]:
        code = lexed(project, path).code
        arguments = (
            Tokens(code[code.index(b"AddConfig") :]).first_arguments("AddConfig") if b"AddConfig" in code else []
        )
        return list(filter(None, map(string_contents, arguments)))

    try:
        return project.derived(path, "build.added-configs", read) if project.exists(path) else []
    except SourceError:
        return []


def _registered_sizes(path: Path, project: Project) -> list[int]:
    return [_ub_bytes(name) for name in registered_chips(path, project)]


def _ub_bytes(name: str) -> int:
    if chip := chip_named(name):
        return chip.ub_bytes
    return LARGEST_UB if name == _FIRST_GENERATION else SMALLEST_UB


def serves_first_generation(source: Source, project: Project) -> bool:
    """Whether the operator registers the Ascend 910, which has half as many event IDs as its successors."""
    return _FIRST_GENERATION in registered_chips(source.path, project)
