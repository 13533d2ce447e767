"""Which files make up an operator's host code for a chip, and where the rest of its repository defines a symbol."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from kernlint.analyzer.build.builds import build_of, chip_settings
from kernlint.analyzer.build.cmake_variables import keyword_values
from kernlint.analyzer.cpp.atvoss import atvoss_sources
from kernlint.analyzer.cpp.includes import lexed, tokenized
from kernlint.analyzer.cpp.skimming import owner_of, skim
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import Target

_SUFFIXES = (".cpp", ".cc", ".cxx")
_FOLDERS_OF = {3510: ("arch35",), 2201: ("arch22", "arch32"), 2002: ("arch20",), 3002: ("arch30", "arch31")}
_ARCHITECTURE = re.compile(r"(?:^|_)(arch\d\d)(?:$|[_.])")
_NOT_HOST_CODE = re.compile(r"(?:^|/)(?:op_api|config|build|build_out|tests?|framework|op_graph|op_kernel\w*)/|aclnn_")
_KEYWORDS = ("OPTYPE", "ACLNNTYPE", "DEPENDENCIES", "COMPUTE_UNIT", "TILING_DIR", "DIR", "DISABLE_IN_OPP", "HOSTCPU")


def _passes_on(tokens: Tokens, names: set[str]) -> bool:
    """Whether one of the names, bare or quoted, is the first argument of something."""
    uses = tokens.find(*names, *(f'"{name}"' for name in names))
    return any(tokens[index - 1] == "(" and tokens[index + 1] in (",", ")") for index in uses)


@lru_cache(maxsize=1024)
def _defined_names(code: bytes) -> set[tuple[str, str]]:
    """The functions and variables that a file defines, each after the class or namespace that qualifies it, if any."""
    tokens, names = Tokens(code), set()
    for declared in skim(tokens):
        if declared.function:
            name = declared.function.name
            # Without a body it may be a variable with arguments, but is more likely a prototype.
            if not declared.has_body and tokens[declared.head.stop] != "=":
                continue
        else:
            name = next((at for at in declared.head if tokens[at + 1] == "["), declared.head[-1])
        names.add((owner_of(tokens, name), "~" * (tokens[name - 1] == "~") + tokens[name]))
    return names


class HostSources:
    def __init__(self, folder: Path, project: Project, chip: Target) -> None:
        self.folder = folder
        self._project = project
        self._chip = chip
        self._listings: dict[Path, list[Path]] = {}

    @cached_property
    def library(self) -> Path | None:
        """The root of the operator library that holds this operator, and shares its `common` folder with it."""
        for above in self.folder.parents:
            if (above / "common" / "inc").is_dir():
                return above
            if (above / ".git").exists():
                break
        return None

    @property
    def include_paths(self) -> list[Path]:
        """Those that the vendor's build scripts give."""
        own = [self.folder / "op_host", self.folder, self.folder.parent]
        if self.library is None:
            return own
        common = self.library / "common" / "inc"
        return [*own, self.library, common, common / "op_host"]

    def own(self) -> list[Path]:
        """The operator's files that register something, tiling first. The others are built if they are called."""
        found = [path for path in self._under(self.folder / "op_host") if self._registers(path)]
        names = {name for path in found for name in self._tokens(path).first_arguments("OP_ADD")}
        if names:
            # One file may register the tiling of a family of operators.
            others = (path for folder in self._dependencies for path in self._under(folder / "op_host"))
            found += [path for path in others if _passes_on(self._tokens(path), names) and self._registers(path)]
        return sorted(dict.fromkeys(found), key=lambda path: "tiling" not in path.name)

    def tests(self) -> list[Path]:
        found = self._under(self.folder / "tests" / "ut" / "op_host")
        return [path for path in found if "tiling" in path.name and not self._names_another_chip(path.name)]

    def is_needed(self, path: Path) -> bool:
        """Whether the tiling could be silently different without the file. What it merely defines is missed aloud."""
        return self._decides_tiling(path) and not self._names_another_chip(path.name)

    def definers(self, names: Iterable[str], headers: Iterable[Path]) -> dict[str, list[Path]]:
        """For each symbol, as C++ spells it, the nearest files that seem to define it. `headers` are those in use."""
        folders = [self.folder / "op_host"]
        folders += sorted({folder for header in headers for folder in header.parents if folder.name == "op_host"})
        folders += [folder / "op_host" for folder in self._dependencies]
        folders += [self.library / "common" / "src"] if self.library else []
        folders += sorted({folder for header in headers for folder in atvoss_sources(header)})
        beside = [twin for header in headers for twin in self._beside(header)]
        candidates = list(dict.fromkeys([*beside, *(path for folder in folders for path in self._under(folder))]))
        return {name: list(self._defining(name, candidates)) for name in names}

    def _tokens(self, path: Path) -> Tokens:
        return tokenized(self._project, path)

    def _registers(self, path: Path) -> bool:
        if re.search(r"tiling|infer|_def\b", path.name) and path.is_relative_to(self.folder):
            return True
        tokens = self._tokens(path)
        callbacks = tokens.invocations(*(text for text in tokens.distinct if text.startswith("IMPL_OP")))
        return bool(callbacks) or self._decides_tiling(path)

    def _decides_tiling(self, path: Path) -> bool:
        try:
            self._project.source(path)
        except SourceError:
            return True  # It may matter, and compiling it says what is wrong.
        tokens = self._tokens(path)
        macros = tokens.invocations("OP_ADD", *(text for text in tokens.distinct if "REG" in text))
        return any(tokens.starts_line(each.name) for each in macros) or any(
            tokens[each.name - 1] == "." for each in tokens.invocations("Tiling")
        )

    def _beside(self, header: Path) -> list[Path]:
        twins = (header.with_suffix(suffix) for suffix in _SUFFIXES if header.suffix not in _SUFFIXES)
        return [twin for twin in twins if self._is_for_chip(twin, twin.parent.parent) and self._project.exists(twin)]

    def _defining(self, symbol: str, candidates: list[Path]) -> Iterator[Path]:
        plain = re.sub(r"\[abi:\w+\]|\(.*", "", symbol)
        while plain != (simpler := re.sub(r"<[^<>]*>", "", plain)):
            plain = simpler
        scope, name = ["", *re.split(r"::| ", plain)][-2:]
        is_class = symbol.startswith(("vtable for", "typeinfo for", "VTT for"))
        scope = "" if is_class else scope
        for path in candidates:
            try:
                code = lexed(self._project, path).code
            except SourceError:
                continue
            if name.encode() in code and scope.encode() in code:
                defined = _defined_names(code)
                if any(owner == name if is_class else own == name and owner in ("", scope) for owner, own in defined):
                    yield path

    def _under(self, folder: Path) -> list[Path]:
        if folder not in self._listings:
            paths = set(self._project.files_under(folder))
            paths |= {path for path in self._project.overlay if path.is_relative_to(folder)}
            sources = (path for path in sorted(paths) if path.suffix in _SUFFIXES)
            self._listings[folder] = [path for path in sources if self._is_for_chip(path, folder)]
        return self._listings[folder]

    def _is_for_chip(self, path: Path, top: Path) -> bool:
        inner = path.relative_to(top)
        return not _NOT_HOST_CODE.search(inner.as_posix()) and not any(
            map(self._names_another_chip, inner.parent.parts)
        )

    def _names_another_chip(self, name: str) -> bool:
        match = _ARCHITECTURE.search(name)
        return match is not None and match[1] not in self._architectures

    @cached_property
    def _architectures(self) -> tuple[str, ...]:
        folders = dict(zip(self._cmake.get("COMPUTE_UNIT", ()), self._cmake.get("TILING_DIR", ()), strict=False))
        chosen = folders.get(self._chip.name, "")
        return (chosen,) if _ARCHITECTURE.fullmatch(chosen) else _FOLDERS_OF[self._chip.architecture]

    @cached_property
    def _dependencies(self) -> list[Path]:
        """The folders of the operators that its CMake names."""
        groups = [self.folder.parent, *self._groups()]
        found = []
        for name in self._cmake.get("DEPENDENCIES", ()):
            found += [group / name for group in groups if (group / name / "op_host").is_dir()][:1]
        return found

    def _groups(self) -> list[Path]:
        return [self.library / name for name in self._project.listing(self.library)[0]] if self.library else []

    @cached_property
    def _cmake(self) -> dict[str, list[str]]:
        """The arguments with which the operator's CMake adds its host code, by keyword."""
        kernel = self.folder / "op_kernel" / f"{self.folder.name}.cpp"
        calls = build_of(kernel, self._project, chip_settings(self._chip)).calls
        given = (argument for call in calls if call.name.endswith("modules_sources") for argument in call.arguments)
        return keyword_values(given, _KEYWORDS)
