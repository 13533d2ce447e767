"""Parses host code, and looks names up across its translation units."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kernlint.analyzer.build.tiling_structs import BEGIN, END, declared_field
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Declared, Function, Outline, Record
from kernlint.analyzer.cpp.directives import Lexed, Macro, lex
from kernlint.analyzer.cpp.includes import include_closure, lexed
from kernlint.analyzer.cpp.lexer import blank
from kernlint.analyzer.cpp.masking import mask_dialect
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Invocation, Splice, Tokens, spliced
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source

VENDOR_HEADER = Path(__file__).with_name("vendor.h")
MACRO_NAME = re.compile(r"[A-Z][A-Z0-9_]{2,}")
LOGGING = re.compile(r"(?:D_)?OPS?_LOG\w*|\w*REPORT_\w*ERR\w*|\w*ERR_REPORT\w*")

_REGISTRATION = re.compile(r"IMPL_OP\w*|REGISTER_\w+|OP_ADD|ASCENDC_TPL_(?:ARGS_DECL|SEL)")
_LOGIC_IN_ANGLES = re.compile(rb"(?:\|\||&&)[^;{}]*?>\s*[-+*&(:]")
_STATEMENT_WORDS = frozenset({"return", "break", "continue", ";", "{"})
_NOT_MODELLED = frozenset({"goto", "try", "decltype", "thread_local", "reference_wrapper", "weak", ".*", "->*"})
_LOCAL_DECLARATIONS = frozenset({"struct", "class", "union", "enum", "extern", "typedef", "using"})


class HostFile(ParsedFile):
    """A file in which the vendor's macros are respelled as C++ of the same length, or blanked."""

    def __init__(self, source: Source, lines: Lexed | None = None) -> None:
        lines = lines or lex(source.data)
        self.written = Tokens(lines.code)
        """With every macro's arguments."""
        self.generated = frozenset(self.written.first_arguments(BEGIN))
        self.expansions: dict[tuple[int, bytes], syntax.Block | None] = {}
        """The statements that the macro at an offset was parsed into, for each text that it stood for."""
        self._readable: dict[tuple[int, int], bool] = {}
        super().__init__(source, replace(lines, code=spliced(lines.code, _respellings(self.written))))

    def is_readable(self, start: int, end: int, body: syntax.Node) -> bool:
        """Whether the syntax tree of a function holds all that it does."""
        if (start, end) not in self._readable:
            self._readable[start, end] = self._is_readable(start, end, body)
        return self._readable[start, end]

    def _is_readable(self, start: int, end: int, body: syntax.Node) -> bool:
        if self.hides_code_in(start, end) or self.text[start:end] != self._without_guesses[start:end]:
            return False
        if _LOGIC_IN_ANGLES.search(self.text, start, end) and any(map(_is_misread_comparison, body.walk())):
            return False
        if groups := self.conditionals_in(start, end):
            lowered = {node.start for node in body.walk() if isinstance(node, syntax.DirectiveCondition)}
            if any(arms[0].start not in lowered for arms in groups):
                return False
        if {"auto", "->"}.issubset(self.written.within(self.written.between(start, body.start))):
            return False
        if any(_hides_a_name(self.written, index) for index in self.written.between(body.start, end)):
            return False
        return not any(_is_not_lowered(self.written, index) for index in self.written.between(start, end))

    @cached_property
    def _without_guesses(self) -> bytes:
        return mask_dialect(self.code)


def _is_misread_comparison(node: syntax.Node) -> bool:
    """The grammar takes the start of `a < b || c > (d)` for a template."""
    arguments = node.template_args or () if isinstance(node, syntax.Name) else ()
    return any(isinstance(each, syntax.Binary) and each.op in ("&&", "||") for each in arguments)


def _is_not_lowered(tokens: Tokens, index: int) -> bool:
    word = tokens[index]
    if word == "auto":
        return "[" in (tokens[index + 1], tokens[index + 1 + (tokens[index + 1] in ("&", "&&"))])
    if word == "switch" and (head := tokens.invocation(index)) and _has_nested_label(tokens, head.close + 1):
        return True
    if word in ("if", "while", "switch", "for") and (head := tokens.invocation(index)):
        marks = [tokens[at] for at in tokens.outermost(range(index + 2, head.close))]
        if word != "for":
            return not {";", "=", "{"}.isdisjoint(marks)
        return ";" not in marks and ":" in marks and not {"(", "{", "&"}.isdisjoint(marks[marks.index(":") :])
    if word in ("&", "&&"):  # A reference as a template's argument, or in an alias.
        return tokens[index + 1] in (">", ">>", ",", ";") and tokens[index - 1] != "["
    if word == "(" and tokens[index + 1] == "{":  # Statements as an expression.
        return tokens[(tokens.partner(index + 1) or 0) - 1] in (";", "}") and not tokens[index - 1].isidentifier()
    return word in _NOT_MODELLED or (word in (".", "->") and tokens[index + 1] == "*")


def _has_nested_label(tokens: Tokens, opener: int) -> bool:
    """Whether a `switch` can jump into the middle of a block."""
    inside = range(opener + 1, tokens.partner(opener) or opener)
    labels = {at for at in inside if tokens[at] in ("case", "default")}.difference(tokens.outermost(inside))
    for at in inside if labels else ():
        if tokens[at] == "switch" and (head := tokens.invocation(at)):
            labels.difference_update(range(at, tokens.partner(head.close + 1) or at))
    return bool(labels)


def _hides_a_name(tokens: Tokens, index: int) -> bool:
    """Whether a declaration starts here that the syntax tree drops, so that its names would find outer ones."""
    word = tokens[index]
    if word not in _LOCAL_DECLARATIONS:
        return False
    if word == "using":
        return tokens[index + 1] != "namespace" and tokens[index + 2] != "="
    return word in ("extern", "typedef") or not {"{", ":"}.isdisjoint(tokens.within(range(index + 1, index + 4)))


def _respellings(tokens: Tokens) -> Iterator[Splice]:
    def filled(first: int, last: int, text: str) -> Splice:
        start, end = tokens.start(first), tokens.end(last)
        return start, end, text.encode("latin-1") + blank(tokens.data[start + len(text) : end])

    yield from (filled(index, index, "};") for index in tokens.find(END))
    for use in tokens.invocations(*filter(MACRO_NAME.fullmatch, tokens.distinct)):
        name = tokens[use.name]
        if name == BEGIN:
            yield filled(use.name, use.close, f"struct {tokens[use.name + 2]}{{")
        elif field := declared_field(tokens, use.name):
            # No length is needed, since the contents of arrays are not followed.
            rest = "[1]" if field.length else "" if name.endswith("STRUCT") else "=0"
            yield filled(use.name, use.close, f"{field.type} {field.name}{rest};")
        elif _REGISTRATION.fullmatch(name):
            yield filled(use.name, [use, *chained_calls(tokens, use)][-1].close, "")
        elif LOGGING.fullmatch(name) or not _STATEMENT_WORDS.isdisjoint(tokens.within(range(use.name, use.close))):
            lacks_semicolon = tokens[use.close + 1] not in (";", ",", ")") and bool(use.arguments)
            yield filled(use.name + 1, use.close, "();" if lacks_semicolon else "()")


def chained_calls(tokens: Tokens, first: Invocation) -> Iterator[Invocation]:
    """The `.b<T>(…)` and `.c(…)` after `a(…)`."""
    close = first.close
    while tokens[close + 1] == ".":
        link = tokens.invocation(tokens.template_partner(close + 3) or close + 2)
        if link is None:
            return
        yield link._replace(name=close + 2)
        close = link.close


class HostSymbols(Symbols):
    """All of an operator's host code. Set `viewer` before `find`: what one `.cpp` file declares, another cannot see."""

    def __init__(self, project: Project, units: Sequence[Path], include_paths: Sequence[Path], options: Options):
        super().__init__(project, VENDOR_HEADER, (), options.defines)
        self._closures = {unit: include_closure(project, unit, include_paths) for unit in units}
        self.paths = list(dict.fromkeys([VENDOR_HEADER, *(path for each in self._closures.values() for path in each)]))
        self.viewer = VENDOR_HEADER
        self._visible: dict[Path, set[Path]] = {VENDOR_HEADER: {VENDOR_HEADER}}
        self._seen: dict[tuple[Path, str, tuple[str, ...], tuple[str, ...]], list[Declared]] = {}
        self._seen_macros: dict[tuple[str, Path], list[Macro]] = {}
        self.expansions: dict[syntax.Name, syntax.Block | None] = {}
        """What each use of a macro has been found to stand for."""

    @cached_property
    def outlines(self) -> list[Outline]:
        def parsed(source: Source) -> Outline:
            return Outline(HostFile(source, lexed(self.project, source.path)))

        return [self.project.derived(path, "host.outline", parsed) for path in self.paths]

    @cached_property
    def enumerations(self) -> dict[str, str]:
        """Each one's name, and the integer type that holds it."""
        found = {}
        for tokens in (each.file.written for each in self.outlines if isinstance(each.file, HostFile)):
            for index in tokens.find("enum"):
                name = index + 1 + (tokens[index + 1] in ("class", "struct"))
                held_in = tokens.qualified_from(name + 2) if tokens[name + 1] == ":" else None
                found[tokens[name]] = tokens[held_in[-1]] if held_in else "int32_t"
        return found

    def visible_from(self, path: Path) -> set[Path]:
        if path not in self._visible:
            around = {each for closure in self._closures.values() if path in closure for each in closure[1:]}
            self._visible[path] = {VENDOR_HEADER, path, *self._closures.get(path, around)}
        return self._visible[path]

    def find(self, name: str, qualifiers: tuple[str, ...], namespace: tuple[str, ...]) -> list[Declared]:
        key = (self.viewer, name, qualifiers, namespace)
        if (found := self._seen.get(key)) is None:
            found = self._seen[key] = self._find_visible(name, qualifiers, namespace)
        return found

    def _find_visible(self, name: str, qualifiers: tuple[str, ...], namespace: tuple[str, ...]) -> list[Declared]:
        visible, everywhere = self.visible_from(self.viewer), self.named(name)
        found = self._innermost([item for item in everywhere if item.span.path in visible], qualifiers, namespace)
        found = [item for item in found if item.span.path != VENDOR_HEADER] or found
        prototypes = {item.namespace for item in found if isinstance(item, Function) and not item.is_definition}
        elsewhere = (item for item in everywhere if item.span.path not in visible and item.namespace in prototypes)
        return [*found, *(item for item in elsewhere if isinstance(item, Function) and "static" not in item.head_words)]

    def owner(self, member: Declared) -> Record | None:
        visible = self.visible_from(member.span.path)
        named = self.named(member.namespace[-1]) if member.namespace else []
        records = [item for item in named if isinstance(item, Record) and item.span.path in visible]
        inside = [item for item in records if item.extent.contains(member.span)]
        records = inside or [item for item in records if len(records) == 1 or item.namespace == member.namespace[:-1]]
        return records[0] if records else None

    def is_reference_alias(self, name: str) -> bool:
        return name in self._reference_aliases

    @cached_property
    def _reference_aliases(self) -> set[str]:
        found = set()
        for tokens in (each.file.written for each in self.outlines if isinstance(each.file, HostFile)):
            for index in tokens.find("using", "typedef"):
                end = next((at for at in range(index, len(tokens)) if tokens[at] == ";"), index)
                name, last = (index + 1, end - 1) if tokens[index] == "using" else (end - 1, end - 2)
                if tokens[last] in ("&", "&&"):
                    found.add(tokens[name])
        return found

    def macro(self, name: str, user: Path) -> list[Macro]:
        """The different definitions that a file can see."""
        if name not in self.macros or name in self.defines:
            return self.macros.get(name, [])
        if (name, user) not in self._seen_macros:
            self._seen_macros[name, user] = self._definitions(name, user)
        return self._seen_macros[name, user]

    def _definitions(self, name: str, user: Path) -> list[Macro]:
        own = self.visible_from(user) - {VENDOR_HEADER}
        found = [each for path in self.paths if path in own for each in lexed(self.project, path).macros.get(name, ())]
        found = found or lexed(self.project, VENDOR_HEADER).macros.get(name, [])
        return list({tuple(each.body.split()): each for each in found}.values())
