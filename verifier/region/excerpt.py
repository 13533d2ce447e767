"""Copies out of a project just the declarations that some code needs, so that the rest need not build."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.api import VENDOR_NAMESPACES
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Declared, Function, Global, Record
from kernlint.analyzer.cpp.includes import direct_includes
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.skimming import end_of_declaration
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Source
from kernlint.simulator.building.mirror import quoted
from kernlint.simulator.building.runtime import is_stand_in

if TYPE_CHECKING:
    from tree_sitter import Node

Replacement = tuple[int, int, str]

_LISTS = ("translation_unit", "declaration_list", "field_declaration_list")
_TOOLKIT_NAMESPACES = (("AscendC",), ("Ops",), ("Ops", "Base"))
_TOOLKIT_NAMES = frozenset({*VENDOR_NAMESPACES, "std", "Std", "Ops", "Base"})


@dataclass(frozen=True)
class Item:
    """One declaration, with its template header."""

    file: ParsedFile
    start: int
    end: int
    namespace: tuple[str, ...]


def located(file: ParsedFile, start: int, end: int, replacements: Sequence[Replacement] = ()) -> str:
    """A range's text under its own file name and line numbers."""
    data, done = file.source.data, start
    pieces: list[bytes] = []
    for first, last, text in sorted(each for each in replacements if start <= each[0] and each[1] <= end):
        pieces += (data[done:first], text.encode(), b"\n" * data.count(b"\n", first, last))
        done = last
    marker = b"\n#line %d %b\n" % (file.source.line_number(start), quoted(file.source.path))
    return os.fsdecode(b"".join([marker, *pieces, data[done:end], b"\n"]))


def template_header(node: Node) -> tuple[int, int] | None:
    parent = node.parent
    listed = parent.child_by_field_name("parameters") if parent and parent.type == "template_declaration" else None
    return (parent.start_byte, listed.end_byte) if parent and listed else None


class Excerpt:
    """`classes`, a class and its bases, keep only the members that are needed. Any other declaration is kept whole."""

    def __init__(self, unit: TracedUnit, classes: Sequence[Record], on_method: Callable[[Function], None]) -> None:
        self.replacements: dict[ParsedFile, list[Replacement]] = {}
        self.data_members: list[Global] = []
        self._unit = unit
        self._symbols = unit.symbols
        self._classes = classes
        self._on_method = on_method
        self._items: set[Item] = set()
        self._seen: set[Declared] = set()
        self._words: set[str] = set()
        for record in classes:
            start, _, body = self._class_parts(record)
            self.need(record.file, start, body, record.namespace)

    def need(self, file: ParsedFile, start: int, end: int, scope: tuple[str, ...], local: Collection[str] = ()) -> None:
        """Keep what a range of code names."""
        replaced = self.replacements.get(file, ())
        tokens = file.tokens
        for index in tokens.between(start, end):
            name = tokens[index]
            if not name.isidentifier() or any(first <= tokens.start(index) < last for first, last, _ in replaced):
                continue
            before = index - 1 - (tokens[index - 1] == "template")
            if tokens[before] == "::":
                self._need_name(name, (tokens[before - 1],) if tokens[before - 1].isidentifier() else (), scope)
            elif tokens.reads(before - 1, "this", "->") or not (tokens[before] in (".", "->") or name in local):
                self._need_name(name, (), scope)

    def _need_name(self, name: str, qualifiers: tuple[str, ...], scope: tuple[str, ...]) -> None:
        symbols, fresh = self._symbols, name not in self._words
        self._words.add(name)
        for macro in symbols.macros.get(name, ())[:1] if fresh else ():
            for word in filter(str.isidentifier, Tokens(macro.body)):
                self._need_name(word, (), scope)
        members = [each for each in symbols.named(name) if symbols.owner(each) in self._classes]
        if not members or (qualifiers and qualifiers[0] in VENDOR_NAMESPACES):
            members = [each for each in symbols.find(name, qualifiers, scope) if symbols.owner(each) is None]
        for declared in members:
            self._keep(declared)
        if name in self._enums and fresh:
            self._items.add(self._item_at(*self._enums[name]))

    def _keep(self, declared: Declared) -> None:
        if declared in self._seen or declared in self._classes:
            return
        self._seen.add(declared)
        owner = self._symbols.owner(declared)
        if isinstance(declared, Function) and owner in self._classes and owner and declared.name == owner.name:
            return
        local: set[str] = set()
        if isinstance(declared, Function) and declared.is_definition:
            local = {variable.name for variable in (*declared.parameters, *declared.body.locals)}
            if owner in self._classes:
                self._on_method(declared)
        elif isinstance(declared, Global) and owner is not None and not declared.variable.static:
            self.data_members.append(declared)
        elif isinstance(declared, Record):
            for method in self._symbols.methods(declared):
                if not declared.extent.contains(method.span):
                    self._keep(method)
        item = self._item_at(declared.file, declared.span.start)
        self._items.add(item)
        self.need(item.file, item.start, item.end, declared.namespace, local)

    @cached_property
    def _enums(self) -> dict[str, tuple[ParsedFile, int]]:
        files = (outline.file for outline in self._symbols.outlines)
        return {name: (file, offset) for file in files for name, offset in _defined_enums(file.tokens)}

    def _item_at(self, file: ParsedFile, offset: int) -> Item:
        node = file.root.descendant_for_byte_range(offset, offset + 1) or file.root
        while node.parent is not None and node.parent.type not in _LISTS:
            node = node.parent
        names: list[str] = []
        outer = node.parent
        while outer is not None:
            name = outer.child_by_field_name("name") if outer.type == "namespace_definition" else None
            names[:0] = filter(str.isidentifier, Tokens(name.text or b"")) if name else []
            outer = outer.parent
        return Item(file, node.start_byte, node.end_byte, tuple(names))

    def _class_parts(self, record: Record) -> tuple[int, int, int]:
        """Where a class's template header starts, where its name does, and where its body does."""
        item = self._item_at(record.file, record.span.start)
        return item.start, record.span.start, record.file.code.index(b"{", record.span.end)

    def text(self, extra_member: str) -> str:
        """Everything needed, in the order in which the compiler would meet it. The first class gains a member."""
        items = self._items | set(self._usings())
        parts = {self._item_at(record.file, record.span.start): record for record in self._classes}
        bodies = {}
        for place, record in parts.items():
            inside = {each for each in items if each.file is place.file and place.start < each.start < place.end}
            items -= inside
            members = "".join(self._text_of(each) for each in sorted(inside, key=lambda each: each.start))
            start, _, body = self._class_parts(record)
            added = extra_member if record is self._classes[0] else ""
            bodies[place] = f"{located(record.file, start, body)}{{\npublic:{members}{added}}};\n"
        whole = [each for each in items if not any(_is_within(each, other) for other in items)]
        order = self._file_order
        ordered = sorted([*whole, *parts], key=lambda each: (order.get(each.file.source.path, 0), each.start))
        opened = {each.namespace[:depth] for each in ordered for depth in range(1, len(each.namespace) + 1)}
        lines = [self._macros()]
        for path in sorted(opened):
            toolkit = f"using namespace ::{'::'.join(path)};" if path in _TOOLKIT_NAMESPACES else ""
            lines.append(in_namespace(path, toolkit))
        lines += (in_namespace(each.namespace, bodies.get(each) or self._text_of(each)) for each in ordered)
        return "".join(lines)

    def _text_of(self, item: Item) -> str:
        text = located(item.file, item.start, item.end, self.replacements.get(item.file, ())) + ";\n"
        for arms in item.file.lexed.conditionals:
            index = next((i for i, arm in enumerate(arms) if arm.start <= item.start < arm.end), None)
            if index is not None and len(arms) > 1:
                tests = [*(f"!({arm.condition})" for arm in arms[:index]), f"({arms[index].condition or 1})"]
                text = f"\n#if {' && '.join(tests)}{text}#endif\n"
        return text

    def _usings(self) -> Iterator[Item]:
        """The `using` lines and namespace aliases outside functions, where what they name is there."""
        present = {name for item in self._items for name in item.namespace} | {r.name for r in self._classes}
        present |= _TOOLKIT_NAMES.union(*(record.namespace for record in self._classes))
        for outline in self._symbols.outlines:
            for start, is_namespace, (*path, last) in _using_lines(outline.file.tokens):
                wanted = last in present if is_namespace else last in self._words
                item = self._item_at(outline.file, start)
                if wanted and present.issuperset(path) and item.start == start and self._is_in_reach(item):
                    yield item

    def _is_in_reach(self, item: Item) -> bool:
        span = item.file.span(item.start, item.end)
        records = (record for outline in self._symbols.outlines for record in outline.records)
        return all(record in self._classes for record in records if record.extent.contains(span))

    def _macros(self) -> str:
        lines = []
        for name in sorted(self._words):
            for macro in self._symbols.macros.get(name, ())[:1]:
                listed = "" if macro.parameters is None else f"({', '.join(macro.parameters)})"
                lines.append(
                    f"#ifndef {name}\n#define {name}{listed} {' '.join(os.fsdecode(macro.body).split())}\n#endif"
                )
            if name.startswith("DTYPE_"):
                lines.append(f"#ifndef {name}\n#define {name} float\n#endif")
        return "\n".join(["", *lines, ""])

    @property
    def sources(self) -> set[Source]:
        return {self._unit.source, *(item.file.source for item in self._items)}

    def toolkit_includes(self) -> set[str]:
        included = (include.name for outline in self._symbols.outlines for include in outline.file.lexed.includes)
        return {name for name in included if is_stand_in(name)}

    @cached_property
    def _file_order(self) -> dict[Path, int]:
        order: dict[Path, int] = {}
        entered: set[Path] = set()

        def visit(path: Path) -> None:
            entered.add(path)
            for header in direct_includes(self._unit.project, path, self._unit.options.include_paths):
                if header not in entered and header in self._symbols.paths:
                    visit(header)
            order[path] = len(order)

        visit(self._unit.source.path)
        return order


def _defined_enums(tokens: Tokens) -> Iterator[tuple[str, int]]:
    """Each one's name, and the name's offset."""
    for keyword in tokens.find("enum"):
        name = keyword + 1 + (tokens[keyword + 1] in ("class", "struct"))
        if tokens[name].isidentifier() and tokens[end_of_declaration(tokens, name)] == "}":
            yield tokens[name], tokens.start(name)


def _using_lines(tokens: Tokens) -> Iterator[tuple[int, bool, list[str]]]:
    """For each `using` line or namespace alias: its offset, whether it names a namespace, and the name's parts."""
    for keyword in tokens.find("using", "namespace"):
        is_alias = tokens[keyword] == "namespace"
        if is_alias and tokens[keyword + 2] != "=":
            continue
        is_directive = tokens[keyword + 1] == "namespace"
        name = tokens.qualified_from(keyword + (3 if is_alias else 1 + is_directive))
        if name and tokens[name.stop] == ";":
            yield (
                tokens.start(keyword),
                is_alias or is_directive,
                [text for text in tokens.within(name) if text != "::"],
            )


def _is_within(item: Item, other: Item) -> bool:
    return item != other and item.file is other.file and other.start <= item.start and item.end <= other.end


def in_namespace(path: Sequence[str], text: str) -> str:
    return f"namespace {'::'.join(path)} {{{text}}}\n" if path else text
