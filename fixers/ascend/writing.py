"""Writes C++ that reads as if the file's author had: their names, indentation, braces and API spelling."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Source, Span

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.unit import Unit
    from kernlint.analyzer.cpp.parsing import ParsedFile

LINE_LENGTH = 120

_WORD = re.compile(rb"\b[A-Za-z_]\w*")
_CAMEL_CASE = re.compile(rb"\b(?:u?int\d+_t|auto|float) [a-z]+[A-Z]")
_SNAKE_CASE = re.compile(rb"\b(?:u?int\d+_t|auto|float) [a-z]+_[a-z]")
_BRACE = re.compile(rb"\b(?:for|if) ?\([^\n]*\)(\s*)\{")
_NESTING = re.compile(rb"^([ \t]*)(?:\S[^\n]*)?\{[ \t]*\r?\n\1([ \t]+)\S", re.MULTILINE)
_PRIMARY = re.compile(r"[\w.:]+(?:->\w+)*(?:<[\w:, ]+>)?(\(.*\))?|(\(.*\))", re.DOTALL)
_QUALIFIERS = re.compile(rb"(?:\b__\w+__\s+)+\Z")
_SEPARATOR = re.compile(r", |\((?![()])|(?<=\w)\{(?!\})| (?:[=+]|&&|\|\|) ")
_OPENER, _CLOSER = re.compile(r"[({]|(?<=\w)<"), re.compile(r"[)}]|(?<=[^ -])>")


class Names:
    """Hands out names that the file does not use. With `scope`, only that code and non-local names count."""

    def __init__(self, unit: Unit, scope: Span | None = None) -> None:
        code = unit.file.code
        self._symbols = unit.symbols
        self._taken = {word.decode() for word in _WORD.findall(code[scope.start : scope.end] if scope else code)}
        self._snake_case = len(_SNAKE_CASE.findall(code)) > len(_CAMEL_CASE.findall(code))

    def fresh(self, *words: str) -> str:
        """`fresh("batch", "rows")` is `batchRows` or `batch_rows`. A word may be a name from the file."""
        first, *rest = (word.strip("_") for word in words)
        name = "_".join([first, *rest]) if self._snake_case else first + "".join(w[0].upper() + w[1:] for w in rest)
        return self._claim(name) or self.numbered(name, 2)

    def constant(self, *words: str) -> str:
        name = "_".join(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", word).strip("_") for word in words).upper()
        return self._claim(name) or self.numbered(name, 2)

    def numbered(self, name: str, number: int) -> str:
        """`acc` gives `acc1`, and `vreg0` gives `vreg0_1`."""
        stem = f"{name}_" if name[-1].isdigit() else name
        while not (claimed := self._claim(f"{stem}{number}")):
            number += 1
        return claimed

    def series(self, name: str, count: int) -> list[str]:
        """`count` names numbered from 1, with one stem."""
        for stem in (f"{name}_" if name[-1].isdigit() else name, f"{name}_"):
            if all(self._is_free(f"{stem}{number}") for number in range(1, count + 1)):
                return [self.numbered(stem, number) for number in range(1, count + 1)]
        return [self.numbered(name, 1) for _ in range(count)]

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and name not in self._symbols.macros and not self._symbols.named(name)

    def _claim(self, name: str) -> str | None:
        if not self._is_free(name):
            return None
        self._taken.add(name)
        return name


@dataclass(frozen=True)
class Layout:
    """Generated code is a list of lines without their common indentation, until `render` places it."""

    step: str
    brace_on_own_line: bool

    @staticmethod
    def of(file: ParsedFile) -> Layout:
        steps = Counter(step for _, step in _NESTING.findall(file.code))
        gaps = [b"\n" in gap for gap in _BRACE.findall(file.code)]
        return Layout(steps.most_common(1)[0][0].decode() if steps else "    ", 2 * sum(gaps) > len(gaps))

    def indented(self, lines: Iterable[str]) -> list[str]:
        return [self.step + line if line else line for line in lines]

    def block(self, head: str, body: Iterable[str]) -> list[str]:
        """`head { body }`."""
        opening = [head, "{"] if self.brace_on_own_line else [f"{head} {{"]
        return [*opening, *self.indented(body), "}"]

    def render(self, lines: Iterable[str], indent: str, width: int = LINE_LENGTH) -> str:
        """The text for a place that follows `indent` on its line. Long lines of code are broken."""
        placed = (self._wrapped(indent + line, width) if line else [""] for line in lines)
        return "\n".join(part for parts in placed for part in parts).removeprefix(indent)

    def insertion(self, source: Source, offset: int, lines: Sequence[str]) -> Edit:
        """Puts lines in front of the statement at `offset`."""
        indent = source.indent_at(offset)
        return Edit.insert(source, offset, f"{self.render(lines, indent)}\n{indent}" if lines else "")

    def _wrapped(self, line: str, width: int) -> list[str]:
        if len(line) <= width or any(mark in line for mark in ("//", "/*", '"', "#")):
            return [line]
        indent = line[: len(line) - len(line.lstrip())]
        breaks = [match.end() for match in _SEPARATOR.finditer(line, len(indent)) if match.end() <= width + 1]

        def cost(end: int) -> tuple[bool, int, int]:
            head = line[:end]
            opened, closed = _OPENER.findall(head), _CLOSER.findall(head)
            depth = len(opened) - len(closed) + opened.count("<") - closed.count(">") - head.endswith("{")
            return len(indent + self.step + line[end:]) > width, depth + line[:end].endswith("+ "), -end

        useful = [end for end in breaks if end > len(indent + self.step) + 8]
        if not useful:
            return [line]
        end = min(useful, key=cost)
        return [line[:end].rstrip(), *self._wrapped(indent + self.step + line[end:], width)]


def qualifier(call: syntax.Node) -> str:
    """The namespaces in front of a call as written, such as `AscendC::Reg::`."""
    callee = call.callee if isinstance(call, syntax.Call) else call
    return "".join(f"{scope.name}::" for scope in callee.scope) if isinstance(callee, syntax.Name) else ""


def operand(text: str) -> str:
    """An expression, in parentheses unless it can stand beside any operator without them."""
    match = _PRIMARY.fullmatch(text)
    inner = (match.group(1) or match.group(2) or "()")[1:-1] if match else ""
    depth = 0
    for character in inner:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
    return text if match and depth == 0 else f"({text})"


def factor(text: str) -> str:
    """An expression, in parentheses unless it is a plain product."""
    return text if all(operand(part) == part for part in text.split(" * ")) else operand(text)


def words(file: ParsedFile, start: int, end: int) -> list[tuple[str, int, int]]:
    """The unqualified names in a range, with their offsets. Members and comments are left out."""
    code = file.code
    return [
        (match.group().decode(), *match.span())
        for match in _WORD.finditer(code, start, end)
        if not code[max(0, match.start() - 40) : match.start()].rstrip().endswith((b".", b"->", b"::"))
    ]


def rewritten(
    file: ParsedFile,
    start: int,
    end: int,
    renames: Mapping[str, str] | None = None,
    replacements: Sequence[tuple[int, int, str]] = (),
    *,
    comments: bool = True,
) -> str:
    """A range's text, with names changed and inner ranges replaced. A name may become an expression."""
    changes = [change for change in replacements if start <= change[0] and change[1] <= end]
    if not comments:
        changes += [(first, last, "") for first, last in file.lexed.comments if start <= first and last <= end]
    for name, first, last in words(file, start, end) if renames else ():
        if renames and name in renames:
            before, after = file.code[start:first].rstrip()[-2:], file.code[last:end].lstrip()[:1]
            alone = before.endswith((b"(", b",", b"[", b" =")) and after in (b")", b",", b"]", b";")
            changes.append((first, last, renames[name] if alone else operand(renames[name])))
    pieces: list[str] = []
    done = start
    for first, last, text in sorted(changes, key=lambda change: (change[0], change[0] < change[1], -change[1])):
        if first >= done:
            pieces += (file.source.decode(done, first), text)
            done = last
    return "".join([*pieces, file.source.decode(done, end)])


def _with_qualifiers(file: ParsedFile, start: int) -> int:
    """The parser never sees the `__ubuf__` that opens a declaration, so its statement starts after it."""
    found = _QUALIFIERS.search(file.code, max(0, start - 80), start)
    return found.start() if found else start


def copied(
    file: ParsedFile,
    start: int,
    end: int,
    renames: Mapping[str, str] | None = None,
    replacements: Sequence[tuple[int, int, str]] = (),
    *,
    comments: bool = True,
) -> list[str]:
    """`rewritten`, as lines that can be placed at another depth. Without comments, empty lines go too."""
    indent = file.source.indent_at(start)
    text = rewritten(file, _with_qualifiers(file, start), end, renames, replacements, comments=comments)
    lines = [line.rstrip().removeprefix(indent) for line in re.split(r"\r\n?|\n", text)]
    return lines if comments else [line for line in lines if line]
