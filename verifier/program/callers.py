"""Finds the statements through which changed code can run with other types, tiling keys or entry points."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analyzer.cpp.declarations import Function, Global, Outline, TypeAlias
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.source import Span
from kernlint.verifier.lines import words_in

if TYPE_CHECKING:
    from tree_sitter import Node

_SIMPLE_STATEMENTS = ("declaration", "expression_statement", "return_statement")


class Use(NamedTuple):
    outline: Outline
    node: Node


def other_uses(
    outlines: Sequence[Outline], changed: Mapping[Path, Collection[int]], built: Collection[Path]
) -> list[Use]:
    """Where there are several: the statements of entry points that lead to the change, and those that give one
    template different arguments. `built` are the files that some launch includes."""
    names = leading_to(outlines, changed)
    templates = {name for each in outlines for name in names if any(one.template for one in each.by_name.get(name, ()))}
    groups: dict[str, dict[str, list[Use]]] = defaultdict(lambda: defaultdict(list))
    for outline in outlines:
        for function in outline.functions:
            if "constexpr" in function.head_words or names.isdisjoint(_words(function.extent)):
                continue
            is_entry = "__global__" in function.head_words and outline.file.source.path in built
            for node in _simple_statements(function):
                tokens = Tokens(outline.file.source.data[node.start_byte : node.end_byte])
                if is_entry and not names.isdisjoint(tokens.distinct):
                    groups[""][" ".join(tokens)].append(Use(outline, node))
                for index in tokens.find(*templates):
                    if tokens[index + 1] == "<" and (closer := tokens.template_partner(index + 1)):
                        groups[tokens[index]][tokens.spelling(range(index, closer))].append(Use(outline, node))
    several = (spellings for spellings in groups.values() if len(spellings) > 1)
    # The same spelling in a file that nothing launches is no other instance.
    by_spelling = (uses for spellings in several for uses in spellings.values())
    kept = ([use for use in uses if use.outline.file.source.path in built] or uses[:1] for uses in by_spelling)
    return [use for uses in kept for use in uses]


def leading_to(outlines: Sequence[Outline], changed: Mapping[Path, Collection[int]]) -> set[str]:
    """The names of what the edit changes, and of all that uses those."""
    definitions = [each for outline in outlines for each in _definitions(outline, outlines)]
    found = {
        name
        for name, span in definitions
        if any(span.line <= number <= span.end_line for number in changed.get(span.path, ()))
    }
    mentions = [(name, _words(span)) for name, span in definitions]
    while fresh := {name for name, words in mentions if name not in found and not found.isdisjoint(words)}:
        found |= fresh
    return found - {""}


def _definitions(outline: Outline, outlines: Sequence[Outline]) -> Iterator[tuple[str, Span]]:
    """A member goes by the name of its class, since many classes have an `Init`."""
    classes = {record.name for each in outlines for record in each.records}
    file = outline.file
    yield from ((record.name, record.extent) for record in outline.records)
    for name, macros in file.lexed.macros.items():
        yield from ((name, file.span(macro.start, macro.start + len(macro.body))) for macro in macros)
    for declared in (declared for group in outline.by_name.values() for declared in group):
        is_member = bool(declared.namespace) and declared.namespace[-1] in classes
        if isinstance(declared, Function):
            yield declared.namespace[-1] if is_member else declared.name, declared.extent
        elif isinstance(declared, TypeAlias) and not is_member:
            yield declared.name, declared.type.span
        elif isinstance(declared, Global) and declared.variable.value and not is_member:
            yield declared.name, declared.variable.value.span


def _words(span: Span) -> set[str]:
    return words_in(span.source.data[span.start : span.end])


def _simple_statements(function: Function) -> Iterator[Node]:
    pending = [body] if (body := function.node.child_by_field_name("body")) else []
    while pending:
        node = pending.pop()
        is_loop_head = node.parent is not None and node.parent.type.startswith(("for_", "init_", "condition_"))
        if node.type not in _SIMPLE_STATEMENTS:
            pending += reversed(node.named_children)
        elif not is_loop_head or node.type != "declaration":
            yield node
