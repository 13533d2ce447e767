"""Where a file's build is described. This needs no CMake reader, so a project without CMake never loads one."""

from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.project import Project

LISTS = "CMakeLists.txt"

_LEVELS = 4
"""How far above a file, or above another CMakeLists.txt, the next one may be."""


def host_folder(path: Path) -> Path | None:
    """The `op_host` folder of the operator that a kernel file belongs to."""
    return next((folder.parent / "op_host" for folder in path.parents if folder.name == "op_kernel"), None)


def is_in_reach(folder: Path, project: Project) -> bool:
    # Outside a repository the root is only the file's own folder, and its build is often the one above.
    return folder.is_relative_to(project.root) or folder == project.root.parent


def cmake_folders(path: Path, project: Project) -> Iterator[Path]:
    """Those above a file that have a CMakeLists.txt, nearest first."""
    gap = 0
    for folder in path.parents:
        if gap == _LEVELS or not is_in_reach(folder, project):
            return
        gap = 0 if project.exists(folder / LISTS) else gap + 1
        if gap == 0:
            yield folder
