"""An Ascend C file with what it includes, before anything is traced."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS
from kernlint.analyzer.build.chips import UbRange, infer_target, served_chips, ub_range
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.analyzer.targets import Target


class TranslationUnit:
    def __init__(self, source: Source, project: Project, options: Options) -> None:
        self.source = source
        self.project = project
        self.options = options
        self.symbols = Symbols(project, source.path, options.include_paths, options.defines)
        self.symbols.see_includer(options.include_paths)
        self.file = self.symbols.outline.file
        self._chosen = options.target if options.target and options.target.family == "ascend" else None

    def with_changes(self, contents: Mapping[Path, bytes]) -> Self:
        """The same file, read anew after a rewrite of it or of other files."""
        project = self.project.with_changes(contents)
        return type(self)(project.source(self.source.path), project, self.options)

    @cached_property
    def target(self) -> Target | None:
        return self._chosen or infer_target(self.source, self.project)

    @cached_property
    def chips(self) -> list[Target]:
        """All that the file is built for; empty if they are not known."""
        if self.target is None:
            return served_chips(self.source.path, self.source.path, self.project, None)
        # A target that is chosen for a whole tree does not move a file out of another chip's folder.
        return list(dict.fromkeys([self.target, infer_target(self.source, self.project) or self.target]))

    @cached_property
    def ub(self) -> UbRange:
        return ub_range(self.source, self.project, self._chosen)

    @cached_property
    def releases(self) -> list[Callable[[], None]]:
        """What frees the traces that analyses have made for themselves."""
        return []

    @cached_property
    def comments(self) -> list[Span]:
        return [self.file.span(start, end) for start, end in self.file.lexed.comments]

    @cached_property
    def unparsed(self) -> list[Span]:
        outline = self.symbols.outline
        return [function.span for function in outline.functions if function.has_error] + outline.broken

    @cached_property
    def functions(self) -> list[Function]:
        """The device functions that this file defines."""
        defined = (function for function in self.symbols.outline.functions if not function.has_error)
        return [function for function in defined if not DEVICE_SPECIFIERS.isdisjoint(self.symbols.specifiers(function))]
