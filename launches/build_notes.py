"""What a program's run.sh and README say about building and running it. They are read, never run."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import chip_named
from kernlint.launches.shell import UNKNOWN, Command, Shell

_SHELL_SCRIPTS = ("run.sh", "scripts/run.sh", "build_and_run.sh", "build.sh")
_FENCED = re.compile(r"^[ \t]*(?:```|~~~)[ \t]*(\w*).*\n((?s:.*?))^[ \t]*(?:```|~~~)", re.MULTILINE)
_SHELLS = frozenset({"", "bash", "sh", "shell", "console", "zsh"})
_PROMPT = re.compile(r"^[ \t]*\$ ", re.MULTILINE)
_PYTHON = re.compile(r"(.*/)?python[\d.]*|.*\$\{?PYTHON\w*\}?.*")
_SETTING = re.compile(r"-D(\w+)(?::\w+)?=(.+)")
_PLAIN = re.compile(r"[\w./=,:+-]+")


class BuildNotes:
    """The commands of the shell scripts in a program's folders, and then those of the README."""

    def __init__(self, homes: Sequence[Path], project: Project) -> None:
        self._project = project
        readme = [command for home in homes for command in self._readme(home)]
        self._readme_calls = [command.values[command.values[0] in ("bash", "sh") :] for command in readme]
        scripts = (command for home in homes for name in _SHELL_SCRIPTS for command in self._script(home, name))
        self._commands = [*sorted(scripts, key=lambda command: not command.is_reached), *readme]

    def cmake_settings(self) -> dict[str, str]:
        """The `-D` options of the first CMake command that has any, and the chip that the README asks a script for."""
        chips = [word for name in _SHELL_SCRIPTS for word in self._arguments_of(name) if chip_named(word)]
        chip = {name: word for word in chips[:1] for name in ("SOC_VERSION", "ASCEND_PRODUCT_TYPE")}
        for _, arguments in self._calls("cmake"):
            settings = (_SETTING.fullmatch(word) for word in "\n".join(arguments).replace("-D\n", "-D").split("\n"))
            if found := {setting[1]: setting[2] for setting in settings if setting and _PLAIN.fullmatch(setting[2])}:
                return found | chip
        return chip

    def start_of(self, names: Collection[str]) -> Command | None:
        """The command that starts the program of one of these names. Another program's gives only the folder."""
        starts = [command for command in self._commands if _starts_a_program(command.values[0])]
        named = (command for command in starts if not names or Path(command.values[0]).name in names)
        return next(named, None) or next((command._replace(words=command.words[:1]) for command in starts), None)

    def python_scripts(self) -> Iterator[Command]:
        """The commands that run one, from the script's name on."""
        for command in self._commands:
            words = command.words[bool(_PYTHON.fullmatch(command.words[0])) :]
            words = words[words[:1] == ("-u",) :]
            values = command._replace(words=words).values
            if values and values[0].endswith(".py") and UNKNOWN not in "".join(values):
                yield command._replace(words=words)

    def folders(self, tool: str) -> list[Path]:
        """Those that `mkdir` or `rm` is given."""
        named = ((command.folder, word) for command, words in self._calls(tool) for word in words)
        return [
            Path(os.path.normpath(folder / word)) for folder, word in named if word[:1] != "-" and UNKNOWN not in word
        ]

    def _calls(self, tool: str) -> Iterator[tuple[Command, list[str]]]:
        return ((command, command.values[1:]) for command in self._commands if command.values[0] == tool)

    def _readme(self, home: Path) -> list[Command]:
        names = [name for name in self._project.listing(home)[1] if re.fullmatch(r"(?i)readme.*\.md", name)]
        text = text_of(self._project, home / min(sorted(names), key=len)) if names else ""
        shell, blocks = Shell(home, home), _FENCED.findall(text)
        for block in [block for kind, block in blocks if kind.lower() in _SHELLS] if blocks else text.splitlines():
            shell.read(_PROMPT.sub("", block))
        return shell.commands

    def _arguments_of(self, script: str) -> list[str]:
        """As the README first gives them."""
        return next((call[1:] for call in self._readme_calls if call and os.path.normpath(call[0]) == script), [])

    def _script(self, home: Path, name: str) -> list[Command]:
        arguments = self._arguments_of(name)
        is_plain = all(_PLAIN.fullmatch(word) and word[0] != "-" for word in arguments)
        shell = Shell(home, (home / name).parent, arguments if is_plain else ())
        shell.read(text_of(self._project, home / name))
        return shell.commands


def _starts_a_program(word: str) -> bool:
    return re.fullmatch(r"[\w./\0-]*/[\w\0-]+(\.(out|bin|exe))?", word) is not None and not word.startswith("/usr/")


def text_of(project: Project, path: Path) -> str:
    """Empty if it cannot be read."""
    try:
        data = project.source(path).data if project.exists(path) else b""
    except SourceError:
        return ""
    return "\n".join(data.decode("utf-8-sig", errors="replace").splitlines())
