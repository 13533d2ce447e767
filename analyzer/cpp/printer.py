"""Lays out generated C++ in a file's own style: its indentation, braces and line ends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kernlint.analyzer.cpp.lexer import scan
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.wrapping import wrap
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Source

LINE_LENGTH = 120


@dataclass(frozen=True)
class Printer:
    """Generated code is a list of lines without their common indentation, until `render` places it."""

    step: str = "    "
    brace_on_own_line: bool = False

    @staticmethod
    def following(code: bytes) -> Printer:
        """A printer with the habits of most of `code`, in which comments and directives are blanked."""
        steps = Counter(
            _indent(inner)[len(_indent(outer)) :]
            for outer, inner in pairwise(code.splitlines())
            if outer.rstrip().endswith(b"{") and inner.strip() and _indent(inner).startswith(_indent(outer))
        )
        del steps[b""]
        tokens = Tokens(code)
        heads = tokens.invocations("for", "if")
        on_own_line = [tokens.starts_line(head.close + 1) for head in heads if tokens[head.close + 1] == "{"]
        step = steps.most_common(1)[0][0].decode() if steps else Printer.step
        return Printer(step, 2 * sum(on_own_line) > len(on_own_line))

    def indented(self, lines: Iterable[str]) -> list[str]:
        return [self.step + line if line else line for line in lines]

    def block(self, head: str, body: Iterable[str], tail: str = "") -> list[str]:
        """`head { body }`, and then `tail`, such as the `;` of a structure."""
        opening = [head, "{"] if self.brace_on_own_line else [f"{head} {{"]
        return [*opening, *self.indented(body), f"}}{tail}"]

    def choice(self, arms: Sequence[tuple[str, Iterable[str]]], otherwise: Sequence[str] = ()) -> list[str]:
        """`if (…) { … } else if (…) { … } else { … }`, from each arm's head and body."""
        lines: list[str] = []
        for head, body in (*arms, *[("", otherwise)] * bool(otherwise)):
            joint = "" if not lines else "else" if self.brace_on_own_line else f"{lines.pop()} else"
            lines += self.block(f"{joint} {head}".strip(), body)
        return lines if arms else list(otherwise)

    def render(self, lines: Iterable[str], indent: str = "", width: int = LINE_LENGTH) -> str:
        """The text for a place that follows `indent` on its line, with long lines wrapped.

        Lines end in `\\n`, and the last in nothing; `Edit.replace` gives them the file's own line ends.
        """
        placed = [part for line in lines for part in (indent + line if line else line).split("\n")]
        fixed = _unbreakable(placed)
        wrapped = ([line] if number in fixed else wrap(line, self.step, width) for number, line in enumerate(placed))
        return "\n".join(part for parts in wrapped for part in parts).removeprefix(indent)

    def insertion(self, source: Source, offset: int, lines: Sequence[str]) -> Edit:
        """Puts lines in front of the statement at `offset`."""
        indent = source.indent_at(offset)
        return Edit.insert(source, offset, f"{self.render(lines, indent)}\n{indent}" if lines else "")


def _indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _unbreakable(lines: Sequence[str]) -> set[int]:
    """The lines of directives and raw strings, and those with a comment, which may be about that very line."""
    data = "\n".join(lines).encode(errors="replace")
    scanned = scan(data)
    pairs = zip(data.split(b"\n"), scanned.code.split(b"\n"), strict=True)
    numbers = {number for number, (line, code) in enumerate(pairs) if line != code}
    for directive in scanned.directives:
        numbers.update(range(data.count(b"\n", 0, directive.start), data.count(b"\n", 0, directive.end) + 1))
    return numbers
