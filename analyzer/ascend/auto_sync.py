"""Whether the build lets the compiler order the scalar pipe, and vector calls among themselves."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.ascend.chips import host_folder, registered_chips
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError
from kernlint.analyzer.targets import Target

_OPERATOR_TABLE = Path("scripts/kernel/binary_config/ascendc_config.json")
_OFF = frozenset({"off", "false"})
_COMMENT = re.compile(r"#.*")
_BUILD_FLAG = re.compile(r"--cce-auto-sync(?:=(\w+))?")
_KERNEL_SOURCES = re.compile(r"\badd_kernel_sources\s*\(([^)]*)\)")
_CHIPS = re.compile(r"\bCOMPUTE_UNITS((?:\s+[a-z]\w*)+)")
_SETTING = re.compile(r"\bAUTO_SYNC\s+(\w+)")


def is_auto_sync_off(path: Path, project: Project, options: Options, target: Target | None) -> bool:
    """As configured, or else provably, for every chip that the file serves. It is on by default."""
    if options.auto_sync is not None:
        return not options.auto_sync
    host = host_folder(path)
    folders = [folder for folder in path.parents[:3] if folder.is_relative_to(project.root)]
    sources = (_read(project, folder / "CMakeLists.txt") for folder in ([host] if host else []) + folders)
    scripts = [_COMMENT.sub("", source.data.decode("latin-1")) for source in sources if source is not None]
    for script in scripts:
        if settings := set(_BUILD_FLAG.findall(script)):
            return settings <= _OFF
    if host is None:
        return False
    chips = registered_chips(path, project)
    if target is not None and (target.name in chips or not chips):
        chips = [target.name]
    entries = [entry for script in scripts for entry in _entries_in_cmake(script)]
    if _read(project, project.root / _OPERATOR_TABLE) is not None:
        table = project.derived(project.root / _OPERATOR_TABLE, "ascend.auto-sync", _entries_by_operator)
        entries += table.get(_plain(host.parent.name), ())
    return bool(chips) and all(any(_turns_it_off(entry, chip) for entry in entries) for chip in chips)


def _entries_in_cmake(script: str) -> Iterator[dict[str, object]]:
    """Each `add_kernel_sources(COMPUTE_UNITS ... AUTO_SYNC false)`, in the form of the table's entries."""
    for arguments in _KERNEL_SOURCES.findall(script):
        chips, setting = _CHIPS.search(arguments), _SETTING.search(arguments)
        yield {"compute_units": chips and chips[1].split(), "auto_sync": not setting or setting[1].lower() not in _OFF}


def _turns_it_off(entry: dict[str, object], chip: str) -> bool:
    chips, setting = entry.get("compute_units"), entry.get("auto_sync")
    is_for_chip = not isinstance(chips, list) or chip in chips
    return is_for_chip and (setting.get(chip) if isinstance(setting, dict) else setting) is False


def _read(project: Project, path: Path) -> Source | None:
    try:
        return project.source(path) if project.exists(path) else None
    except SourceError:
        return None


def _plain(name: str) -> str:
    """`MaxPoolV3` and its folder `max_pool_v3` alike."""
    return name.replace("_", "").lower()


def _entries_by_operator(source: Source) -> dict[str, list[dict[str, object]]]:
    try:
        entries = json.loads(source.data)
    except (ValueError, RecursionError):
        return {}
    table: dict[str, list[dict[str, object]]] = {}
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            table.setdefault(_plain(str(entry.get("name"))), []).append(entry)
    return table
