"""An operator's folder, and what it says about how its kernel and its kernel unit tests are built."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.build.builds import configured
from kernlint.analyzer.build.cmake import Extent
from kernlint.analyzer.build.compilation import defines_in
from kernlint.analyzer.build.operator_flags import plain_name
from kernlint.analyzer.cpp.includes import tokenized
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.dependencies import is_folder, matching
from kernlint.analyzer.project import Project, walk_tree
from kernlint.analyzer.targets import ASCEND910B, ASCEND950, Target
from kernlint.launches.generated_code import default_types, tiling_structs

TESTS = Path("tests/ut/op_kernel")

_HALVES = ("op_host", "op_kernel")
_ROOT_FROM_BUILD = "../../../.."
_BUILDING_TESTS = {"UT_TEST_ALL": "ON", "OP_KERNEL_UT": "ON", "UT_DONE": "OFF"}
_CHIP_DEFINES = frozenset({"__CCE_AICORE__", "__NPU_ARCH__"})


@dataclass(frozen=True)
class Build:
    target: Target
    defines: dict[str, str]


@dataclass(frozen=True)
class Operator:
    folder: Path
    member: str = ""
    """The stem of its files, in a generated project that holds several operators."""

    @staticmethod
    def around(path: Path) -> Operator | None:
        folders = (folder.parent for folder in path.parents if folder.name == "op_kernel")
        found = next(folders, None)
        if found is None:
            return None
        return Operator(found.parent.parent if found.match(str(TESTS.parent)) else found)

    @staticmethod
    def at(path: Path) -> Operator | None:
        """The operator with host code whose folder is `path`, or whose `op_host` or `op_kernel` holds it."""
        parts = (folder.parent for folder in (path, *path.parents) if folder.name in _HALVES)
        folder = next(parts, path)
        has_both = all(is_folder(folder / half) for half in _HALVES)
        if not has_both or folder.match(str(TESTS.parent)):
            return None
        members = _members(folder)
        return Operator(folder, max(filter(path.stem.startswith, members), key=len, default=next(iter(members), "")))

    @staticmethod
    def under(folder: Path) -> list[Operator]:
        halves = (Path(each) for each, _ in walk_tree(folder) if each.endswith("/op_kernel"))
        found = (each.folder for each in map(Operator.at, halves) if each and each.kernel_files())
        inside = (each for each in dict.fromkeys(found) if each.is_relative_to(folder))
        return [Operator(each, member) for each in inside for member in _members(each) or [""]]

    @property
    def path(self) -> Path:
        """What a user names to mean this operator."""
        return self.folder / "op_kernel" / f"{self.member}.cpp" if self.member else self.folder

    def kernel_files(self) -> list[Path]:
        return matching(self.folder / "op_kernel", "**/*.cpp")

    def golden_file(self) -> str:
        """The reference for the vendor's test kit; empty if there is none."""
        return str(next(iter(matching(self.folder, "tests/assets/golden*.py")), ""))

    def tests(self) -> list[Path]:
        return sorted(matching(self.folder / TESTS, "test_*.cpp") + matching(self.folder / TESTS, "arch*/test_*.cpp"))

    def include_paths(self, project: Project) -> tuple[Path, ...]:
        return self.folder / TESTS, project.root / TESTS, self.folder / "op_kernel"

    def data_folders(self, project: Project, test: Path) -> dict[str, Path]:
        """The scripts that make the inputs, which tests use in place or copy from the source tree."""
        scripts = (script for folder in {self.folder / TESTS, test.parent} for script in matching(folder, "*/*.py"))
        folders = sorted({script.parent for script in scripts})
        in_tree = {f"{_ROOT_FROM_BUILD}/{os.path.relpath(folder, project.root)}": folder for folder in folders}
        return {folder.name: folder for folder in folders} | in_tree

    def build(self, project: Project, prefer_950: bool) -> Build:
        tops = (Extent(folder, is_whole=False) for folder in (self.folder / TESTS, self.folder))
        calls = (call for top in tops for call in configured(top, project, _BUILDING_TESTS).calls)
        builds = [_build(" ".join(call.arguments)) for call in calls if call.name == "addoptestcase"]
        wanted = ASCEND950 if prefer_950 else ASCEND910B
        chosen = next((build for build in builds if build.target is wanted), builds[0] if builds else None)
        return chosen or Build(wanted, {})

    def entry_files(self, project: Project, target: Target, stem: str = "") -> list[Path]:
        """The file that defines the kernel for `target`, if there is one. `stem` is its name, if that is known."""
        name, kernels = stem or self.member or self.folder.name, self.folder / "op_kernel"
        new = [f"{name}_apt.cpp", f"arch35/{name}.cpp", f"arch35/{name}_apt.cpp", f"{name}_arch35.cpp"]
        old = [f"{name}.cpp", f"arch22/{name}.cpp"]
        named = (kernels / file for file in (new + old if target is ASCEND950 else old + new))
        alike = (file for file in self.kernel_files() if plain_name(file.stem) == plain_name(name))
        found = [file for file in (*named, *alike) if project.exists(file)]
        return found[:1] or matching(kernels, "*.cpp")[:1] or self.kernel_files()[:1]

    def tiling_header(self, project: Project) -> Path | None:
        """The test's own definition of the tiling data, or the one that a family of operators shares."""
        for prefix in ("", "test_"):
            if project.exists(own := self.folder / TESTS / f"{prefix}{self.folder.name}_tiling_def.h"):
                return own
        family = self.folder.parent
        if family.name != "foreach":
            return None
        shared = family / "foreach_abs" / TESTS / "foreach_abs_tiling_def.h"
        return shared if project.exists(shared) else None

    def default_types(self, project: Project, compiled: list[Path]) -> dict[str, str]:
        """The `DTYPE_*` that `compiled` uses and lacks: float where the operator takes it, else its first type."""
        definitions = matching(self.folder, "op_host/*_def.cpp")
        return default_types(_tokenized(project, definitions), _tokenized(project, compiled))

    def tiling_structs(self, project: Project, compiled: list[Path]) -> str:
        """The structs that the vendor's build generates from the host code, if `compiled` uses and lacks them."""
        operators = dict.fromkeys([self, *filter(None, map(Operator.around, compiled))])
        headers = (header for operator in operators for header in matching(operator.folder, "op_host/**/*.h"))
        return tiling_structs(_tokenized(project, headers), _tokenized(project, compiled))


def _tokenized(project: Project, files: Iterable[Path]) -> list[Tokens]:
    return [tokenized(project, file) for file in files]


def _build(arguments: str) -> Build:
    defines = {name: value for name, value in defines_in(arguments.split()).items() if name not in _CHIP_DEFINES}
    return Build(ASCEND950 if re.search(r"\bascend950", arguments, re.IGNORECASE) else ASCEND910B, defines)


def _members(folder: Path) -> list[str]:
    hosts = {file.stem for file in matching(folder, "op_host/*.cpp")}
    stems = [file.stem for file in matching(folder, "op_kernel/*.cpp") if file.stem in hosts]
    return stems if len(stems) > 1 else []
