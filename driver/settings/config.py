"""Finds and reads configuration files. For each source file the nearest one wins, and flags override it."""

from __future__ import annotations

import argparse
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root, read_whole
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import TARGETS
from kernlint.errors import UsageError
from kernlint.settings.case_flags import case_options
from kernlint.settings.model import Settings, absolute, lies_in
from kernlint.terminal import relative, warn

__all__ = [
    "CONFIG_NAMES",
    "Configuration",
    "UsageError",
    "add_config_arguments",
    "options_for",
    "options_from",
    "project_for",
    "require_judge_command",
]

CONFIG_NAMES = (".kernlint.toml", "kernlint.toml", "pyproject.toml")


class Configuration:
    """The settings of every file in one run.

    `config` holds what `--config` was given: one file, and any number of `KEY = VALUE` lines. `flags` is a table
    of configuration keys that beats them all. `case` holds the fields of `Options` that only flags set. `overlay` hides
    configuration files on the disk.
    """

    def __init__(
        self,
        config: Sequence[str | Path] = (),
        *,
        isolated: bool = False,
        flags: Mapping[str, Any] | None = None,
        vendor_judge: bool = False,
        suggested_rules: Sequence[str] = (),
        case: Mapping[str, Any] | None = None,
        overlay: Mapping[Path, bytes] | None = None,
    ) -> None:
        lines = [item for item in config if isinstance(item, str) and "=" in item and not os.path.isfile(item)]  # noqa: PTH113
        files = [absolute(item) for item in config if item not in lines]
        if len(files) > 1:
            raise UsageError("--config names more than one file")
        if files and isolated:
            raise UsageError("--isolated cannot be combined with a --config file")
        self._overrides = [*(_parse(line, "--config") for line in lines), flags or {}]
        self._vendor_judge = vendor_judge
        self._overlay = overlay or {}
        self._case = case or {}
        self._suggested_rules = tuple(suggested_rules)
        self.files: set[Path] = set()
        """Those that have been read so far, or tried."""
        self._searches = not files and not isolated
        self._fallback = self._overridden(_load(files[0], self.files, self._overlay) if files else Settings())
        self._by_folder: dict[Path, Settings] = {}

    def settings_in(self, folder: Path) -> Settings:
        """Raises `UsageError` for a bad configuration file."""
        if not self._searches:
            return self._fallback
        if folder not in self._by_folder:
            if file := _config_file_in(folder):
                self._by_folder[folder] = self._overridden(_load(file, self.files, self._overlay))
            else:
                at_top = folder == folder.parent
                self._by_folder[folder] = self._fallback if at_top else self.settings_in(folder.parent)
        return self._by_folder[folder]

    def cache_dir(self, folder: Path | None = None) -> Path | None:
        """Where a run started in `folder` keeps its cache. None if the usual place is a link out of the project."""
        folder = folder or Path.cwd()
        root, chosen = find_root(folder) or folder, self.settings_in(folder).cache_dir
        is_users_own = not self._searches or any("cache-dir" in table for table in self._overrides)
        # A cloned project must not choose where files are written outside it.
        if chosen and not is_users_own and not lies_in(chosen, root):
            warn(f"`cache-dir` is ignored: {chosen} is outside the project; use --cache-dir or KERNLINT_CACHE_DIR")
            chosen = None
        if named := chosen or os.environ.get("KERNLINT_CACHE_DIR"):
            return absolute(named)
        return usual if lies_in(usual := root / ".kernlint_cache", root) else None

    def _overridden(self, settings: Settings) -> Settings:
        for table in self._overrides:
            settings = settings.updated(table, Path.cwd())
            if "target" in table:
                settings = replace(settings, per_file_targets=())
        if self._vendor_judge:
            settings = replace(settings, options=replace(settings.options, judge_command=settings.judge_command))
        return replace(settings, options=replace(settings.options, **self._case), suggested_rules=self._suggested_rules)


def add_config_arguments(parser: argparse.ArgumentParser, *, vendor_judge: bool = False) -> None:
    """The flags that `options_from` reads."""
    group = parser.add_argument_group("configuration")
    add = group.add_argument
    add("--target", metavar="NAME", help=f"one of {', '.join(TARGETS)}")
    add("--config", action="append", default=[], metavar="FILE", help="a configuration file, or 'KEY = VALUE'")
    add("--isolated", action="store_true", help="ignore configuration files")
    if vendor_judge:
        add("--vendor-judge", action="store_true", help="run the configured `judge-command` to decide gains")


def options_from(arguments: argparse.Namespace, path: Path, overlay: Mapping[Path, bytes] | None = None) -> Options:
    """The options for `path` under the flags of `add_config_arguments`."""
    return options_for(
        path,
        config=arguments.config,
        isolated=arguments.isolated,
        target=arguments.target,
        vendor_judge=getattr(arguments, "vendor_judge", False),
        case=case_options(arguments),
        overlay=overlay,
    )


def options_for(
    path: Path,
    *,
    config: str | Path | Sequence[str | Path] | None = None,
    isolated: bool = False,
    target: str | None = None,
    vendor_judge: bool = False,
    case: Mapping[str, Any] | None = None,
    overlay: Mapping[Path, bytes] | None = None,
) -> Options:
    """The options for a file or folder. Raises `UsageError`."""
    path = absolute(path)
    items = [config] if isinstance(config, str | Path) else config or ()
    flags = {"target": target} if target else {}
    configuration = Configuration(
        items, isolated=isolated, flags=flags, vendor_judge=vendor_judge, case=case, overlay=overlay
    )
    settings = configuration.settings_in(path if path.is_dir() else path.parent)
    if vendor_judge:
        require_judge_command(settings)
    return settings.options_for(path)


def require_judge_command(settings: Settings) -> None:
    if not settings.judge_command:
        raise UsageError("--vendor-judge needs `judge-command` in the configuration")


def project_for(path: Path) -> Project:
    """The tree around a file or folder: its repository, or else its own folder."""
    path = absolute(path)
    folder = path if path.is_dir() else path.parent
    return Project(find_root(folder) or folder)


def _config_file_in(folder: Path) -> Path | None:
    for name in CONFIG_NAMES:
        if os.path.isfile(f"{folder}/{name}") and _speaks_to_us(folder / name):  # noqa: PTH113 - never raises
            return folder / name
    return None


def _speaks_to_us(file: Path) -> bool:
    if file.name != "pyproject.toml":
        return True
    try:
        mentioned = b"kernlint" in file.read_bytes()
    except OSError:
        return False
    return mentioned and _table_of(file) is not None


def _table_of(file: Path, data: bytes | None = None) -> dict[str, Any] | None:
    try:
        table = _parse((file.read_bytes() if data is None else data).decode("utf-8-sig"), relative(file))
    except OSError as error:
        raise UsageError(f"{relative(file)}: cannot read the configuration: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{relative(file)}: the configuration is not UTF-8; save it as UTF-8") from None
    if file.name != "pyproject.toml":
        return table
    tools = table.get("tool")
    ours = tools.get("kernlint") if isinstance(tools, dict) else None
    return ours if isinstance(ours, dict) else None


def _parse(text: str, origin: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{origin}: invalid TOML: {error}") from None


def _load(file: Path, tried: set[Path], overlay: Mapping[Path, bytes], extenders: tuple[Path, ...] = ()) -> Settings:
    tried.add(file)
    if file in extenders:
        raise UsageError(f"{relative(file)}: `extend` goes round in a circle")
    data = overlay.get(file)
    if data is None and (extenders or file.is_file()):  # Only `--config` may name a pipe.
        try:
            data = read_whole(file)
        except SourceError as error:
            raise UsageError(f"{relative(file)}: cannot read the configuration: {error}") from None
    table = _table_of(file, data) or {}
    parent = table.pop("extend", None)
    if parent is not None and not isinstance(parent, str):
        raise UsageError(f"{relative(file)}: `extend`: expected a path, not {parent!r}")
    settings = _load(absolute(parent, file.parent), tried, overlay, (*extenders, file)) if parent else Settings()
    if not settings.options.launches:
        settings = replace(settings, options=replace(settings.options, config_dir=file.parent))
    try:
        return settings.updated(table, file.parent)
    except UsageError as error:
        raise UsageError(f"{relative(file)}: {error}") from None
