"""The kinds of file that kernlint reads, and the way into each one's model."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from kernlint.analyzer.options import Options
    from kernlint.analyzer.project import Project
    from kernlint.analyzer.source import Source, Span
    from kernlint.analyzer.targets import Target

CPP_SUFFIXES = (".asc", ".cce", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".hh", ".inl", ".inc")
BUILD_FILES = ("CMakeLists.txt", ".cmake", "CMakePresets.json")


class Language(StrEnum):
    """Each value names a package under `analyzer/`, `checks/` and `fixers/`."""

    ASCEND = "ascend"
    TRITON = "triton"
    RISCV = "riscv"


SUFFIXES = {
    Language.ASCEND: CPP_SUFFIXES,
    Language.TRITON: (".py",),
    Language.RISCV: (*CPP_SUFFIXES, ".c", ".s", ".S", ".asm", ".objdump", ".dis", ".disasm", ".dump", ".lst"),
}


class Model(Protocol):
    """What every language's model of a file offers, besides the questions that its rules ask."""

    @property
    def source(self) -> Source: ...

    @property
    def target(self) -> Target | None: ...

    @property
    def comments(self) -> Sequence[Span]: ...

    @property
    def unparsed(self) -> Sequence[Span]:
        """Functions that were skipped because they could not be parsed."""

    @property
    def unchecked(self) -> Sequence[tuple[Span, str]]:
        """Kernel code that the rules have not seen, each with the reason."""

    @property
    def kernel_count(self) -> int:
        """Ask after the rules have run."""


def language_of(path: Path, target: Target | None) -> Language | None:
    """RISC-V code is read only when a target asks for it."""
    on_riscv = target is not None and target.family == "riscv"
    candidates = (Language.TRITON, Language.RISCV if on_riscv else Language.ASCEND)
    return next((language for language in candidates if path.suffix in SUFFIXES[language]), None)


def may_hold_kernels(language: Language, data: bytes) -> bool:
    """Going by its words alone, for text that cannot be parsed."""
    return language is Language.RISCV or bool(import_module(f"kernlint.analyzer.{language}").holds_kernels(data))


def analyze(language: Language, source: Source, project: Project, options: Options) -> Model | None:
    """The model of a file, or None if it holds no kernel code. Raises `SourceError`."""
    package = import_module(f"kernlint.analyzer.{language}")
    return cast("Model | None", package.analyze(source, project, options))
