"""The settings in a project's CMakePresets.json."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from kernlint.analyzer.build.cmake_values import UNKNOWN
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError


def preset_variables(folder: Path, project: Project) -> dict[str, str]:
    """Those of the preset named `default`, or else of the first. A file that is not valid gives none."""
    path = folder / "CMakePresets.json"
    try:
        return project.derived(path, "cmake.presets", _variables) if project.exists(path) else {}
    except SourceError:
        return {}


def _variables(source: Source) -> dict[str, str]:
    try:
        presets = {preset["name"]: preset for preset in json.loads(source.data)["configurePresets"]}
        shown = [preset for preset in presets.values() if not preset.get("hidden")]
        chain: list[Any] = [presets.get("default") or shown[0]]
        for preset in chain:
            parents = preset.get("inherits", [])
            named = (presets[name] for name in ([parents] if isinstance(parents, str) else parents))
            chain += [parent for parent in named if parent not in chain]
        settings = {
            name: value for preset in reversed(chain) for name, value in preset.get("cacheVariables", {}).items()
        }
        return {name: _text(value, source.path.parent) for name, value in settings.items() if value is not None}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _text(setting: Any, folder: Path) -> str:
    value = str(setting["value"] if isinstance(setting, dict) else setting).replace("${sourceDir}", str(folder))
    return UNKNOWN if "$" in value else value
