"""What a program's CMakeLists.txt and README say about building and running it. They are read, never run."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernlint.launches.model import Launch

_COMMENT = re.compile(r"#.*")
_SETTING = re.compile(r'\bset\(\s*(\w+)\s+"?([\w.-]+)"?[\s)]')
_DEFINITIONS = re.compile(r"\b(?:target_compile_definitions|add_compile_definitions|add_definitions)\s*\(([^)]*)\)")
_DEFINITION = re.compile(r'(?<!\S)(?:-D)?([A-Za-z]\w*)=("?)(?:\$\{(\w+)\}|([\w.-]+))\2(?!\S)')
_FUSION = re.compile(r"--cce-simd-vf-fusion=(?:\$\{(\w+)\}|(\w+))")
_OPTIMISATION = re.compile(r"(?<![\w-])-O(\d)\b")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


def cmake_defines(homes: Sequence[Path]) -> dict[str, str]:
    """The macros that have one clear value. A folder becomes `"."`, since the program's files are all beside it."""
    text = _cmake(homes)
    defaults = dict(reversed(_SETTING.findall(text)))
    values: dict[str, set[str | None]] = {}
    for name, quote, variable, literal in _DEFINITION.findall(" ".join(_DEFINITIONS.findall(text))):
        is_folder = quote and variable and name.endswith(("_DIR", "_PATH"))
        value = "." if is_folder else literal or defaults.get(variable)
        values.setdefault(name, set()).add(value and f"{quote}{value}{quote}")
    return {name: value for name, (value, *others) in values.items() if value and not others}


def cmake_fuses_calls(homes: Sequence[Path]) -> bool:
    """False if the build may turn fusion off, or optimises too little for it."""
    text = _cmake(homes)
    flags = _FUSION.findall(text)
    values = {literal for _, literal in flags}
    values |= {value for name, value in _SETTING.findall(text) if any(name == variable for variable, _ in flags)}
    levels = set(_OPTIMISATION.findall(text))
    return "false" not in values and not (levels and levels <= {"0", "1"})


def documented_command(script: str, homes: Sequence[Path]) -> tuple[str, ...]:
    """The script with the arguments of its first `python ... script` line in the README, if they are plain words."""
    pattern = re.compile(rf"^\s*python3? \S*{re.escape(script)}([ \w=.,/${{}}-]*);?\s*(?:#.*)?$", re.MULTILINE)
    line = next(filter(None, (pattern.search(_read(home / "README.md")) for home in homes)), None)
    return (script, *(line[1].split() if line else ()))


def data_command(launch: Launch, defines: Mapping[str, str]) -> list[str]:
    """`launch.before`, with the program's arguments in place of its values if it has as many options."""
    command = with_values(launch.before, defines)
    options, values = command[1::2], command[2::2]
    if len(launch.args) == len(values) and all(option.startswith("-") for option in options):
        command[2::2] = launch.args
    return command


def with_values(command: Sequence[str], defines: Mapping[str, str]) -> list[str]:
    """A README passes its scripts the build's settings as `$NAME`."""
    return [_VARIABLE.sub(lambda name: defines.get(name[1], name[0]), word) for word in command]


def _cmake(homes: Sequence[Path]) -> str:
    return _COMMENT.sub("", "\n".join(_read(home / "CMakeLists.txt") for home in homes))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    except OSError:
        return ""
