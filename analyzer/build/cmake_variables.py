"""The CMake commands that only set variables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from kernlint.analyzer.build.cmake_values import UNKNOWN, Lookup, items
from kernlint.analyzer.project import Project

_SETS_VARIABLES = re.compile(
    r"(find|get|try|check)_\w+|string|list|file|math|execute_process|cmake_path|separate_arguments"
)
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".asc", ".cce")
_MOST_FOLDERS = 200


def assignments(name: str, arguments: list[str], lookup: Lookup, folder: Path, project: Project) -> dict[str, str]:
    """What a command in `folder` assigns. One that we do not follow makes unknown whatever it may have set."""

    def listed(variable: str) -> list[str]:
        return items(lookup(variable) or "")

    match name, arguments:
        case "list", ["APPEND", variable, *added]:
            return {variable: ";".join(listed(variable) + added)}
        case "list", ["PREPEND", variable, *added]:
            return {variable: ";".join(added + listed(variable))}
        case "list", ["REMOVE_ITEM", variable, *removed] if UNKNOWN not in "".join(removed):
            return {variable: ";".join(item for item in listed(variable) if item.lstrip(UNKNOWN) not in removed)}
        case "list", ["REMOVE_DUPLICATES", variable]:
            return {variable: ";".join(dict.fromkeys(listed(variable)))}
        case "list", ["SORT", variable]:
            return {variable: ";".join(sorted(listed(variable)))}
        case "list", ["FILTER", variable, "INCLUDE" | "EXCLUDE" as mode, "REGEX", pattern] if _is_regex(pattern):
            kept = (item for item in listed(variable) if bool(re.search(pattern, item)) == (mode == "INCLUDE"))
            return {variable: ";".join(kept)}
        case "list", ["LENGTH" | "GET" | "FIND" | "JOIN" | "SUBLIST" as query, variable, *rest, result]:
            return {result: _answer(query, listed(variable), rest)}
        case "string", ["APPEND", variable, *added]:
            return {variable: (lookup(variable) or "") + "".join(added)}
        case "string", ["TOLOWER" | "TOUPPER" as case, text, result]:
            return {result: text.lower() if case == "TOLOWER" else text.upper()}
        case "string", ["REPLACE", old, new, result, *texts] if old and UNKNOWN not in old and len(new) < 100:
            return {result: "".join(texts).replace(old, new)}
        case "get_filename_component", [result, path, part, *_] if UNKNOWN not in path:
            return {result: _component(path, part, folder)}
        case "aux_source_directory", [directory, result]:
            found = _glob(folder, [f"{directory}/*"], False, project)
            return {result: ";".join(listed(result) + [file for file in found if file.endswith(_SOURCE_SUFFIXES)])}
        case "file", ["GLOB" | "GLOB_RECURSE" as how, result, *rest]:
            named = keyword_values(["", *rest], ("", "RELATIVE", "LIST_DIRECTORIES", "CONFIGURE_DEPENDS"))
            patterns = [each for key, values in named.items() for each in values[key.startswith(("REL", "LIST")) :]]
            found = _glob(folder, patterns, how == "GLOB_RECURSE", project)
            for base in named.get("RELATIVE", [])[:1]:
                found = [UNKNOWN if UNKNOWN in file + base else os.path.relpath(file, folder / base) for file in found]
            return {result: ";".join(found)}
        case "cmake_parse_arguments", [prefix, flags, single, several, *given] if prefix != "PARSE_ARGV":
            named = keyword_values(given, items(f"{flags};{single};{several}"))
            switches = {f"{prefix}_{flag}": str(flag in named).upper() for flag in items(flags)}
            return {f"{prefix}_{key}": ";".join(values) for key, values in named.items()} | switches
        case "find_package", [package, *_]:
            return {f"{package}_FOUND": UNKNOWN}
    return dict.fromkeys(filter(str.isidentifier, arguments), UNKNOWN) if _SETS_VARIABLES.fullmatch(name) else {}


def keyword_values(arguments: Iterable[str], keywords: Sequence[str]) -> dict[str, list[str]]:
    """The arguments that follow each keyword."""
    found: dict[str, list[str]] = {}
    current: list[str] = []
    for argument in arguments:
        if argument in keywords:
            current = found.setdefault(argument, [])
        else:
            current.append(argument)
    return found


def _is_regex(pattern: str) -> bool:
    try:
        return UNKNOWN not in re.compile(pattern).pattern
    except re.error:
        return False


def _answer(query: str, values: list[str], operands: list[str]) -> str:
    match query, operands:
        case _ if UNKNOWN in "".join(values + operands):
            pass
        case "LENGTH", []:
            return str(len(values))
        case "FIND", [item]:
            return str(values.index(item) if item in values else -1)
        case "JOIN", [glue]:
            return glue.join(values)
        case "GET", [index] if re.fullmatch(r"-?[0-9]{1,9}", index) and -len(values) <= int(index) < len(values):
            return values[int(index)]
    return UNKNOWN


def _component(path: str, part: str, folder: Path) -> str:
    directory, _, name = path.rpartition("/")
    whole = os.path.normpath(folder / path)
    parts = {"DIRECTORY": directory, "PATH": directory, "NAME": name, "NAME_WE": name.partition(".")[0]}
    return (parts | {"ABSOLUTE": whole, "REALPATH": whole}).get(part, UNKNOWN)


def _glob(folder: Path, patterns: list[str], is_recursive: bool, project: Project) -> list[str]:
    found = []
    for pattern in patterns:
        path = Path(os.path.normpath(folder / pattern))
        if UNKNOWN in pattern or "*" in str(path.parent):
            found.append(UNKNOWN)
            continue
        folders = [path.parent]
        for each in folders:
            inner, files = project.listing(each)
            names = files if is_recursive else inner + files
            found += (str(each / name) for name in sorted(names) if fnmatchcase(name, path.name))
            folders += (each / name for name in inner if is_recursive)
            if len(folders) > _MOST_FOLDERS:
                found.append(UNKNOWN)
                break
    return found
