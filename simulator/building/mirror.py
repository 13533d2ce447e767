"""Copies of the user's files for the compiler to read.

The copies hold the overlay's bytes, name each other in their includes, and carry `#line` directives with the real
paths. So the user's tree is never written, no include path is needed, and the copies are the whole cache key.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernlint.analyzer.cpp.directives import Include, header_name
from kernlint.analyzer.cpp.includes import resolve_include
from kernlint.analyzer.cpp.lexer import scan
from kernlint.analyzer.cpp.tokens import Tokens, spliced
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError
from kernlint.simulator.building.runtime import is_stand_in
from kernlint.simulator.building.translate import translate

MISSING_MARK = "kernlint: no header "

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\r": r"\r", "\n": r"\n"})
_ALIASES = (
    (re.compile(r"(?:.*/)?acl(?:_\w+)?\.h"), "acl/acl.h"),
    (re.compile(r"(?:.*/)?platform_ascendc\.h"), "platform/platform_ascendc.h"),
    (re.compile(r"(?:.*/)?tiling_api\.h|graph/tensor\.h"), "tiling/tiling_api.h"),
    (re.compile(r"(?:.*/)?matmul/(?:bmm|matmul)_tiling\w*\.h"), "tiling/tiling_api.h"),
    (re.compile(r"(?:lib|adv_api|.*/adv_api)/(?:matmul_intf\.h|matmul/\w+\.h)|matmul_intf\.h"), "kernlint/matmul.h"),
)
_TOOLKIT_BASICS = re.compile(r"(?:impl/|include/)?utils/(?:std/.*|base/sys_\w+\.h|common_types\.h)")
"""The vendor's tensor library is built from its own headers, but on the stand-ins for these."""


def quoted(path: Path) -> bytes:
    """As a C string literal."""
    return b'"%b"' % os.fsencode(str(path).translate(_ESCAPES))


def _named_headers(data: bytes) -> Iterator[tuple[Include, bool]]:
    """Those of every `#if` arm, each with whether `__has_include` only asks for it."""
    code, _, directives = scan(data)
    for keyword, _, start, end in directives:
        if keyword == "include" and (header := header_name(code, start, end)):
            yield header, False
        elif b"__has_include" in code[start:end]:
            tokens = Tokens(code[start:end])
            for question in tokens.invocations("__has_include"):
                if header := header_name(code, start + tokens.end(question.name + 1), end):
                    yield header, True


class Mirror:
    def __init__(self, project: Project, include_paths: Sequence[Path]) -> None:
        self.files: dict[str, bytes] = {}
        """By name, all in one folder."""
        self.sources: list[Source] = []
        """The user's files that were copied."""
        self._project = project
        self._include_paths = include_paths
        self._names: dict[Path | str, str] = {}
        self._pending: list[Path] = []

    def add_file(self, path: Path) -> str:
        """Copies a file and all that it includes. Returns the copy's name."""
        name = self._name_for(path)
        self._copy_pending()
        return name

    def add_text(self, path: Path, text: str) -> str:
        """The same for generated code that pretends to be at `path`."""
        name = f"generated{len(self.files)}.h"
        self.files[name] = self._copy(path, os.fsencode(text))
        if path not in self._names and not self._project.exists(path):
            self.sources.append(Source(path, os.fsencode(text)))
        self._copy_pending()
        return name

    def _name_for(self, path: Path) -> str:
        if path not in self._names:
            # A link and its target are one file to `#pragma once`.
            real = path if path in self._project.overlay else Path(os.path.realpath(path))
            if real not in self._names:
                self._names[real] = f"file{len(self._names)}.h"
                self._pending.append(real if real in self._project.overlay else path)
            self._names[path] = self._names[real]
        return self._names[path]

    def _copy_pending(self) -> None:
        while self._pending:
            path = self._pending.pop()
            try:
                source = self._project.source(path)
            except SourceError as error:
                self.files[self._names[path]] = b"#line 1 %b\n#error %b\n" % (quoted(path), str(error).encode())
            else:
                self.sources.append(source)
                self.files[self._names[path]] = self._copy(path, source.data)

    def _copy(self, path: Path, data: bytes) -> bytes:
        preamble, text = translate(data.removeprefix(codecs.BOM_UTF8))
        redirected = [
            (include.start, include.end, b'"%b"' % os.fsencode(name))
            for include, only_asking in _named_headers(text)
            if (name := self._resolve(path, include, only_asking)) is not None
        ]
        return b"%b#line 1 %b\n%b\n" % (preamble, quoted(path), spliced(text, redirected))

    def _resolve(self, includer: Path, include: Include, only_asking: bool) -> str | None:
        """The name to include in its place; None leaves it to the compiler."""
        beside = Path(os.path.normpath(includer.parent / include.name))
        if include.quoted and self._project.exists(beside):
            return self._name_for(beside)
        if is_stand_in(include.name):
            return None
        if "tensor_api" in includer.parts and _TOOLKIT_BASICS.fullmatch(include.name):
            return "kernel_operator.h"
        if header := resolve_include(self._project, includer, include, self._include_paths):
            return self._name_for(header)
        if alias := next((name for pattern, name in _ALIASES if pattern.fullmatch(include.name)), None):
            return alias
        return None if only_asking or "." not in include.name else self._optional(include.name)

    def _optional(self, header: str) -> str:
        """The toolkit has hundreds of headers whose contents are all in the prelude, so a missing one is no error."""
        if header not in self._names:
            self._names[header] = f"optional{len(self._names)}.h"
            note = f'#pragma message "{MISSING_MARK}{header}"'.replace("\\", "/")
            text = f"#if __has_include(<{header}>)\n#include <{header}>\n#else\n{note}\n#endif\n"
            self.files[self._names[header]] = os.fsencode(text)
        return self._names[header]
