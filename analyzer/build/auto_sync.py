"""Whether the build lets the compiler order the scalar pipe, and vector calls among themselves."""

from __future__ import annotations

import json
import re
from pathlib import Path

from kernlint.analyzer.build.builds import build_of, chip_settings
from kernlint.analyzer.build.chips import declared_chips, registered_chips
from kernlint.analyzer.build.cmake_values import UNKNOWN
from kernlint.analyzer.build.compilation import compilations, option_values
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.build.operator_flags import is_same_chip, operator_flags, plain_name
from kernlint.analyzer.dependencies import recording_reads
from kernlint.analyzer.languages import BUILD_FILES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError
from kernlint.analyzer.targets import Target

_OPERATOR_TABLE = Path("scripts/kernel/binary_config/ascendc_config.json")
_SWITCH = re.compile(rb"(?im)^[^#\n]*(?:auto-sync=(?!on|true)|AUTO_SYNC\s+(?:false|off))")
_OFF = frozenset({"off", "false"})


def is_auto_sync_off(path: Path, project: Project, options: Options, target: Target | None) -> bool:
    """As configured, or else provably, in every target and for every chip that the file serves. It is on by default."""
    if options.auto_sync is not None:
        return not options.auto_sync
    declared = declared_chips(path, project)
    is_declared = target is None or any(is_same_chip(name, target.name) for name in declared)
    build = build_of(path, project, {} if target is None or is_declared else chip_settings(target))
    own = [each.usage.flags for each in compilations(path, build, project)] or [[]]
    if (host := host_folder(path)) is None:
        return all(_is_off(flags, by_default=False) for flags in own)
    chips: list[str | None] = [*(registered_chips(path, project) or declared)]
    if target is not None and (target.name in chips or not chips):
        chips = [target.name]
    operator = host.parent.name
    return all(
        _is_off(flags + operator_flags(path, build, project, chip), _table_turns_it_off(operator, chip, project))
        for flags in own
        for chip in chips or [None]
    )


def auto_sync_switch(path: Path, project: Project, options: Options, target: Target | None) -> Path | None:
    """The build file that turns it off. None if kernlint's own configuration does, or if nothing does."""
    with recording_reads() as reads:
        is_off = is_auto_sync_off(path, project, options, target)
    files = (each for each in reads if is_off and each.name.endswith(BUILD_FILES) and project.exists(each))
    nearest_first = sorted(files, key=lambda each: (-len(each.parts), each))
    table = project.root / _OPERATOR_TABLE
    found = (each for each in nearest_first if _SWITCH.search(project.source(each).data))
    return next(found, table if is_off and table in reads and project.exists(table) else None)


def _is_off(flags: list[str], by_default: bool) -> bool:
    """The last flag wins. One that may not be given can only cast doubt."""
    is_off = by_default
    for value in option_values(flags, "--cce-auto-sync"):
        is_off = value.lstrip(UNKNOWN) in _OFF and (is_off or UNKNOWN not in value)
    return is_off


def _table_turns_it_off(operator: str, chip: str | None, project: Project) -> bool:
    path = project.root / _OPERATOR_TABLE
    try:
        table = project.derived(path, "ascend.auto-sync", _entries_by_operator) if project.exists(path) else {}
    except SourceError:
        return False
    return chip is not None and any(_turns_it_off(entry, chip) for entry in table.get(plain_name(operator), ()))


def _turns_it_off(entry: dict[str, object], chip: str) -> bool:
    chips, setting = entry.get("compute_units"), entry.get("auto_sync")
    is_for_chip = not isinstance(chips, list) or chip in chips
    return is_for_chip and (setting.get(chip) if isinstance(setting, dict) else setting) is False


def _entries_by_operator(source: Source) -> dict[str, list[dict[str, object]]]:
    try:
        entries = json.loads(source.data)
    except (ValueError, RecursionError):
        return {}
    table: dict[str, list[dict[str, object]]] = {}
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            table.setdefault(plain_name(str(entry.get("name"))), []).append(entry)
    return table
