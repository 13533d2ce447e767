"""An operator's folder, and what it says about how its kernel and its kernel unit tests are built."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernlint.analyzer.build.builds import configured
from kernlint.analyzer.build.cmake import Extent
from kernlint.analyzer.build.compilation import defines_in
from kernlint.analyzer.build.operator_flags import plain_name
from kernlint.analyzer.project import Project, walk_tree
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import ASCEND910B, ASCEND950, Target

TESTS = Path("tests/ut/op_kernel")

_HALVES = ("op_host", "op_kernel")
_ROOT_FROM_BUILD = "../../../.."
_COMMENT_OR_STRING = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_BUILDING_TESTS = {"UT_TEST_ALL": "ON", "OP_KERNEL_UT": "ON", "UT_DONE": "OFF"}
_CHIP_DEFINES = frozenset({"__CCE_AICORE__", "__NPU_ARCH__"})
_TILING_STRUCT = re.compile(r"BEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)END_TILING_DATA_DEF", re.DOTALL)
_TILING_FIELD = re.compile(r"TILING_DATA_FIELD_DEF(_ARR)?(?:_STRUCT)?\s*\(([^;]*?)\)\s*(?:;|$)", re.MULTILINE)
_REGISTERED = re.compile(r"REGISTER_TILING_DATA_CLASS\s*\(\s*[A-Za-z0-9]+\s*,\s*(\w+)\s*\)")
_TENSOR = re.compile(r'\b(?:Input|Output)\("(\w+)"\)[^;]*?\.DataType(?:List)?\(\{([^}]*)\}')
_CPP_TYPES = {"FLOAT": "float", "FLOAT16": "half", "BF16": "bfloat16_t", "BOOL": "bool"}
_OWN_TILING = re.compile(r"define\s+GET_TILING_DATA\b|^REGISTER_TILING_DEFAULT", re.MULTILINE)
_WORD = re.compile(r"\w+")
_DEFINED = re.compile(r"\b(?:struct|class|using)\s+(?:alignas\(\d+\)\s*)?(\w+)\s*[{:=]")
_CONSTANT = re.compile(r"\b(?:const|constexpr)\s+[\w:]+\s+(\w+)\s*=\s*(\d+)\w*\s*;")


def code_of(project: Project, path: Path) -> str:
    """A C++ file without its comments; empty if it cannot be read."""
    return _COMMENT_OR_STRING.sub(lambda match: match.group(1) or " ", _text(project, path))


def _text(project: Project, path: Path) -> str:
    try:
        return "\n".join(project.source(path).data.decode("utf-8-sig", errors="replace").splitlines())
    except SourceError:
        return ""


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
        has_both = all((folder / half).is_dir() for half in _HALVES)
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
        return sorted((self.folder / "op_kernel").rglob("*.cpp"))

    def golden_file(self) -> str:
        """The reference for the vendor's test kit; empty if there is none."""
        return str(next(iter(sorted((self.folder / "tests" / "assets").glob("golden*.py"))), ""))

    def tests(self) -> list[Path]:
        return sorted([*(self.folder / TESTS).glob("test_*.cpp"), *(self.folder / TESTS).glob("arch*/test_*.cpp")])

    def include_paths(self, project: Project) -> tuple[Path, ...]:
        return self.folder / TESTS, project.root / TESTS, self.folder / "op_kernel"

    def data_folders(self, project: Project, test: Path) -> dict[str, Path]:
        """The scripts that make the inputs, which tests use in place or copy from the source tree."""
        scripts = (script for folder in {self.folder / TESTS, test.parent} for script in folder.glob("*/*.py"))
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
        return found[:1] or sorted(kernels.glob("*.cpp"))[:1] or self.kernel_files()[:1]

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
        user_code = "".join(code_of(project, file) for file in compiled)
        lacking = set(re.findall(r"\bDTYPE_\w+", user_code))
        lacking -= set(re.findall(r"\b(?:define|typename|class|using)\s+(DTYPE_\w+)", user_code))
        definitions = "".join(code_of(project, file) for file in sorted((self.folder / "op_host").glob("*_def.cpp")))
        types: dict[str, str] = {}
        for tensor, listed in _TENSOR.findall(definitions):
            name, choices = f"DTYPE_{tensor.upper()}", re.findall(r"\bDT_(\w+)", listed)
            if name in lacking and choices:
                choice = "FLOAT" if "FLOAT" in choices else choices[0]
                types.setdefault(name, _CPP_TYPES.get(choice, f"{choice.lower()}_t"))
        return types

    def tiling_structs(self, project: Project, compiled: list[Path]) -> str:
        """The structs that the vendor's build generates from the host code, if `compiled` uses and lacks them."""
        operators = dict.fromkeys([self, *filter(None, map(Operator.around, compiled))])
        headers = (header for operator in operators for header in sorted((operator.folder / "op_host").rglob("*.h")))
        code = "\n".join(code_of(project, header) for header in headers)
        user_code = "".join(code_of(project, file) for file in compiled)
        constants = dict(_CONSTANT.findall(code))
        structs = {name: " ".join(_fields(body, constants)) for name, body in _TILING_STRUCT.findall(code)}
        default = next((name for name in _REGISTERED.findall(code) if name in structs), None)
        defined, used = set(_DEFINED.findall(user_code)), set(_WORD.findall(user_code))
        if default and not _OWN_TILING.search(user_code):
            used.add(default)
        lines = [f"struct {default};", f"using KlTilingData = {default};"] if default in used else []
        for name, fields in reversed(structs.items()):
            if name in used and name not in defined:
                used.update(_WORD.findall(fields))
                lines.insert(0, f"struct {name} {{ {fields} }};")
        return "\n".join(lines)


def _build(arguments: str) -> Build:
    defines = {name: value for name, value in defines_in(arguments.split()).items() if name not in _CHIP_DEFINES}
    return Build(ASCEND950 if re.search(r"\bascend950", arguments, re.IGNORECASE) else ASCEND910B, defines)


def _fields(body: str, constants: dict[str, str]) -> Iterator[str]:
    for is_array, arguments in _TILING_FIELD.findall(body):
        kind, *rest = (argument.strip() for argument in arguments.split(","))
        if is_array and len(rest) == 2:
            length = re.sub(r"\w+", lambda word: constants.get(word.group(), word.group()), rest[0])
            yield f"{kind} {rest[1]}[{length}];"
        elif rest:
            yield f"{kind} {rest[0]};"


def _members(folder: Path) -> list[str]:
    stems = [file.stem for file in sorted(folder.glob("op_kernel/*.cpp")) if (folder / "op_host" / file.name).is_file()]
    return stems if len(stems) > 1 else []
