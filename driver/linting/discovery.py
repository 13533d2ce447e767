"""From the paths on the command line to the files to lint."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.cpp.lexer import scan
from kernlint.analyzer.languages import SUFFIXES, Language, language_of
from kernlint.analyzer.project import ROOT_MARKERS, Project, find_root
from kernlint.errors import UsageError
from kernlint.settings.config import CONFIG_NAMES, Configuration
from kernlint.settings.globs import IgnoreFile
from kernlint.settings.model import Settings, absolute
from kernlint.settings.selection import Layer
from kernlint.terminal import relative, warn

DEFAULT_EXCLUDES = frozenset(
    {"__pycache__", "__pypackages__", "_build", "buck-out", "dist", "node_modules", "site-packages", "venv"}
    | {".bzr", ".direnv", ".eggs", ".git", ".hg", ".nox", ".svn", ".tox", ".venv", ".ipynb_checkpoints"}
    | {".kernlint_cache", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
    | {"build_out"}  # The vendor's build copies each kernel there.
)
_SUFFIXES = tuple({suffix for suffixes in SUFFIXES.values() for suffix in suffixes})
_ALWAYS_READ = SUFFIXES[Language.ASCEND] + SUFFIXES[Language.TRITON]
_MARKERS = frozenset({*ROOT_MARKERS, *CONFIG_NAMES, ".gitignore"})
# After any comments: PGP armour, or an AsciiDoc title, attribute, anchor or block. None can open a C++ file.
_NOT_CODE = re.compile(rb"(?:-----BEGIN |=+ \S|:[\w!-]+:\s|\[\[[\w-]+\]\]\s*\n=|\[[#.a-z]|\w[^\n;{(]*\n[=-]{4,}\r?\n)")


class Job(NamedTuple):
    """A file, with the tree that its includes are looked up in and the settings that apply to it."""

    path: Path
    root: Path
    settings: Settings


def discover(paths: Iterable[Path | str], configuration: Configuration) -> list[Job]:
    """Each file once, in order of path. Raises `UsageError` for a path that does not exist."""
    jobs: dict[str, Job] = {}
    # A hook names thousands of files, which lie in few folders.
    here, root_for, real_folder = Path.cwd(), cache(_root_for), cache(os.path.realpath)
    for given in paths:
        path, is_relative = absolute(given, here), not os.path.isabs(given)  # noqa: PTH117
        try:
            mode = path.stat().st_mode
        except OSError as error:
            raise UsageError(f"{given}: {error.strerror}") from None
        if stat.S_ISDIR(mode):
            found = _walk(path, root_for(path, is_relative), configuration)
        else:
            folder = path.parent
            job = Job(path, root_for(folder, is_relative), configuration.settings_in(folder))
            found = _named_file(job, real_folder(str(folder)))
        for real, job in found:
            # A file that is reached by several names goes by its own.
            if real not in jobs or real == str(job.path):
                jobs[real] = job
    return sorted(jobs.values(), key=lambda job: str(job.path))


def with_includers(jobs: list[Job], configuration: Configuration) -> list[Job]:
    """Also the files that include one of these, directly or not. They are checked, but not rewritten."""
    from kernlint.analyzer.cpp.includes import includers

    found, project_at = {job.path: job for job in jobs}, cache(Project)
    for job in (job for job in jobs if job.path.suffix in SUFFIXES[Language.ASCEND]):
        for path in includers(project_at(job.root), job.path, job.settings.options.include_paths):
            settings = configuration.settings_in(path.parent)
            is_left_out = is_excluded(path, job.root, settings) or (settings.respect_gitignore and _git_ignores(path))
            if path not in found and not is_left_out:
                found[path] = Job(path, job.root, replace(settings, fixes=(Layer(select=()),)))
    return sorted(found.values(), key=lambda job: str(job.path))


def job_for(given: Path | str, configuration: Configuration) -> Job:
    path = absolute(given)
    return Job(path, _root_for(path.parent, not Path(given).is_absolute()), configuration.settings_in(path.parent))


def is_excluded(path: Path, root: Path, settings: Settings) -> bool:
    """Whether the settings exclude a file, or a folder between it and `root`."""
    folders = (folder for folder in path.parents if root in folder.parents)
    return _excludes(settings, str(path), False) or any(_excludes(settings, str(folder), True) for folder in folders)


def is_other_asc(path: Path, data: bytes) -> bool:
    """PGP and AsciiDoc use `.asc` too, and a manual may well quote a kernel."""
    return path.suffix == ".asc" and _NOT_CODE.match(scan(data).code.lstrip()) is not None


def _named_file(job: Job, real_folder: str) -> Iterator[tuple[str, Job]]:
    if job.settings.force_exclude and is_excluded(*job):
        return
    if job.path.name.endswith(_SUFFIXES):
        yield os.path.realpath(job.path) if job.path.is_symlink() else f"{real_folder}/{job.path.name}", job
    else:
        warn(
            f"{relative(job.path)}: skipped, because kernel sources do not end in `{job.path.suffix or job.path.name}`"
        )


def _root_for(folder: Path, is_relative: bool) -> Path:
    """Outside any repository, a relative path is taken to start at the top of its project."""
    here = Path.cwd()
    from_here = is_relative and folder.is_relative_to(here) and here not in (Path.home(), here.parent)
    # An operator's host code belongs with its kernel.
    operator = next((each.parent for each in (folder, *folder.parents) if each.name == "op_kernel"), folder)
    return find_root(folder) or (here if from_here and operator.is_relative_to(here) else operator)


def _excludes(settings: Settings, path: str, is_folder: bool) -> bool:
    if settings.exclude is None and is_folder and path.rpartition("/")[2] in DEFAULT_EXCLUDES:
        return True
    globs = (settings.exclude or ()) + settings.extend_exclude
    return bool(globs) and any(glob.matches(path, is_folder=is_folder) for glob in globs)


class _WalkedFolder(NamedTuple):
    """A folder in the walk. Paths are plain strings for speed: a large tree has tens of thousands of folders."""

    path: str
    real_path: str
    root: Path
    settings: Settings
    ignores: list[IgnoreFile]


def _walk(top: Path, root: Path, configuration: Configuration) -> Iterator[tuple[str, Job]]:
    """Each file with its real path. Links to folders are not followed, so there is no loop to fall into."""
    pending = [
        _WalkedFolder(str(top), os.path.realpath(top), root, configuration.settings_in(top), _ignores_above(top))
    ]
    while pending:
        folder = pending.pop()
        entries = _entries(folder.path)
        if markers := _MARKERS.intersection(entry.name for entry in entries):
            folder = _entered(folder, markers, configuration)
        settings = folder.settings
        ignores = folder.ignores if settings.respect_gitignore else []
        for entry in entries:
            name, real = entry.name, f"{folder.real_path}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                if not _excludes(settings, entry.path, True) and not _ignored(ignores, f"{entry.path}/", f"{name}/"):
                    pending.append(_WalkedFolder(entry.path, real, *folder[2:]))
            elif name.endswith(_SUFFIXES) and not _ignored(ignores, entry.path, name) and _is_source(entry, settings):
                job = Job(Path(entry.path), folder.root, settings)
                yield os.path.realpath(entry.path) if entry.is_symlink() else real, job


def _entered(folder: _WalkedFolder, markers: frozenset[str], configuration: Configuration) -> _WalkedFolder:
    path = Path(folder.path)
    return folder._replace(
        root=folder.root if markers.isdisjoint(ROOT_MARKERS) else path,
        settings=configuration.settings_in(path),
        ignores=_ignore_files(path) + ([] if ".git" in markers else folder.ignores),
    )


def _ignores_above(top: Path) -> list[IgnoreFile]:
    """Naming an ignored folder asks for its contents."""
    ignores, is_in_ignored_folder = _ignores_at(top)
    return [] if is_in_ignored_folder else ignores


def _git_ignores(file: Path) -> bool:
    ignores, is_in_ignored_folder = _ignores_at(file.parent)
    return is_in_ignored_folder or _ignored(_ignore_files(file.parent) + ignores, str(file), file.name)


def _ignores_at(top: Path) -> tuple[list[IgnoreFile], bool]:
    """The ignore files above a folder, and whether they cover it."""
    repository = next((folder for folder in (top, *top.parents) if os.path.lexists(folder / ".git")), top)
    ignores = [file for folder in top.parents if folder.is_relative_to(repository) for file in _ignore_files(folder)]
    between = (folder for folder in (top, *top.parents) if repository in folder.parents)
    return ignores, any(_ignored(ignores, f"{folder}/", f"{folder.name}/") for folder in between)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=attrgetter("name"))
    except OSError as error:
        warn(f"{relative(folder)}: cannot read the folder: {error.strerror}")
        return []


def _is_source(entry: os.DirEntry[str], settings: Settings) -> bool:
    try:
        if not entry.is_file() or _excludes(settings, entry.path, False):
            return False
    except OSError:  # A link that leads back to itself.
        return False
    if entry.name.endswith(_ALWAYS_READ):
        return True
    path = Path(entry.path)
    return language_of(path, settings.options_for(path).target) is not None or _names_a_target(path)


def _names_a_target(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b"kernlint:" in file.read(1 << 16)
    except OSError:
        return False


def _ignore_files(folder: Path) -> list[IgnoreFile]:
    found = []
    for file in (folder / ".gitignore", folder / ".git" / "info" / "exclude"):
        try:
            lines = file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.is_file() else []
        except OSError:
            continue
        if patterns := [line for line in lines if line.strip() and not line.startswith("#")]:
            found.append(IgnoreFile(str(folder), patterns))
    return found


def _ignored(ignores: list[IgnoreFile], path: str, name: str) -> bool:
    """`ignores` starts with the nearest file, which takes precedence."""
    for ignore in ignores:
        if (answer := ignore.ignores(path, name)) is not None:
            return answer
    return False
