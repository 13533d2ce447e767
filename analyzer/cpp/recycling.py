"""Hands lowered functions on from one version of a file to the next, since an edit leaves most of them as they were."""

from __future__ import annotations

from kernlint.analyzer.cpp.declarations import Function, Outline
from kernlint.analyzer.cpp.syntax import Variable


def recycle(old: Outline, new: Outline) -> None:
    """The syntax is moved, not copied, so nothing may use `old` afterwards."""
    spare = {_text(function): function for function in old.functions if "body" in vars(function)}
    for function in new.functions:
        twin = spare.pop(_text(function), None)
        if twin is not None and _stands_alone(twin) and _stands_alone(function):
            _move(twin, function)


def _text(function: Function) -> tuple[bytes, bytes]:
    """As written and as masked: what is masked can depend on the rest of the file."""
    start, end = function.node.byte_range
    return function.file.source.data[start:end], function.file.text[start:end]


def _stands_alone(function: Function) -> bool:
    return not function.has_error and not function.file.conditionals_in(*function.node.byte_range)


def _move(source: Function, target: Function) -> None:
    shift = target.node.start_byte - source.node.start_byte
    for node in source.syntax_nodes:
        node.file = target.file
        node.start += shift
        node.end += shift
        if type(node) is Variable:
            node.statement_start += shift
    target.body, target.parameters, target.syntax_nodes = source.body, source.parameters, source.syntax_nodes
