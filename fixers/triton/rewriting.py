"""Edits one expression with libcst, and hands back only the bytes that changed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.modules import Located, Module
from kernlint.analyzer.triton.tracing.statements import signature
from kernlint.fixers.registry import Refusal

if TYPE_CHECKING:
    import libcst as cst

_LONGEST_EXPRESSION = 8000
"""In bytes. libcst's parser crashes on a sum of about 10,000 terms."""


def rewrite(module: Module, node: Located, change: Callable[[cst.BaseExpression], cst.BaseExpression]) -> Edit:
    """Edits one expression. Only that is parsed, because a whole file takes libcst a thousand times as long."""
    import libcst as cst

    span = module.span(node)
    if span.end - span.start > _LONGEST_EXPRESSION:
        raise Refusal("the expression is too long to rewrite")
    newline = module.source.newline_at(span.start)
    config = cst.PartialParserConfig(default_newline=newline)
    try:
        # The brackets let it span lines, whatever it was nested in.
        holder = cst.ensure_type(cst.parse_expression(f"[{module.text(node)}]", config), cst.List)
    except cst.ParserSyntaxError as error:
        raise Refusal(f"libcst cannot parse line {span.line}: {error.message}") from None
    text = cst.Module([], default_newline=newline).code_for_node(change(holder.elements[0].value))
    return replacement(module, span, text)


def replacement(module: Module, span: Span, text: str) -> Edit:
    old, new = module.source.data[span.start : span.end].decode(module.encoding), text
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])

    def size(part: str) -> int:
        return len(part.encode(module.encoding))

    changed = Span(span.source, span.start + size(old[:head]), span.end - size(old[len(old) - tail :]))
    return Edit(changed, new[head : len(new) - tail].encode(module.encoding))


def _shared_length(first: str, second: str) -> int:
    differing = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(first), len(second)))


def parse(text: str) -> cst.BaseExpression:
    import libcst as cst

    return cst.parse_expression(text)


def quote_in(module: Module, node: Located | None = None) -> str:
    """The quotation mark that the author uses: in `node` if it has any, else in the file."""
    for text in (module.text(node) if node else "", module.source.decode().replace('"""', "")):
        if '"' in text or "'" in text:
            return '"' if text.count('"') >= text.count("'") else "'"
    return '"'


def argument_index(call: cst.Call, name: str, position: int | None) -> int | None:
    if any(argument.star for argument in call.args):
        raise Refusal("the call unpacks its arguments, so they cannot be told apart")
    for index, argument in enumerate(call.args):
        if (argument.keyword.value == name) if argument.keyword else index == position:
            return index
    return None


def with_argument(call: cst.BaseExpression, name: str, position: int | None, value: cst.BaseExpression) -> cst.Call:
    """Sets an argument where it is, or adds it last as a keyword. A bare decorator becomes a call."""
    import libcst as cst

    call = call if isinstance(call, cst.Call) else cst.Call(call)
    index, arguments = argument_index(call, name, position), list(call.args)
    if index is not None:
        arguments[index] = arguments[index].with_changes(value=value)
        return call.with_changes(args=arguments)
    added = cst.Arg(value, cst.Name(name), _tight_equal())
    if not arguments:
        return call.with_changes(args=[added])
    last = arguments[-1]
    has_comma = isinstance(last.comma, cst.Comma)
    closing = last.comma.whitespace_after if isinstance(last.comma, cst.Comma) else last.whitespace_after_arg
    gaps = [
        call.whitespace_before_args,
        *(a.comma.whitespace_after for a in arguments[:-1] if isinstance(a.comma, cst.Comma)),
    ]
    between, closing = _separator(gaps[-1], closing)
    nothing = cst.SimpleWhitespace("")
    arguments[-1] = last.with_changes(comma=cst.Comma(whitespace_after=between), whitespace_after_arg=nothing)
    if has_comma:
        added = added.with_changes(
            comma=cst.Comma(whitespace_after=closing), whitespace_after_arg=last.whitespace_after_arg
        )
    else:
        added = added.with_changes(whitespace_after_arg=closing)
    return call.with_changes(args=[*arguments, added])


def _separator(
    gap: cst.BaseParenthesizableWhitespace, closing: cst.BaseParenthesizableWhitespace
) -> tuple[cst.BaseParenthesizableWhitespace, cst.BaseParenthesizableWhitespace]:
    """The space before a new last item, and after it. A comment stays on the line of the item that it followed."""
    import libcst as cst

    if not isinstance(gap, cst.ParenthesizedWhitespace):
        return cst.SimpleWhitespace(" "), closing
    if not isinstance(closing, cst.ParenthesizedWhitespace):
        return cst.ParenthesizedWhitespace(indent=gap.indent, last_line=gap.last_line), closing
    between = cst.ParenthesizedWhitespace(closing.first_line, indent=gap.indent, last_line=gap.last_line)
    return between, closing.with_changes(first_line=cst.TrailingWhitespace())


def with_listed(
    decorator: cst.BaseExpression, option: str, position: int | None, names: Sequence[str], quote: str
) -> cst.Call:
    """Adds names to a decorator's list, creating the list if need be."""
    import libcst as cst

    strings = [f"{quote}{name}{quote}" for name in names]
    index = argument_index(decorator, option, position) if isinstance(decorator, cst.Call) else None
    old = decorator.args[index].value if isinstance(decorator, cst.Call) and index is not None else None
    if old is None or (isinstance(old, cst.Name) and old.value == "None"):
        new = parse(f"[{', '.join(strings)}]")
    elif isinstance(old, cst.List | cst.Tuple):
        new = old
        for string in strings:
            new = _with_element(cst.ensure_type(new, type(old)), cst.SimpleString(string))
    else:
        # A shared list is left as it is for its other users.
        new = cst.List([cst.StarredElement(old), *(cst.Element(cst.SimpleString(string)) for string in strings)])
    return with_argument(decorator, option, position, new)


def _with_element(items: cst.List | cst.Tuple, value: cst.BaseExpression) -> cst.BaseExpression:
    import libcst as cst

    elements = list(items.elements)
    if not elements:
        return items.with_changes(elements=[cst.Element(value)])
    opening, end = (items.lbracket, items.rbracket) if isinstance(items, cst.List) else (items.lpar[-1], items.rpar[0])
    gaps = [
        opening.whitespace_after,
        *(e.comma.whitespace_after for e in elements[:-1] if isinstance(e.comma, cst.Comma)),
    ]
    between, closing = _separator(gaps[-1], end.whitespace_before)
    keeps_comma = isinstance(elements[-1].comma, cst.Comma) and not isinstance(closing, cst.SimpleWhitespace)
    elements[-1] = elements[-1].with_changes(comma=cst.Comma(whitespace_after=between))
    elements.append(cst.Element(value, cst.Comma() if keeps_comma else cst.MaybeSentinel.DEFAULT))
    end = end.with_changes(whitespace_before=closing)
    ending = {"rbracket": end} if isinstance(items, cst.List) else {"rpar": [end, *items.rpar[1:]]}
    return items.with_changes(elements=elements, **ending)


def as_operand(module: Module, node: ast.expr, *, of_and: bool = False) -> str:
    """An expression's source, in brackets unless it binds tightly enough without."""
    tight = isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.Attribute)
    is_and = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd)
    return (
        module.text(node)
        if tight or (of_and and is_and and node.lineno == node.end_lineno)
        else f"({module.text(node)})"
    )


def without_annotation(module: Module, function: ast.FunctionDef, parameter: ast.arg) -> Edit:
    import libcst as cst

    span = module.span(parameter)
    if default := next(default for argument, default in signature(function) if argument is parameter):
        span = Span(span.source, span.start, module.span(default).end)
    text = module.source.data[span.start : span.end].decode(module.encoding)
    try:
        [old] = cst.ensure_type(cst.parse_statement(f"def f({text}): ..."), cst.FunctionDef).params.params
    except cst.ParserSyntaxError:
        raise Refusal(f"the declaration of `{parameter.arg}` is in brackets of its own") from None
    new = old.with_changes(annotation=None, equal=_tight_equal() if default else cst.MaybeSentinel.DEFAULT)
    return replacement(module, span, cst.Module([]).code_for_node(new))


def _tight_equal() -> cst.AssignEqual:
    import libcst as cst

    return cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
