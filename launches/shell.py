"""The commands that a shell script would run, with no environment. It is read, never run."""

from __future__ import annotations

import operator
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

UNKNOWN = "\0"

_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*['\"]?(\w+)['\"]?(.*)\n(?s:.*?)^\s*\1$", re.MULTILINE)
_SUBSTITUTION = re.compile(r"\$\(\([^()]*\)\)|\$\(([^()]*)\)|`([^`\n]*)`")
_FOLDER_OF = re.compile(
    r"\s*(?:cd\s+(\S+?)\s*(?:&?>.*?)?(?:&&|;|\n)\s*pwd(?: -P)?|(?:realpath|readlink -f)\s+(\S+))\s*"
)
_TOKEN = re.compile(
    r"""\#.*|\[\[.*?\]\]|\w+=\([^()]*\)|\d?[<>]+&?[ \t]*[^\s;&|()]*|&>+[ \t]*[^\s;&|()]*|\(\)|[;&|]+|[()\n]"""
    r"""|(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\$\{[^}\n]*\}|\\.|[^\s;&|()<>])+"""
)
_REDIRECTION = re.compile(r"#|[\d&]?[<>]")
_VARIABLE = re.compile(r"\$(?:\{(\w+|[@*#])(?:(:?[-=])([^{}]*))?\}|([A-Za-z_]\w*|[\d@*#])|\{[^}]*\}|\?)")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_KEYWORDS = frozenset({"then", "else", "do", "{", "}", "if", "elif", "!", "time"})
_DECLARATIONS = frozenset({"export", "local", "readonly", "declare"})
_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    **dict.fromkeys(("=", "==", "-eq"), operator.eq),
    **dict.fromkeys(("!=", "-ne"), operator.ne),
}
_MOST_STATEMENTS = 5000
_DEEPEST = 20
_LONGEST = 4096


class Command(NamedTuple):
    words: tuple[str, ...]
    """As written, with quotes and variables."""
    variables: Mapping[str, str]
    folder: Path
    is_reached: bool
    """False in a branch that the defaults do not take."""

    @property
    def values(self) -> list[str]:
        return expanded(self.words, self.variables)


def expanded(words: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[4]
        return UNKNOWN if name is None else variables.get(name) or _VARIABLE.sub(value, match[3] or "")

    try:
        return [part[:_LONGEST] for word in words for part in shlex.split(_VARIABLE.sub(value, word))]
    except ValueError:
        return [UNKNOWN]


def variable_in(word: str) -> str | None:
    """The variable that a word consists of."""
    match = _VARIABLE.fullmatch(word.strip('"'))
    return match and (match[1] or match[4])


class Shell:
    """Keeps its variables and its folder from one text to the next."""

    def __init__(self, folder: Path, script_folder: Path, arguments: Sequence[str] = ()) -> None:
        self.commands: list[Command] = []
        self._home = self._folder = self._previous_folder = folder
        self._variables = {"KL_HERE": str(script_folder), "KL_UNKNOWN": UNKNOWN, **_positional(arguments)}
        self._functions: dict[str, list[list[str]]] = {}
        self._left = _MOST_STATEMENTS

    def read(self, text: str) -> None:
        self._run(list(_statements(text)), True, 0)

    def _run(self, statements: list[list[str]], is_reached: bool | None, depth: int) -> None:
        """None stands for a condition that cannot be decided."""
        arms: list[list[bool | None]] = []
        folders: list[Path] = []
        pending = iter(statements)
        for words in pending:
            self._left -= 1
            if self._left < 0 or depth > _DEEPEST:
                return
            states = [is_reached, *(_last_arm(each) for each in arms)]
            reached = False if False in states else None if None in states else True
            match words:
                case ["function", name, *_] | [name, "()"]:
                    self._functions[name] = _body(pending)
                case ["if"] | ["elif"]:
                    arms += [[]] * (words == ["if"] or not arms)
                    arms[-1].append(self._condition(pending, reached, depth))
                case ["else"] if arms:
                    arms[-1].append(True)
                case ["while" | "until" | "case", *_]:
                    arms.append([False])  # These read options, and there are none.
                case ["for", *rest]:
                    arms.append([True])
                    self._variables[rest[0] if rest else ""] = (expanded(rest[2:], self._variables) or [UNKNOWN])[0]
                case ["fi" | "done" | "esac", *_]:
                    del arms[-1:]
                case ["("]:
                    folders.append(self._folder)
                case [")"]:
                    self._folder = folders.pop() if folders else self._folder
                case _:
                    self._simple(words, reached, depth)

    def _condition(self, pending: Iterator[list[str]], is_reached: bool | None, depth: int) -> bool | None:
        tests = list(iter(lambda: next(pending, ["then"]), ["then"]))
        self._run(tests, is_reached, depth + 1)
        if len(tests) != 1 or not tests[0][0].startswith("["):
            return None
        match expanded(" ".join(tests[0]).strip("[] ").split(), self._variables):
            case values if UNKNOWN in "".join(values):
                return None
            case ["-z" | "-n" as test, value]:
                return bool(value) == (test == "-n")
            case [left, test, right] if test in _COMPARISONS and "*" not in right:
                return _COMPARISONS[test](left, right)
        return None

    def _simple(self, words: list[str], is_reached: bool | None, depth: int) -> None:
        self._variables["PWD"] = str(self._folder)
        words = words[words[0] in _DECLARATIONS :]
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            if is_reached or (is_reached is None and assignment[1] not in self._variables):
                self._variables[assignment[1]] = " ".join(expanded([assignment[2]], self._variables))[:_LONGEST]
            words = words[1:]
        match expanded(words, self._variables):
            case ["cd" | "pushd", name, *_] if is_reached is not False:
                self._change_folder(name)
            case ["popd", *_] if is_reached is not False:
                self._change_folder("-")
            case [name, *arguments] if name in self._functions:
                outer = {key: self._variables.get(key, "") for key in _positional([])}
                self._variables |= _positional(arguments)
                self._run(self._functions[name], is_reached, depth + 1)
                self._variables |= outer
            case [name, *_] if name not in _KEYWORDS:
                self.commands.append(
                    Command(tuple(words), dict(self._variables), self._folder, is_reached is not False)
                )

    def _change_folder(self, name: str) -> None:
        # Instructions often enter the folder that they are in, as if from the top of the repository.
        parts = Path(name).parts
        previous, self._previous_folder = self._previous_folder, self._folder
        if name == "-":
            self._folder = previous
        elif UNKNOWN in name or parts[-1:] == (self._home.name,):
            self._folder = self._home
        elif self._folder.parts[-len(parts) :] != parts:
            self._folder = Path(os.path.normpath(self._folder / name))


def _positional(arguments: Sequence[str]) -> dict[str, str]:
    numbered = {str(number): "".join(arguments[number - 1 : number]) for number in range(1, 10)}
    return {**numbered, "#": str(len(arguments)), "@": " ".join(arguments), "*": " ".join(arguments)}


def _last_arm(conditions: list[bool | None]) -> bool | None:
    *earlier, own = conditions or [None]
    return False if True in earlier or own is False else None if None in earlier else own


def _body(pending: Iterator[list[str]]) -> list[list[str]]:
    body, depth = [], 0
    for words in pending:
        depth += (words == ["{"]) - (words == ["}"])
        if depth <= 0:
            break
        body.append(words)
    return body


def _statements(text: str) -> Iterator[list[str]]:
    """Simple commands without their redirections. Each keyword that opens one, and each bracket, stands alone."""
    text, count = _HERE_DOCUMENT.sub(r"\2", text.replace("\\\n", " ")), 1
    while count:
        text, count = _SUBSTITUTION.subn(lambda match: _substituted(match[1] or match[2] or ""), text)
    words: list[str] = []
    for token in (*_TOKEN.findall(text), "\n"):
        opens_function = token == "{" and (words[:1] == ["function"] or words[-1:] == ["()"])
        stands_alone = token in ("(", ")") or opens_function or (token in _KEYWORDS and not words)
        if _REDIRECTION.match(token):
            continue
        if stands_alone or token[0] in ";&|\n":
            yield from filter(None, (words, [token] * stands_alone))
            words = []
        else:
            words.append(token)


def _substituted(command: str) -> str:
    """Scripts run a command mostly to learn their own folder."""
    if folder := _FOLDER_OF.fullmatch(command):
        return (folder[1] or folder[2]).replace('"', "")
    if "dirname" in command and re.search(r"\$\{?(0|BASH_SOURCE)", command):
        return "${KL_HERE}"
    return "${PWD}" if command.strip() == "pwd" else "${KL_UNKNOWN}"
