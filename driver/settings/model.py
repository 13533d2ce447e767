"""The settings in force for a folder, and how a table of configuration keys changes them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import TARGETS, Target
from kernlint.checks.registry import Group
from kernlint.errors import UsageError, did_you_mean
from kernlint.settings.globs import Glob
from kernlint.settings.selection import ALL, Layer, checked_selectors, is_selected

_T = TypeVar("_T")

OUTPUT_FORMATS = ("full", "concise", "json", "sarif", "github", "gitlab", "junit")
_MOST_CORES = 256
_LONGEST_VERDICT = 86_400


@dataclass(frozen=True)
class Settings:
    options: Options = field(default_factory=Options)
    rules: tuple[Layer, ...] = ()
    suggested_rules: tuple[str, ...] = ()
    """On by default in this run, because a profile shows their symptom."""
    fixes: tuple[Layer, ...] = ()
    per_file_ignores: tuple[tuple[Glob, tuple[str, ...]], ...] = ()
    per_file_targets: tuple[tuple[Glob, Target], ...] = ()
    exclude: tuple[Glob, ...] | None = None
    """None stands for the usual folders of tools and environments."""
    extend_exclude: tuple[Glob, ...] = ()
    force_exclude: bool = False
    respect_gitignore: bool = True
    judge_command: tuple[str, ...] = ()
    baseline: Path | None = None
    cache_dir: Path | None = None
    output_format: str = "full"

    def options_for(self, path: Path) -> Options:
        target = next((target for glob, target in reversed(self.per_file_targets) if glob.matches(path)), None)
        return replace(self.options, target=target) if target else self.options

    def reports(self, name: str, group: str, path: Path) -> bool:
        if not is_selected(self.rules, name, group, default=group != Group.PEDANTIC or name in self.suggested_rules):
            return False
        return not any({ALL, name, group} & {*names} and glob.matches(path) for glob, names in self.per_file_ignores)

    def may_fix(self, name: str, group: str) -> bool:
        return is_selected(self.fixes, name, group, default=True)

    def lint_key(self) -> str:
        """Everything that can change a file's diagnostics."""
        return repr(
            (self.options, self.rules, self.suggested_rules, self.fixes, self.per_file_ignores, self.per_file_targets)
        )

    def updated(self, table: Mapping[str, Any], base: Path) -> Settings:
        """These settings overridden by `table`, whose paths are relative to `base`. Raises `UsageError`."""
        if isinstance(nested := table.get("lint"), dict):  # Where ruff keeps the same keys.
            table = {key: value for key, value in table.items() if key != "lint"} | nested
        values = {key.replace("-", "_"): _read(key, value, base) for key, value in table.items()}
        take = values.pop
        options = {name: take(name) for name in _OPTION_FIELDS if name in values}
        if "launch" in values:
            options.update(launches=take("launch"), config_dir=base)
        rules = Layer(take("select", None), take("extend_select", ()), take("ignore", ()))
        fixes = Layer(take("fixable", None), (), take("unfixable", ()))
        values["extend_exclude"] = self.extend_exclude + take("extend_exclude", ())
        values["rules"], values["fixes"] = (*self.rules, rules), (*self.fixes, fixes)
        return replace(self, options=replace(self.options, **options), **values)


def target_named(name: str) -> Target:
    if name not in TARGETS:
        hint = did_you_mean(name, TARGETS) or f"; choose from {', '.join(TARGETS)}"
        raise UsageError(f"unknown target `{name}`{hint}")
    return TARGETS[name]


def absolute(path: Path | str, base: Path | None = None) -> Path:
    """Without `..`, but with symbolic links as the user spelled them."""
    return Path(os.path.normpath((base or Path.cwd()) / path))


def lies_in(path: Path, folder: Path) -> bool:
    """With symbolic links followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _read(key: str, value: object, base: Path) -> Any:
    if key not in READERS:
        hint = "; only pyproject.toml nests the keys" if key == "tool" else did_you_mean(key, [*READERS, "extend"])
        raise UsageError(f"unknown key `{key}`{hint}")
    try:
        return READERS[key](value, base)
    except UsageError as error:
        raise UsageError(f"`{key}`: {error}") from None


def _expect(value: object, kind: type[_T], wanted: str) -> _T:
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise UsageError(f"expected {wanted}, not {value!r}")
    return value


def _strings(value: object) -> tuple[str, ...]:
    return tuple(_expect(item, str, "a string") for item in _expect(value, list, "a list of strings"))


def _entries(value: object) -> list[tuple[str, Any]]:
    return list(_expect(value, dict, "a table").items())


def _flag(value: object, _base: Path) -> bool:
    return _expect(value, bool, "true or false")


def _selectors(value: object, _base: Path) -> tuple[str, ...]:
    return checked_selectors(_strings(value))


def _globs(value: object, base: Path) -> tuple[Glob, ...]:
    return tuple(Glob(base, pattern) for pattern in _strings(value))


def _path(value: object, base: Path) -> Path:
    return absolute(os.path.expanduser(_expect(value, str, "a path")), base)  # noqa: PTH111 - never raises


def _target(value: object, _base: Path) -> Target:
    return target_named(_expect(value, str, "the name of a target"))


def _cores(value: object, _base: Path) -> int:
    cores = _expect(value, int, "a whole number")
    if not 1 <= cores <= _MOST_CORES:
        raise UsageError(f"expected 1 to {_MOST_CORES} cores, not {cores}")
    return cores


def _clock(value: object, _base: Path) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0.1 <= value <= 10:
        raise UsageError(f"expected a clock from 0.1 to 10 GHz, not {value!r}")
    return float(value)


def _bounds(value: object, _base: Path) -> dict[str, int]:
    bounds: dict[str, int] = {}
    for name, bound in _entries(value):
        if isinstance(bound, dict):  # TOML reads an unquoted `tiling.rows = 8` as a nested table.
            bounds |= {f"{name}.{member}": inner for member, inner in _bounds(bound, _base).items()}
        elif _expect(bound, int, f"a whole number for `{name}`") < 0:
            raise UsageError(f"the bound of `{name}` is negative")
        else:
            bounds[name] = bound
    return bounds


def _seconds(value: object, _base: Path) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= _LONGEST_VERDICT:
        raise UsageError(f"expected a number of seconds above 0 and up to {_LONGEST_VERDICT}, not {value!r}")
    return value


def _defines(value: object, _base: Path) -> dict[str, str]:
    return {
        name: str(int(body)) if isinstance(body, int) else _expect(body, str, f"a string or a number for `{name}`")
        for name, body in _entries(value)
    }


def _launches(value: object, _base: Path) -> tuple[dict[str, Any], ...]:
    return tuple(_expect(table, dict, "a table") for table in _expect(value, list, "`[[launch]]` tables"))


def _command(value: object, _base: Path) -> tuple[str, ...]:
    import shlex

    try:
        return tuple(shlex.split(value)) if isinstance(value, str) else _strings(value)
    except ValueError as error:
        raise UsageError(str(error).lower()) from None


def _output_format(value: object, _base: Path) -> str:
    if value not in OUTPUT_FORMATS:
        raise UsageError(f"expected one of {', '.join(OUTPUT_FORMATS)}, not {value!r}")
    return str(value)


_OPTION_FIELDS = (
    "target",
    "cores",
    "clock_ghz",
    "auto_sync",
    "exact_floats",
    "verify_seconds",
    "bounds",
    "include_paths",
    "defines",
)

READERS: dict[str, Callable[[object, Path], object]] = {
    "select": _selectors,
    "extend-select": _selectors,
    "ignore": _selectors,
    "fixable": _selectors,
    "unfixable": _selectors,
    "per-file-ignores": lambda value, base: tuple((Glob(base, k), _selectors(v, base)) for k, v in _entries(value)),
    "exclude": _globs,
    "extend-exclude": _globs,
    "force-exclude": _flag,
    "respect-gitignore": _flag,
    "target": _target,
    "per-file-targets": lambda value, base: tuple((Glob(base, k), _target(v, base)) for k, v in _entries(value)),
    "cores": _cores,
    "clock-ghz": _clock,
    "auto-sync": _flag,
    "exact-floats": _flag,
    "verify-seconds": _seconds,
    "bounds": _bounds,
    "include-paths": lambda value, base: tuple(_path(item, base) for item in _strings(value)),
    "defines": _defines,
    "launch": _launches,
    "judge-command": _command,
    "baseline": _path,
    "cache-dir": _path,
    "output-format": _output_format,
}
