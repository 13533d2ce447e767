"""Finds the tensors and helpers that only a chain used, and the place for its vector function."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from kernlint.analyzer.ascend.api import TENSOR_SPACES, OpKind, Returns, call_named
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.comments import with_comments
from kernlint.fixers.ascend.chains.scopes import around
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.writing import words


def place_for(function: Function, unit: TracedUnit) -> int:
    """In front of the function, or of the class that it stands in, and of their comments."""
    file, tokens = unit.file, unit.file.tokens
    classes = (each for name in function.namespace for each in unit.symbols.named(name) if isinstance(each, Record))
    start = min(
        [function.extent.start, *(each.extent.start for each in classes if each.extent.contains(function.span))]
    )
    index = tokens.between(start, function.extent.end)[0]
    while index and tokens[index - 1] not in (";", "{", "}"):
        if file.directives_in(tokens.end(index - 1), tokens.start(index)):
            break
        index -= 1
    return with_comments(file, tokens.start(index))


def _whole_lines(file: ParsedFile, start: int, end: int) -> Span | None:
    """None if something else shares them."""
    source = file.source
    first, last = source.line_number(start), source.line_number(end - 1)
    if last >= len(source.line_starts):
        return None
    lines = source.line_starts[first - 1], source.line_starts[last]
    return None if (source.data[lines[0] : start] + source.data[end : lines[1]]).strip() else file.span(*lines)


def unused_tensors(site: Site, needed: Collection[str]) -> list[Span]:
    """The lines before the chain that declare a view of a buffer which is no longer named."""
    function, span = site.function, site.span
    gone = [span]
    blocks = (each for each in around(function.body.block, span.start, span.end) if isinstance(each, syntax.Block))
    for block, statement in reversed([(outer, each) for outer in blocks for each in outer.statements]):
        if statement.end > span.start or not isinstance(statement, syntax.Declaration) or len(statement.variables) > 1:
            continue
        (variable,) = statement.variables
        if variable.name in needed or not _is_a_view(variable):
            continue
        uses = [first for name, first, _ in words(function.file, statement.end, block.end) if name == variable.name]
        lines = _whole_lines(function.file, statement.start, statement.end)
        if uses and lines and all(any(each.start <= use < each.end for each in gone) for use in uses):
            gone.append(lines)
    return gone[1:]


def _is_a_view(variable: syntax.Variable) -> bool:
    nodes = list(variable.value.walk()) if variable.value else []
    callees = (each.callee for each in nodes if isinstance(each, syntax.CallExpr))
    calls = [call_named(each.member.name if isinstance(each, syntax.Member) else "") for each in callees]
    is_tensor = variable.type.name in TENSOR_SPACES or (variable.type.name == "auto" and bool(calls))
    is_plain = all(each.kind is OpKind.GET or each.returns is Returns.SAME_MEMORY for each in calls)
    return is_tensor and is_plain and not any(isinstance(each, syntax.Assign) for each in nodes)


def unused_helpers(site: Site, helpers: Iterable[Function], unit: TracedUnit) -> list[Span]:
    """Their definitions and declarations in this file, with their comments. Callers must come first."""
    file, gone = unit.file, [site.span]
    for name in dict.fromkeys(each.name for each in helpers):
        declared = unit.symbols.named(name)
        own = [each for each in declared if isinstance(each, Function) and each.file is file]
        spans = [_whole_lines(file, with_comments(file, each.extent.start), each.extent.end) for each in own]
        parts = [each for each in spans if each is not None]
        if len(parts) < len(declared) or sum(each.is_definition for each in own) != 1 or file.lexed.dropped:
            continue
        uses = map(file.tokens.start, file.tokens.find(name))
        if not all(any(each.start <= use < each.end for each in (*gone, *parts)) for use in uses):
            continue
        others = includers(unit.project, unit.source.path, unit.options.include_paths)
        macros = (macro.body for each in unit.symbols.macros.values() for macro in each)
        if not any(mentions(text, name) for text in (*macros, *(unit.project.source(path).data for path in others))):
            gone += (_with_blank_line(file, each) for each in parts)
    return gone[1:]


def _with_blank_line(file: ParsedFile, lines: Span) -> Span:
    """One of the two around a definition goes with it."""
    source = file.source
    if lines.line == 1 or lines.end_line + 1 >= len(source.line_starts):
        return lines
    is_set_off = not any(source.line_span(line).text.strip() for line in (lines.line - 1, lines.end_line + 1))
    return file.span(lines.start, source.line_starts[lines.end_line + 1]) if is_set_off else lines
