"""Finds included files without a compile database. An include that is not found is normal."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from kernlint.analyzer.cpp.atvoss import atvoss_name, atvoss_places
from kernlint.analyzer.cpp.directives import Include, Lexed, lex
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.dependencies import Search, depend_on_search, unrecorded
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError

MAX_INCLUDE_DEPTH = 200

_TOOLKIT_HEADER = re.compile(
    r"(?:acl|lib|adv_api|basic_api|simt_api|c_api|kernel_tiling|tiling|platform|register|graph|exe_graph|ascendc)/"
    r"|utils/(?:debug/asc_|std/)|kernel_(?:operator|tpipe|tensor|basic_intf|type|utils|common|log)\w*\.h$"
)


def lexed(project: Project, path: Path) -> Lexed:
    return project.derived(path, "cpp.lexed", lambda source: lex(source.data))


def tokenized(project: Project, path: Path) -> Tokens:
    """With the directives and every `#if` arm. Empty if the file cannot be read."""
    try:
        return project.derived(path, "cpp.tokens", lambda source: Tokens(source.data))
    except SourceError:
        return Tokens(b"")


def resolve_include(
    project: Project, includer: Path, include: Include, include_paths: Sequence[Path] = ()
) -> Path | None:
    """Beside the includer, on the configured paths, or else the nearest file in the project whose path ends so."""
    name = include.name.replace("\\", "/")
    for folder in (includer.parent, *include_paths) if include.quoted else include_paths:
        candidate = _joined(folder, name)
        if project.exists(candidate):
            return candidate
    if library_name := atvoss_name(name):
        name = library_name
        places = (place for folder in include_paths for place in atvoss_places(name, folder))
        if found := next(filter(project.exists, places), None):
            return found
    if _TOOLKIT_HEADER.match(name) or not (include.quoted or "/" in name) or "." not in name:
        return None
    parts = tuple(part for part in name.split("/") if part not in ("", ".", ".."))
    namesakes = project.files_named(parts[-1]) if parts else []
    candidates = [path for path in namesakes if path.parts[-len(parts) :] == parts]
    if not candidates and name.startswith(".."):
        # Build systems copy sibling operators side by side, without their `op_kernel` folders.
        candidates = (
            [path for path in namesakes if path.parts[-len(parts) - 1 :] == (parts[0], "op_kernel", *parts[1:])]
            or [path for path in namesakes if set(parts) <= set(path.parts)]
            or namesakes[: len(namesakes) == 1]
        )
    if "op_kernel" in includer.parts:
        # An operator's host code often has a header of the same name.
        candidates = [path for path in candidates if "op_host" not in path.parts] or candidates
    ranked = sorted((-_shared_folders(path, includer), path) for path in candidates if path != includer)
    if not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
        return None
    return ranked[0][1]


@lru_cache(maxsize=8192)
def _joined(folder: Path, name: str) -> Path:
    """Building a path, and hashing it for the first time, takes longer than looking for the file."""
    return Path(os.path.normpath(folder / name))


def _shared_folders(first: Path, second: Path) -> int:
    return next((index for index, (a, b) in enumerate(zip(first.parts, second.parts, strict=False)) if a != b), 0)


def direct_includes(project: Project, path: Path, include_paths: Sequence[Path] = ()) -> list[Path]:
    resolved = (resolve_include(project, path, include, include_paths) for include in lexed(project, path).includes)
    return [header for header in resolved if header is not None]


def include_closure(project: Project, path: Path, include_paths: Sequence[Path] = ()) -> list[Path]:
    """`path` and every readable file that it includes, nearest first."""
    closure = [path]
    seen = {path}
    level = [path]
    for _ in range(MAX_INCLUDE_DEPTH + 1):
        headers = [header for includer in level for header in direct_includes(project, includer, include_paths)]
        level = [header for header in dict.fromkeys(headers) if header not in seen and _readable(project, header)]
        if not level:
            return closure
        seen.update(level)
        closure += level
    raise SourceError(f"includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH} levels")


def _readable(project: Project, path: Path) -> bool:
    try:
        lexed(project, path)
    except SourceError:
        return False
    return True


def includers(project: Project, header: Path, include_paths: Sequence[Path] = ()) -> list[Path]:
    """Every file in the project that includes `header`, directly or not. Reads the whole tree once: for fixers."""
    found: list[Path] = []
    pending = [header]
    while pending:
        target = pending.pop()
        for path in files_including(project, target.name):
            is_new = path != header and path not in found and _readable(project, path)
            if is_new and target in direct_includes(project, path, include_paths):
                found.append(path)
                pending.append(path)
    return sorted(found)


def files_including(project: Project, name: str) -> Sequence[Path]:
    """Those on the disk that may include a file of this name. It only narrows down which files to lex."""
    depend_on_search(project.root, Search.INCLUDING, name)
    with unrecorded():
        return project.shared("cpp.mentions", lambda: _files_by_included_name(project)).get(name, ())


def _files_by_included_name(project: Project) -> dict[str, list[Path]]:
    pattern = re.compile(rb'#[ \t]*include[ \t]*["<](?:[^">\r\n]*[/\\])?([^">/\\\r\n]+)')
    mentions: dict[str, list[Path]] = {}
    for path in project.files(CPP_SUFFIXES):
        try:
            data = path.read_bytes() if path.is_file() else b""
        except OSError:
            continue
        for name in set(pattern.findall(data)):
            mentions.setdefault(name.decode(errors="replace"), []).append(path)
    return mentions
