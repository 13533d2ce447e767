"""Name lookup over a file and what it includes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import cast

from kernlint.analyzer.cpp.declarations import WORD, Declared, Function, Outline, Record
from kernlint.analyzer.cpp.directives import Macro
from kernlint.analyzer.cpp.includes import files_including, include_closure, lexed, resolve_include
from kernlint.analyzer.cpp.lexer import previous_code
from kernlint.analyzer.cpp.lower_statements import lower_fragment
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.syntax import Stmt
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError, as_bytes

_OUTLINE = "cpp.outline"
_FRAGMENT_SUFFIXES = (".inc", ".inl")


def outline(project: Project, path: Path) -> Outline:
    return project.derived(path, _OUTLINE, lambda source: Outline(ParsedFile(source, lexed(project, path))))


def outline_if_parsed(project: Project, path: Path) -> Outline | None:
    return cast(Outline | None, project.derived_already(path, _OUTLINE))


def _is_qualified(function: Function) -> bool:
    return previous_code(function.file.text, function.span.start) == b":"


class Symbols:
    """What one file can see."""

    def __init__(
        self, project: Project, path: Path, include_paths: Sequence[Path] = (), defines: Mapping[str, str] | None = None
    ) -> None:
        self.project = project
        self.defines = defines or {}
        self.paths = include_closure(project, path, include_paths)
        self.outline = outline(project, path)
        self._named: dict[str, list[Declared]] = {}
        self._found: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Declared]] = {}
        self._members: dict[str, dict[Record, list[Declared]]] = {}
        self._specifiers: dict[Function, frozenset[str]] = {}
        self._macro_bodies: dict[str, Stmt | None] = {}

    def see_includer(self, include_paths: Sequence[Path]) -> None:
        """For a file of methods whose class it does not include: adds what the file that includes it can see."""
        path, project = self.paths[0], self.project
        is_fragment = path.suffix in _FRAGMENT_SUFFIXES and not lexed(project, path).includes
        for includer in files_including(project, path.name) if is_fragment or self._lacks_a_class() else ():
            with suppress(SourceError):
                includes = lexed(project, includer).includes if includer not in self.paths else []
                starts = [
                    each.start for each in includes if resolve_include(project, includer, each, include_paths) == path
                ]
                if not starts:
                    continue
                self.paths = list(dict.fromkeys(self.paths + include_closure(project, includer, include_paths)))
                for record in outline(project, includer).records:
                    if record.extent.start < starts[0] < record.extent.end:
                        self.outline = Outline(self.outline.file, (*record.namespace, record.name))
                return

    def _lacks_a_class(self) -> bool:
        owners = {each.namespace[-1] for each in self.outline.functions if each.namespace and _is_qualified(each)}
        names = [re.escape(as_bytes(each)) for each in owners - self.outline.by_name.keys()]
        # Asking the outlines would parse every header, which a file that is never traced does not need.
        texts = [lexed(self.project, each).code for each in self.paths] if names else []
        patterns = (re.compile(rb"(?:class|struct|namespace)\b[^;{}()]*\b%b\b" % name) for name in names)
        return not all(any(map(pattern.search, texts)) for pattern in patterns)

    @cached_property
    def outlines(self) -> list[Outline]:
        found = [self.outline]
        for path in self.paths[1:]:
            try:
                found.append(outline(self.project, path))
            except SourceError:
                continue  # Linting that header reports it.
        return found

    @cached_property
    def macros(self) -> dict[str, list[Macro]]:
        merged: dict[str, list[Macro]] = {}
        for path in self.paths:
            for name, definitions in lexed(self.project, path).macros.items():
                merged[name] = merged[name] + definitions if name in merged else definitions
        return merged | {name: [Macro(name, None, body.encode(), 0, False)] for name, body in self.defines.items()}

    @cached_property
    def _used_namespaces(self) -> set[str]:
        return {name for each in self.outlines for name in each.used_namespaces}

    def named(self, name: str) -> list[Declared]:
        """Every declaration of a name, in any scope."""
        if name not in self._named:
            self._named[name] = [item for each in self.outlines if name in each.by_name for item in each.by_name[name]]
        return self._named[name]

    def undeclared(self, names: frozenset[str]) -> frozenset[str]:
        """Those of some names that are neither declared nor macros."""
        return names.difference(self.macros, *(each.by_name for each in self.outlines))

    def find(self, name: str, qualifiers: tuple[str, ...], namespace: tuple[str, ...]) -> list[Declared]:
        """What `qualifiers::name` means inside `namespace`: the innermost scope that declares it wins."""
        candidates = self.named(name)
        if not candidates:
            return candidates
        key = (name, qualifiers, namespace)
        if key not in self._found:
            self._found[key] = self._innermost(candidates, qualifiers, namespace)
        return self._found[key]

    def _innermost(
        self, candidates: list[Declared], qualifiers: tuple[str, ...], namespace: tuple[str, ...]
    ) -> list[Declared]:
        for depth in range(len(namespace), -1, -1):
            scope = namespace[:depth] + qualifiers
            if found := [item for item in candidates if item.namespace == scope]:
                return found
        if qualifiers:
            return [item for item in candidates if item.namespace[-len(qualifiers) :] == qualifiers]
        return [item for item in candidates if item.namespace[-1] in self._used_namespaces and not self.owner(item)]

    def owner(self, member: Declared) -> Record | None:
        """The class that a function or variable belongs to."""
        if not member.namespace:
            return None
        records = [item for item in self.named(member.namespace[-1]) if isinstance(item, Record)]
        if len(records) > 1:
            records = [item for item in records if item.extent.contains(member.span)] or [
                item for item in records if item.namespace == member.namespace[:-1]
            ]
        return records[0] if records else None

    def members_named(self, name: str) -> dict[Record, list[Declared]]:
        """Every class member of a name, by class."""
        if name not in self._members:
            self._members[name] = {}
            for item in self.named(name):
                if owner := self.owner(item):
                    self._members[name].setdefault(owner, []).append(item)
        return self._members[name]

    def methods(self, record: Record) -> Iterator[Function]:
        """A class's own methods, declarations included."""
        for each in self.outlines:
            yield from (method for method in each.by_owner.get(record.name, ()) if self.owner(method) is record)

    def twins(self, function: Function) -> list[Function]:
        """The function's declarations and definitions, as far as scope and number of parameters tell."""
        others = [item for item in self.named(function.name) if item.namespace == function.namespace]
        count = len(function.parameters)
        return [item for item in others if isinstance(item, Function) and len(item.parameters) == count]

    def specifiers(self, function: Function) -> frozenset[str]:
        """The words on a function's definition and declarations, with macros expanded."""
        if function not in self._specifiers:
            words = set(function.head_words)
            for twin in self.twins(function):
                words |= set() if twin.is_definition else twin.head_words
            pending = [word for word in words if word in self.macros]
            while pending:
                for macro in self.macros[pending.pop()]:
                    fresh = {word.decode() for word in WORD.findall(macro.body)} - words
                    words |= fresh
                    pending += (word for word in fresh if word in self.macros)
            self._specifiers[function] = frozenset(words)
        return self._specifiers[function]

    def macro_body(self, name: str) -> Stmt | None:
        """A macro's body, if it has one meaning in every build and parses."""
        if name not in self._macro_bodies:
            first, *others = self.macros[name]
            self._macro_bodies[name] = None
            if not first.overridable and all(other.body.split() == first.body.split() for other in others):
                homes = (each for each in self.outlines if first in each.file.lexed.macros.get(name, ()))
                self._macro_bodies[name] = lower_fragment(next(homes, self.outline).file, first.body, first.start)
        return self._macro_bodies[name]
