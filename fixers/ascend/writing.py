"""Names and expressions for generated C++ that read as if the file's author had written them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span

_COMMON_TYPES = frozenset({"auto", "float", *(f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64))})
_CAMEL_CASE, _SNAKE_CASE = re.compile(r"[a-z]+[A-Z]"), re.compile(r"[a-z]+_[a-z]")
_ACCESSORS = (".", "->", "::")
_FEW_LINES = 15
_USING_THE_VENDORS = re.compile(rb"^using namespace AscendC\s*;", re.MULTILINE)


class Names:
    """Hands out names that the file does not use. With `scope`, only that code and non-local names count."""

    def __init__(self, unit: TracedUnit, scope: Span | None = None) -> None:
        tokens = unit.file.tokens
        self._symbols = unit.symbols
        self._taken = set(tokens.within(tokens.between(scope.start, scope.end)) if scope else tokens)
        declared = [name for kind, name in pairwise(tokens) if kind in _COMMON_TYPES]
        snake, camel = (sum(1 for name in declared if style.match(name)) for style in (_SNAKE_CASE, _CAMEL_CASE))
        self._snake_case = snake > camel

    def fresh(self, *words: str) -> str:
        """`fresh("batch", "rows")` is `batchRows` or `batch_rows`. A word may be a name from the file."""
        first, *rest = (word.strip("_") for word in words)
        name = "_".join([first, *rest]) if self._snake_case else first + "".join(w[0].upper() + w[1:] for w in rest)
        return self._claim(name) or self.numbered(name, 2)

    def like(self, name: str) -> str:
        """The name itself if it is free."""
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


def qualifier(call: syntax.Node) -> str:
    """The namespaces in front of a call as written, such as `AscendC::Reg::`."""
    callee = call.callee if isinstance(call, syntax.CallExpr) else call
    return "".join(f"{scope.name}::" for scope in callee.scope) if isinstance(callee, syntax.Name) else ""


def vendor_namespace(call: syntax.Node) -> str:
    """The qualifier for another of the vendor's names beside a call, which a using-declaration may have brought in."""
    return qualifier(call) or "AscendC::" * (b"namespace AscendC" not in call.file.code)


def register_namespace(written: syntax.Node) -> str:
    """The qualifier for any name of the register API, going by a call or type as written.

    A using-declaration brings in only its own name, and a call may be found by its arguments.
    """
    tokens = written.file.tokens
    spans = (tokens.qualified(index) for index in tokens.find("RegTensor"))
    declared = (tokens.spelling(each) for each in spans if tokens[each.start - 1] == "using")
    return qualifier(written) or next(declared, "").removesuffix("RegTensor")


def operand(text: str) -> str:
    """An expression, in parentheses unless it can stand beside any operator without them."""
    return text if _is_postfix_expression(Tokens(text)) else f"({text})"


def _is_postfix_expression(tokens: Tokens) -> bool:
    """A name, a number or something in parentheses, followed only by calls and member accesses."""
    index = 0
    if tokens[0] == "(":
        # What follows the parentheses would make them a cast.
        return tokens.partner(0) == len(tokens) - 1
    while tokens[index := index + (tokens[index] == "::")].replace("_", "a")[:1].isalnum():
        index += 1
        if tokens[index] == "<":
            closer = tokens.template_partner(index) if tokens.touches_next(index - 1) else None
            if closer is None or tokens[closer + 1] not in ("(", "::", ""):
                return False
            index = closer + 1
        while tokens[index] == "(" and (closer := tokens.partner(index)):
            index = closer + 1
        if tokens[index] not in _ACCESSORS:
            return index == len(tokens)
        index += 1
    return False


def factor(text: str) -> str:
    """An expression, in parentheses unless it is a plain product."""
    return text if all(operand(part) == part for part in text.split(" * ")) else operand(text)


def with_parentheses(node: syntax.Node) -> tuple[int, int]:
    """A node's range, widened over the parentheses of its first and last operands if it lacks them."""
    code, start, end = node.file.code, node.start, node.end
    while code.count(b"(", start, end) < code.count(b")", start, end):
        start = code.rindex(b"(", 0, start)
    while code.count(b"(", start, end) > code.count(b")", start, end):
        end = code.index(b")", end) + 1
    return start, end


def uses_name(code: str, name: str) -> bool:
    """Whether generated code names a variable, other than as a member."""
    tokens = Tokens(code)
    return any(tokens[index - 1] not in _ACCESSORS for index in tokens.find(name))


def words(file: ParsedFile, start: int, end: int) -> list[tuple[str, int, int]]:
    """The unqualified names in a range, with their offsets. Members and comments are left out."""
    tokens = file.tokens
    return [
        (tokens[index], tokens.start(index), tokens.end(index))
        for index in tokens.between(start, end)
        if tokens[index].isidentifier() and tokens[index - 1] not in _ACCESSORS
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
    tokens = file.tokens
    for index in reversed(tokens.between(file.qualifiers_start(start), start)):
        if not (tokens[index].startswith("__") and tokens[index].endswith("__")):
            break
        start = tokens.start(index)
    return start


def copied(
    file: ParsedFile,
    start: int,
    end: int,
    renames: Mapping[str, str] | None = None,
    replacements: Sequence[tuple[int, int, str]] = (),
    *,
    comments: bool = True,
) -> list[str]:
    """Like `rewritten`, but as lines that can be indented anew. If comments are dropped, so are empty lines."""
    indent = file.source.indent_at(start)
    text = rewritten(file, _with_qualifiers(file, start), end, renames, replacements, comments=comments)
    lines = [line.rstrip().removeprefix(indent) for line in re.split(r"\r\n?|\n", text)]
    return lines if comments else [line for line in lines if line]


def in_place_of(loop: syntax.LoopStmt, end: int, text: str) -> Edit:
    """Replaces a loop up to `end`, and its pragmas, which would be left without it."""
    source, start = loop.file.source, loop.file.pragmas_start(loop.start)
    if start != loop.start:
        start, text = source.line_starts[source.line_number(start) - 1], source.indent_at(loop.start) + text
    return Edit.replace(loop.file.span(start, end), text)


def margin_for(edits: Sequence[Edit]) -> float:
    """How many times the model's error a rewrite must gain to be worth its lines."""
    added = sum(each.replacement.count(b"\n") - each.span.text.count("\n") for each in edits)
    return 2 if added > _FEW_LINES else 1


def uses_the_vendors_namespace(unit: TracedUnit, before: int) -> bool:
    return _USING_THE_VENDORS.search(unit.file.code, 0, before) is not None
