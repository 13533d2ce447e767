"""RISC-V vector code in C, C++, assembly and disassembly: which of the watched instructions it would execute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.riscv import assembly, intrinsics
from kernlint.analyzer.riscv.c_text import CText
from kernlint.analyzer.riscv.opcodes import Use
from kernlint.analyzer.source import Source, Span
from kernlint.analyzer.targets import Target


@dataclass(frozen=True)
class VectorCode:
    source: Source
    target: Target | None
    uses: Sequence[Use]
    comments: Sequence[Span]
    c_text: CText | None = None
    exact_floats: bool = False
    unparsed: Sequence[Span] = ()
    unchecked: Sequence[tuple[Span, str]] = ()
    kernel_count: int = 0


def analyze(source: Source, project: Project, options: Options) -> VectorCode:
    if source.path.suffix in (*CPP_SUFFIXES, ".c"):
        text = CText(source)
        uses = [*intrinsics.find_uses(text), *assembly.inline_uses(text)]
        return VectorCode(source, options.target, uses, text.comments, text, options.exact_floats)
    code, comments = assembly.without_comments(source)
    find_uses = assembly.listing_uses if assembly.is_listing(code) else assembly.statement_uses
    return VectorCode(source, options.target, list(find_uses(source, code)), comments)
