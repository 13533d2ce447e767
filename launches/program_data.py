"""The folders, data files and scripts that a program expects around it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from kernlint.analyzer.cpp.tokens import Tokens, string_contents
from kernlint.analyzer.project import Project
from kernlint.launches.build_notes import BuildNotes, text_of
from kernlint.launches.scripts import Script
from kernlint.launches.shell import Command

_FILE_NAME = re.compile(r"""["'](?:\./|/)?([\w./-]+\.(?:bin|npy|txt|csv|json|dat|raw))["']""")
_DATA_FOLDER = re.compile(r"""["'](?:\./)?((?:\.\./)*(?:inputs?|outputs?|data|golden))/""")
_MAKES_FOLDERS = re.compile(r"mkdir|makedirs|create_director")
_CHECKER = re.compile(r"(?i)verif|check|compar|valid")
_GENERATOR = re.compile(r"(?i)(?<![a-z])gen|golden|prepare|(?:make|create)_?(?:data|input)")
_USUAL_SCRIPTS = ("gen_data.py", "verify_result.py")
_DEEPEST_FOLDER = 3


def running_folder(start: Command | None, home: Path) -> Path:
    return start.folder if start and home in start.folder.parents[:_DEEPEST_FOLDER] else home


class ProgramData:
    """Paths are relative to the folder that the program runs in. `homes` are its own folder and the project's."""

    def __init__(
        self,
        code: Tokens,
        homes: Sequence[Path],
        notes: BuildNotes,
        start: Command | None,
        project: Project,
        built_with: Sequence[Sequence[str]] = (),
    ) -> None:
        self._homes, self._project, self._start = homes, project, start
        self.folder = running_folder(start, homes[-1])
        self.files = self._python_files()
        self.notes: list[str] = []

        strings = os.fsdecode(" ".join(filter(string_contents, code)).encode("latin-1"))
        commands: dict[str, Command] = {}
        for command in notes.python_scripts():
            commands.setdefault(Path(command.values[0]).name, command)
        for words in built_with:
            quoted = tuple(shlex.quote(self.relocated(word)) for word in words)
            commands.setdefault(Path(words[0]).name, Command(quoted, {}, self.folder, True))
        has_data = any(name.endswith(".bin") for name in self._named_files(strings))
        names = [*commands, *(_USUAL_SCRIPTS if ".bin" in strings and not has_data else ())]
        run_by_program = {name for name in names if name in strings} if _starts_commands(code) else set()
        names = [name for name in dict.fromkeys(names) if name in self.files and name not in run_by_program]
        self.before = tuple(
            self._script(name, commands) for name in names if _GENERATOR.search(name) and not _CHECKER.search(name)
        )
        checkers = (name for name in names if _CHECKER.search(name))
        self.after = tuple(self._script(name, commands) for name in checkers if name in commands or self._is_bare(name))

        generators, checks = ("\n".join(map(self._text, scripts)) for scripts in (self.before, self.after))
        # A result that an earlier run left behind must not pass for this run's.
        named = self._named_files(strings + checks).items()
        self.files |= {name: file for name, file in named if not (self.before and name.endswith(".bin"))}
        self.files |= self._named_files(generators)
        if not self.before:
            # The program may put the names of its inputs together.
            inputs = {name: self.folder / name for name in _DATA_FOLDER.findall(strings) if "output" not in name}
            self.files |= {name: folder for name, folder in inputs.items() if any(project.listing(folder))}
        makes_folders = any(map(_MAKES_FOLDERS.search, (*code.distinct, generators)))
        # Version control drops empty folders.
        named_folders = [] if makes_folders else _DATA_FOLDER.findall(strings + generators)
        self.folders = tuple(dict.fromkeys(self._project_folders(notes) + named_folders))

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def relocated(self, text: str) -> str:
        """With paths in the project made relative, since the program runs in a copy."""
        return text.replace(str(self._homes[-1]), self.relative(self._homes[-1]))

    def _python_files(self) -> dict[str, Path]:
        """Builds copy scripts beside the program or leave them where they are, so each such place gets them."""
        found: dict[str, Path] = {}
        for home in reversed(self._homes):
            for folder, places in ((home / "scripts", ("", "scripts/", "../scripts/")), (home, ("",))):
                for name in sorted(name for name in self._project.listing(folder)[1] if name.endswith(".py")):
                    copies = (self.relative(folder / name), *(place + name for place in places))
                    found |= dict.fromkeys(copies, folder / name) if self._project.exists(folder / name) else {}
        return found

    def _named_files(self, text: str) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for name in sorted(set(_FILE_NAME.findall(text))):
            for folder in (*reversed(self._homes), self.folder):
                if self._project.exists(file := Path(os.path.normpath(folder / name))):
                    found |= dict.fromkeys((name, self.relative(file)), file)
        return found

    def _script(self, name: str, commands: dict[str, Command]) -> Script:
        if (command := commands.get(name)) is None:
            return Script(name)
        file = Path(os.path.normpath(command.folder / command.values[0]))
        # Unless the instructions say where both run, the script runs beside the program.
        is_placed = self._start and file == self.files[name] and command.folder.is_relative_to(self._homes[-1])
        folder = command.folder if is_placed else self.folder
        to_home = os.path.relpath(self._homes[-1], folder)
        return Script(
            self.relative(file) if is_placed else name,
            command.words[1:],
            self.relative(folder),
            {key: value.replace(str(self._homes[-1]), to_home) for key, value in command.variables.items()},
            self._start.words[1:] if self._start else (),
        )

    def _is_bare(self, name: str) -> bool:
        """Whether a checker that no instructions mention can be run with no arguments."""
        text = text_of(self._project, self.files[name])
        if "argv[" in text and "len(sys.argv)" not in text:
            self.notes.append(f"{name} was not run: no run.sh or README.md gives its arguments")
            return False
        return bool(self.before)

    def _text(self, script: Script) -> str:
        arguments = "".join(f'"{word}"' for word in script.command((), {})[1:])
        return text_of(self._project, self.files[script.file]) + arguments

    def _project_folders(self, notes: BuildNotes) -> list[str]:
        home, removed = self._homes[-1], notes.folders("rm")
        present = (home / name for name in self._project.listing(home)[0])
        folders = [folder for folder in present if folder not in removed] + notes.folders("mkdir")
        return [self.relative(folder) for folder in folders if folder.is_relative_to(home)]


def _starts_commands(code: Tokens) -> bool:
    return bool(
        code.invocations("system", "popen", "execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe")
    )
