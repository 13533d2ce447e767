"""Follows a project's CMake files as CMake would, running nothing. What depends on the machine is unknown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.build.cmake_conditions import holds
from kernlint.analyzer.build.cmake_syntax import CMakeCommand, parsed
from kernlint.analyzer.build.cmake_targets import CMakeFolder, Targets, Usage
from kernlint.analyzer.build.cmake_values import UNKNOWN, Word, doubted, items, merged, words
from kernlint.analyzer.build.cmake_variables import assignments, keyword_values
from kernlint.analyzer.build.folders import LISTS
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError

_VENDOR_CALLS = frozenset(
    {"add_ops_compile_options", "npu_op_kernel_options", "add_kernel_sources", "addoptestcase"}
    | {"add_modules_sources", "add_all_modules_sources"}
)
_OF_THE_MACHINE = re.compile(
    r"CMAKE_(\w*_(DIR|VERSION|PREFIX|FLAGS)|(SYSTEM|HOST|SIZEOF|\w+_COMPILER)\w*|VERSION|GENERATOR)|PROJECT_\w+"
    r"|UNIX|LINUX|APPLE|WIN32|MSVC"
)
_MOST_COMMANDS, _MOST_FOLDERS = 20_000, 24
"""From each of the folders that must be read. A collection of samples has hundreds that do not matter."""
_DEEPEST = 60

Variables = dict[str, str | None]


class VendorCommand(NamedTuple):
    """One of the vendor's commands for operators, which is recorded and not entered."""

    name: str
    arguments: list[str]
    is_certain: bool


@dataclass
class CMakeBuild:
    is_whole: bool = True
    targets: Targets = field(default_factory=Targets)
    folders: dict[Path, CMakeFolder] = field(default_factory=dict)
    calls: list[VendorCommand] = field(default_factory=list)
    custom_commands: dict[Path, list[list[str]]] = field(default_factory=dict)
    """The arguments of each `add_custom_command`, by folder."""


class _Leave(Enum):
    RETURN = auto()
    BREAK = auto()
    CONTINUE = auto()


class Extent(NamedTuple):
    """How much of a build to read."""

    top: Path
    parts: tuple[Path, ...] = ()
    """Folders to read even if nothing adds them, outermost first. What the last one adds is read too."""
    is_whole: bool = True
    """False if `top` belongs to a larger build, so that the variables that it does not set are unknown."""
    has_siblings: bool = False
    """Whether to read the other folders that are added on the way, which may hold libraries."""


def configure(project: Project, extent: Extent, cache: Mapping[str, str]) -> CMakeBuild:
    """`cache` holds the `-D` settings."""
    reader = _CMakeInterpreter(project, extent, cache)
    reader.enter(extent.top)
    reader.folder = reader.build.folders[extent.top]
    reader.variables = dict(reader.folder.variables)
    for part in extent.parts:
        reader.enter(part)
    return reader.build


class _CMakeInterpreter:
    def __init__(self, project: Project, extent: Extent, cache: Mapping[str, str]) -> None:
        top, is_whole = extent.top, extent.is_whole
        self.extent = extent
        self.project = project
        self.roots = (project.root, top)
        self.build = CMakeBuild(is_whole)
        self.cache = dict(cache)
        self.folder = CMakeFolder(top, Usage())
        self.variables: Variables = {"CMAKE_SOURCE_DIR": str(top)} if is_whole else {}
        self.for_parent: Variables = {}
        self.definitions: dict[str, CMakeCommand] = {}
        self.is_certain = True
        self.may_have_left: set[_Leave] = set()
        self.commands_left = _MOST_COMMANDS
        self.folders_left = _MOST_FOLDERS
        self.depth = 0

    def lookup(self, name: str) -> str | None:
        if (value := self.variables.get(name)) is not None or (value := self.cache.get(name)) is not None:
            return value
        is_unknown = _OF_THE_MACHINE.fullmatch(name) or (not self.build.is_whole and name.isidentifier())
        return UNKNOWN if is_unknown and name not in self.variables else None

    def enter(self, path: Path) -> None:
        if path in self.build.folders:
            return
        top, parts, is_whole, has_siblings = self.extent
        if path == top or path in parts:
            self.commands_left, self.folders_left = _MOST_COMMANDS, _MOST_FOLDERS
        elif not (is_whole and (has_siblings or (top, *parts)[-1] in path.parents)):
            return
        self.folders_left -= 1
        if self.folders_left < 0:
            return
        outer, self.folder = self.folder, CMakeFolder(path, self.folder.usage + Usage())
        self.build.folders[path] = self.folder
        with self._scope({"CMAKE_CURRENT_SOURCE_DIR": str(path)}):
            self._include(path / LISTS)
            self.folder.variables = {name: self.lookup(name) for name in (*self.cache, *self.variables)}
        self.folder = outer

    @contextmanager
    def _scope(self, own: Mapping[str, str]) -> Iterator[None]:
        outer = self.variables, self.for_parent
        self.variables, self.for_parent = {**self.variables, **own}, {}
        yield
        handed_up = self.for_parent
        self.variables, self.for_parent = outer
        self.variables |= handed_up

    @contextmanager
    def _borrowing(self, own: Mapping[str, str]) -> Iterator[None]:
        """Sets some variables for a while, in the current scope."""
        before = {name: self.variables.get(name) for name in own}
        self.variables |= own
        yield
        self.variables |= before

    def _include(self, path: Path) -> None:
        try:
            commands = parsed(self.project, path) if self.project.exists(path) else ()
        except SourceError:
            return
        with self._borrowing({"CMAKE_CURRENT_LIST_DIR": str(path.parent), "CMAKE_CURRENT_LIST_FILE": str(path)}):
            self._run_to_return(commands)

    def _run_to_return(self, commands: Iterable[CMakeCommand]) -> None:
        outer, self.may_have_left = self.may_have_left, set()
        self._run(commands)
        self.may_have_left = outer

    def _run(self, commands: Iterable[CMakeCommand]) -> _Leave | None:
        was_certain, leave = self.is_certain, None
        self.depth += 1
        for command in commands:
            self.commands_left -= 1
            if self.commands_left < 0 or self.depth > _DEEPEST or leave:
                break
            before = dict(self.variables) if self.may_have_left else None
            leave = self._branch(command) if command.name == "if" else self._command(command)
            if before is not None:
                self._merge([before, self.variables])
            self.is_certain &= not self.may_have_left and command.name != "?"
        self.depth -= 1
        self.is_certain = was_certain
        return leave

    def _merge(self, outcomes: list[Variables]) -> None:
        changed = {name for each in outcomes[1:] for name, _ in each.items() ^ outcomes[0].items()}
        values: dict[str, list[str | None]] = {name: [] for name in changed}
        for outcome in outcomes:
            self.variables = outcome
            for name in changed:
                values[name].append(self.lookup(name))
        self.variables = self.variables | {name: merged(each) for name, each in values.items()}

    def _branch(self, command: CMakeCommand) -> _Leave | None:
        possible: list[tuple[CMakeCommand, ...]] = []
        for arm in (command, *command.others, CMakeCommand("else", ())):
            truth = arm.name == "else" or holds(words(arm.arguments, self.lookup), self.lookup, self._ask)
            possible += [arm.body] if truth is not False else []
            if truth:
                break
        # A build that gets anywhere has taken no arm that stops it.
        possible = [body for body in possible if not any(map(_is_fatal, body))] or possible[:1]
        return self._run_any_of(possible)

    def _run_any_of(self, bodies: list[tuple[CMakeCommand, ...]]) -> _Leave | None:
        if len(bodies) == 1:
            return self._run(bodies[0])
        before, was_certain, outcomes, leaves = self.variables, self.is_certain, [], set()
        self.is_certain = False
        for body in bodies:
            self.variables = dict(before)
            leaves.add(self._run(body))
            outcomes.append(self.variables)
        self.is_certain = was_certain
        self.may_have_left.update(filter(None, leaves))
        self._merge(outcomes)
        return None

    def _ask(self, test: str, operand: str) -> bool | None:
        if test == "TARGET":
            target = self.build.targets.by_name.get(operand)
            return True if target and target.is_declared and target.is_certain else None
        path = self._path(operand)
        if test not in ("EXISTS", "IS_DIRECTORY") or not any(map(path.is_relative_to, self.roots)):
            return None
        is_file = self.project.exists(path)
        return test == "EXISTS" if is_file else os.path.isdir(path)  # noqa: PTH112 - never raises

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder.path / name))

    def _command(self, command: CMakeCommand) -> _Leave | None:
        name, given = command.name, words(command.arguments, self.lookup)
        arguments = [word.text for word in given]
        match name, arguments:
            case "return" | "break" | "continue", _:
                return _Leave[name.upper()]
            case "foreach", [variable, *_]:
                return self._loop(variable, given[1:], command.body)
            case "while", _:
                self._run_any_of([command.body, ()])
                self.may_have_left &= {_Leave.RETURN}
            case "block", _:
                with self._scope({}):
                    return self._run(command.body)
            case "function" | "macro", [defined, *_]:
                self.definitions[defined.lower()] = command
            case "set" | "unset", [variable, *values]:
                self._set(variable, values)
            case "option", [variable, _, *default] if self.variables.get(variable) is None:
                self._set(variable, [*(default or ["OFF"]), "CACHE"])
            case "project", [title, *_]:
                self.variables |= {"PROJECT_NAME": title, "PROJECT_SOURCE_DIR": str(self.folder.path)}
            case "include", [file, *_] if UNKNOWN not in file:
                self._include(self._path(file))
            case "add_subdirectory", [folder, *_] if UNKNOWN not in folder:
                self.enter(self._path(folder))
            case "add_custom_command", _ if self.is_certain:
                self.build.custom_commands.setdefault(self.folder.path, []).append(arguments)
            case _ if name in _VENDOR_CALLS:
                self.build.calls.append(VendorCommand(name, arguments, self.is_certain))
            case _ if name in self.definitions and not name.startswith("ascendc_"):
                return self._call(self.definitions[name], arguments)
            case _:
                self.variables |= assignments(name, arguments, self.lookup, self.folder.path, self.project)
                self.build.targets.apply(name, arguments, self.folder, self.lookup, self.is_certain)
        return None

    def _set(self, name: str, values: list[str]) -> None:
        ends = keyword_values(["", *values], ("", "CACHE", "PARENT_SCOPE"))
        value = ";".join(ends[""]) if ends[""] else None
        if "CACHE" not in ends and "PARENT_SCOPE" not in ends:
            self.variables[name] = value
        elif "PARENT_SCOPE" in ends:
            self.for_parent[name] = value if self.is_certain else doubted(value or "")
        elif name not in self.cache or {"FORCE", "INTERNAL"} & set(ends["CACHE"]):
            self.cache[name] = (value or "") if self.is_certain else doubted(value or "")
            self.variables.pop(name, None)

    def _loop(self, variable: str, given: list[Word], body: tuple[CMakeCommand, ...]) -> _Leave | None:
        values = [word.text for word in given]
        match values:
            case ["RANGE", *bounds] if 0 < len(bounds) < 4 and all(
                each.isdecimal() and len(each) < 4 for each in bounds
            ):
                first, last, step = [0, int(bounds[0]), 1] if len(bounds) == 1 else [*map(int, bounds), 1][:3]
                values = list(map(str, range(first, last + 1, step or 1)))
            case ["RANGE", *_] | ["IN", "ZIP_LISTS", *_]:
                values = [UNKNOWN]
            case ["IN", *rest]:
                named = keyword_values(rest, ("LISTS", "ITEMS"))
                values = [item for name in named.get("LISTS", []) for item in items(self.lookup(name) or "")]
                values += named.get("ITEMS", [])
        leave, was_certain = None, self.is_certain
        for value in values:
            with self._borrowing({variable: value}):
                leave = self._run_any_of([body, ()] if UNKNOWN in value else [body])
            self.may_have_left.discard(_Leave.CONTINUE)
            self.is_certain &= not self.may_have_left
            if leave in (_Leave.RETURN, _Leave.BREAK):
                break
        self.may_have_left.discard(_Leave.BREAK)
        self.is_certain = was_certain
        return leave if leave is _Leave.RETURN else None

    def _call(self, definition: CMakeCommand, arguments: list[str]) -> _Leave | None:
        parameters = definition.arguments[1:]
        own = {f"ARGV{number}": argument for number, argument in enumerate(arguments)}
        own |= {
            "ARGV": ";".join(arguments),
            "ARGN": ";".join(arguments[len(parameters) :]),
            "ARGC": str(len(arguments)),
        }
        own |= zip(parameters, arguments, strict=False)
        if definition.name == "macro":
            with self._borrowing(own):
                return self._run(definition.body)
        with self._scope(own):
            self._run_to_return(definition.body)
        return None


def _is_fatal(command: CMakeCommand) -> bool:
    return command.name == "message" and command.arguments[:1] == ("FATAL_ERROR",)
