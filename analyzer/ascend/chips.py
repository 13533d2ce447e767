"""Which chips a kernel is built for, and so how much UB it can count on."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError
from kernlint.analyzer.targets import ASCEND910B, ASCEND950, KIB, Target, chip_named

SMALLEST_UB, LARGEST_UB = 118 * KIB, 248 * KIB

_BY_FOLDER = {"arch35": ASCEND950, "a5": ASCEND950, "arch22": ASCEND910B, "arch32": ASCEND910B, "a2a3": ASCEND910B}
_FIRST_GENERATION = "ascend910"
_REGISTER_API = re.compile(rb"MicroAPI::|Reg::|__simd_vf__|__VEC_SCOPE__|__simt_vf__")


@dataclass(frozen=True)
class UbRange:
    smallest: int
    """What a rewrite may use."""
    largest: int
    """What a kernel overflows on every chip."""


def infer_target(source: Source, project: Project) -> Target | None:
    by_folder = _by_folder(source.path, project)
    return by_folder or (ASCEND950 if _REGISTER_API.search(source.data) else _by_build_file(source.path, project))


def ub_range(source: Source, project: Project, chosen: Target | None) -> UbRange:
    """A target that the user chose decides; otherwise the folder, the operator's chips, or the build file."""
    target = chosen or _by_folder(source.path, project)
    sizes = [] if target else _registered_sizes(source.path, project)
    if not sizes and (target := target or _by_build_file(source.path, project)):
        sizes = [target.ub_bytes]
    return UbRange(min(sizes), max(sizes)) if sizes else UbRange(SMALLEST_UB, LARGEST_UB)


def host_folder(path: Path) -> Path | None:
    """The `op_host` folder of the operator that a kernel file belongs to."""
    return next((folder.parent / "op_host" for folder in path.parents if folder.name == "op_kernel"), None)


def _by_folder(path: Path, project: Project) -> Target | None:
    folders = path.parts[len(project.root.parts) - 1 : -1]
    return next((_BY_FOLDER[name] for name in reversed(folders) if name in _BY_FOLDER), None)


def _text(path: Path, project: Project) -> bytes:
    try:
        return project.source(path).data if project.exists(path) else b""
    except SourceError:
        return b""


def _by_build_file(path: Path, project: Project) -> Target | None:
    for folder in path.parents[:3]:
        if flags := set(re.findall(rb"dav[-_]\d{4}", _text(folder / "CMakeLists.txt", project))):
            return chip_named(flags.pop().decode()) if len(flags) == 1 else None
        if folder == project.root:
            break
    return None


def registered_chips(path: Path, project: Project) -> list[str]:
    """The chips that a kernel file's operator is defined for."""
    host = host_folder(path)
    text = b"".join(_text(definition, project) for definition in sorted(host.glob("*_def.cpp"))) if host else b""
    return re.findall(r'AddConfig\s*\(\s*"(\w+)"', text.decode("latin-1"))


def _registered_sizes(path: Path, project: Project) -> list[int]:
    return [_ub_bytes(name) for name in registered_chips(path, project)]


def _ub_bytes(name: str) -> int:
    if chip := chip_named(name):
        return chip.ub_bytes
    return LARGEST_UB if name == _FIRST_GENERATION else SMALLEST_UB


def serves_first_generation(source: Source, project: Project) -> bool:
    """Whether the operator registers the Ascend 910, which has half as many event IDs as its successors."""
    host = host_folder(source.path)
    definitions = sorted(host.glob("*_def.cpp")) if host else []
    return any(b'"ascend910"' in project.source(path).data for path in definitions)
