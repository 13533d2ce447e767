"""Finds the statement that an event is written in, and edits whole statements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kernlint.analyzer.ascend.ir.events import Event
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.fixers.registry import Refusal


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


def comments_in(*nodes: syntax.Node) -> list[str]:
    """The comments inside some nodes, as lines to put in front of the code that replaces them."""
    inside = (
        node.file.span(*each) for node in nodes for each in node.file.lexed.comments if node.start <= each[0] < node.end
    )
    return [span.text.rstrip() for span in inside]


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
    line = source.line_number(file.pragmas_start(start))
    if file.code[source.line_span(source.line_number(start)).start : start].strip():
        return printer.insertion(source, start, lines)
    while line > 1 and _is_comment(statement, source.line_span(line - 1)):
        line -= 1
    return Edit.insert(source, source.line_starts[line - 1], f"{indent}{printer.render(lines, indent)}\n")


def after(statement: syntax.Stmt, lines: Iterable[str]) -> Edit:
    """Puts lines behind a statement, and behind the comment that ends its line."""
    file, source = statement.file, statement.file.source
    indent, end = source.indent_at(statement.start), source.line_span(statement.span.end_line).end
    is_last = not file.code[statement.end : end].strip() and b"/*" not in source.data[statement.end : end]
    text = Printer.following(file.code).render(lines, indent)
    return Edit.insert(source, end if is_last else statement.end, f"\n{indent}{text}")


def _is_comment(node: syntax.Node, line: Span) -> bool:
    return line.text.lstrip().startswith("//") and not node.file.code[line.start : line.end].strip()
