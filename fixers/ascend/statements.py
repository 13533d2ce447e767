"""Finds the statement that an event is written in, and edits whole statements."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from kernlint.analyzer.ascend.ir.events import Event
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.directives import Macro
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.fixers.registry import Refusal

_ON_GETTING = re.compile(r"\s*//\s*(?:(?:get|allocate)\b|获取)[\w ]*(?:buffer|tensor)s?\W*$", re.IGNORECASE)


def function_around(event: Event) -> Function | None:
    """The one that it is written in. None in a macro or lambda."""
    return event.call.function if event.call else None


def statement_around(event: Event) -> tuple[syntax.Stmt, syntax.Block] | None:
    """The smallest statement of a block that holds an event, and that block. None in a macro or lambda."""
    function, node, found = function_around(event), event.node, None
    for block in function.body.block.walk() if function and function.file is node.file else ():
        if isinstance(block, syntax.Block):
            inside = (each for each in block.statements if each.start <= node.start and node.end <= each.end)
            found = next(((each, block) for each in inside), found)
    return found


def whole_statement(event: Event) -> tuple[syntax.Stmt, syntax.Block]:
    """Like `statement_around`, for a statement that is only this call, or only gives its result to a variable."""
    if found := statement_around(event):
        statement = found[0]
        if isinstance(statement, syntax.Declaration) and [each.value for each in statement.variables] == [event.node]:
            return found
        expr = statement.expr if isinstance(statement, syntax.ExprStmt) else None
        if event.node is (expr.value if isinstance(expr, syntax.Assign) and not expr.op else expr):
            return found
    raise Refusal(f"the call on line {event.span.line} is in a macro, or part of a larger statement")


def has_braces(block: syntax.Block) -> bool:
    """False for a `case` and for an arm of `#if`, where a declaration would reach other code."""
    return block.file.code[block.start : block.start + 1] == b"{" and not block.text.endswith(";")


def mentions(node: syntax.Node, name: str) -> list[int]:
    """Where a name is spelled in some code, even in parts that the parser left out."""
    tokens = node.file.tokens
    return [tokens.start(index) for index in tokens.between(node.start, node.end) if tokens[index] == name]


def named_by_macros(spelled: Iterable[str], symbols: Symbols) -> set[str]:
    """The words that the macros among some words bring in, which the code does not show."""
    found: set[str] = set()
    pending = list(set(spelled) & symbols.macros.keys())
    while pending:
        for macro in symbols.macros[pending.pop()]:
            fresh = Tokens(macro.body).distinct - set(macro.parameters or ()) - found
            found |= fresh
            pending += fresh & symbols.macros.keys()
    return found


def may_name(spelled: Iterable[str], name: str, symbols: Symbols) -> bool:
    """Whether a macro among some words may bring in a name, whole or by pasting."""
    words = set(spelled)
    words |= (inner := named_by_macros(words, symbols))
    macros = (each for word in words & symbols.macros.keys() for each in symbols.macros[word])
    return name in inner or any(re.fullmatch(pattern, name) for each in macros for pattern in _pasted(each))


def _pasted(macro: Macro) -> Iterator[str]:
    """A pattern for each name that `##` makes."""
    for joined in re.findall(r"\w+(?:\s*##\s*\w+)+", macro.body.decode(errors="replace")):
        yield "".join(r"\w*" if part in (macro.parameters or ()) else part for part in re.findall(r"\w+", joined))


def comments_between(file: ParsedFile, start: int, end: int) -> list[Span]:
    return [file.span(first, last) for first, last in file.lexed.comments if start <= first < end]


def comments_in(*nodes: syntax.Node) -> list[str]:
    """The comments inside some nodes, as lines to put in front of the code that replaces them."""
    return [each.text.rstrip() for node in nodes for each in comments_between(node.file, node.start, node.end)]


def with_comments(file: ParsedFile, start: int) -> int:
    """The comments that stand on lines of their own just above belong to what follows."""
    source = file.source
    for first, last in reversed([each for each in file.lexed.comments if each[1] <= start]):
        line = source.line_starts[source.line_number(first) - 1]
        is_next = source.line_number(last - 1) + 1 == source.line_number(start) and not source.data[last:start].strip()
        if not is_next or source.data[line:first].strip():
            break
        start = first
    return start


def end_of_line(file: ParsedFile, end: int) -> int:
    """Where code that stops at `end` does so with the comment that follows on its line."""
    source = file.source
    found = comments_between(file, end, source.line_span(source.line_number(end - 1)).end)
    is_next = found and not file.code[end : found[0].start].strip()
    return found[0].start + len(source.data[found[0].start : found[0].end].rstrip()) if is_next else end


def own_lines(file: ParsedFile, code: Span) -> Span | None:
    """The lines of some code, with the comment at their end. None if other code or a directive shares them."""
    source, start, end = file.source, code.start, end_of_line(file, code.end)
    first, last = source.line_number(start), source.line_number(end - 1)
    if last >= len(source.line_starts):
        return None
    lines = source.line_starts[first - 1], source.line_starts[last]
    is_shared = (source.data[lines[0] : start] + source.data[end : lines[1]]).strip() or file.directives_in(start, end)
    return None if is_shared else file.span(*lines)


def removal(file: ParsedFile, statements: Iterable[Span]) -> list[Edit]:
    """For statements on their `own_lines`. A paragraph of them takes its comment and one blank line along."""
    source, gone = file.source, set[int]()
    for lines in filter(None, (own_lines(file, each) for each in statements)):
        gone.update(range(lines.line, source.line_number(lines.end - 1) + 1))
    for first, last in _runs(gone):
        following = source.line_span(last + 1).text.strip()
        if following[:1] in ("", "}") or following.startswith(("//", "/*")):
            line = source.line_span(first)
            start = with_comments(file, line.start + len(source.indent_at(line.start)))
            is_heading = file.code[:start].rstrip().endswith(b"{")  # It may be about the whole block.
            top = source.line_number(start)
            if is_heading and top < first:
                top = first - bool(_ON_GETTING.match(source.line_span(first - 1).text))
                gone.update([last + 1] * (not following))  # What is left of it now heads the next paragraph.
            gone.update(range(top, first))
    for first, last in _runs(gone):
        above, below = (source.line_span(each).text.strip() for each in (first - 1, last + 1))
        if not below and (not above or above.endswith(("{", ":"))):
            gone.add(last + 1)
    for first, last in _runs(gone):
        if not source.line_span(first - 1).text.strip() and source.line_span(last + 1).text.lstrip().startswith("}"):
            gone.add(first - 1)
    starts = source.line_starts
    return [Edit(file.span(starts[first - 1], starts[last]), b"") for first, last in _runs(gone)]


def _runs(numbers: set[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive ones."""
    firsts, lasts = (sorted(each for each in numbers if each + step not in numbers) for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


def replacement(statement: syntax.Stmt, lines: Sequence[str]) -> Edit:
    """Other lines in a statement's place. With none, its line goes too unless something else stands on it."""
    file, source = statement.file, statement.file.source
    span = file.span(file.qualifiers_start(statement.start), statement.end)
    if comments := comments_in(statement):
        lines = [*comments, *(lines or [""])]
    if lines:
        return Edit.replace(span, Printer.following(file.code).render(lines, source.indent_at(span.start)))
    first, last = source.line_span(span.line), source.line_span(span.end_line)
    rest = source.data[span.end : last.end]
    if source.data[first.start : span.start].strip() or rest.strip():
        return Edit(Span(source, span.start, span.end + len(rest) - len(rest.lstrip())), b"")
    return Edit(Span(source, first.start, last.end + len(source.newline_at(last.end))), b"")


def before(statement: syntax.Stmt, lines: Sequence[str]) -> Edit:
    """Puts lines in front of a statement, and of the pragmas and the comment lines that belong to it."""
    file, source = statement.file, statement.file.source
    start = file.qualifiers_start(statement.start)
    printer, indent = Printer.following(file.code), source.indent_at(start)
    if file.code[source.line_span(source.line_number(start)).start : start].strip():
        return printer.insertion(source, start, lines)
    line = source.line_number(with_comments(file, file.pragmas_start(start)))
    return Edit.insert(source, source.line_starts[line - 1], f"{indent}{printer.render(lines, indent)}\n")


def after(statement: syntax.Stmt, lines: Iterable[str]) -> Edit:
    """Puts lines behind a statement, and behind the comment that ends its line."""
    file, source = statement.file, statement.file.source
    indent = source.indent_at(statement.start)
    text = Printer.following(file.code).render(lines, indent)
    return Edit.insert(source, end_of_line(file, statement.end), f"\n{indent}{text}")
