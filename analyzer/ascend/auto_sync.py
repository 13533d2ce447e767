"""Whether the build lets the compiler order the scalar pipe, and vector calls among themselves."""

from __future__ import annotations

import json
import re
from pathlib import Path

from kernlint.analyzer.ascend.chips import host_folder, registered_chips
from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError

_OPERATOR_TABLE = Path("scripts/kernel/binary_config/ascendc_config.json")
_BUILD_FLAG = re.compile(rb"^[^#\n]*--cce-auto-sync(?:=(\w+))?", re.MULTILINE)


def is_auto_sync_off(unit: Unit) -> bool:
    """Provably, for every chip that the file serves. It is on by default."""
    project, path = unit.project, unit.source.path
    host = host_folder(path)
    folders = [folder for folder in path.parents[:3] if folder.is_relative_to(project.root)]
    for folder in ([host] if host else []) + folders:
        source = _read(project, folder / "CMakeLists.txt")
        if source is not None and (settings := set(_BUILD_FLAG.findall(source.data))):
            return settings <= {b"off", b"false"}
    if host is None or _read(project, project.root / _OPERATOR_TABLE) is None:
        return False
    table = project.derived(project.root / _OPERATOR_TABLE, "ascend.auto-sync", _entries_by_operator)
    chips = registered_chips(path, project)
    if unit.target is not None and (unit.target.name in chips or not chips):
        chips = [unit.target.name]
    entries = table.get(_plain(host.parent.name), ())
    return bool(chips) and all(any(_turns_it_off(entry, chip) for entry in entries) for chip in chips)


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
