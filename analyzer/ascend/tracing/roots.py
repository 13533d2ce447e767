"""Decides where traces start, so that all of a file's device code is covered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernlint.analyzer.ascend.ir.events import Call, Region
from kernlint.analyzer.ascend.ir.kernel import Stages
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.stages import stages_of
from kernlint.analyzer.ascend.tracing.state import OutOfBudget
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.syntax import Node
from kernlint.analyzer.cpp.types import Type

# In statements and events. Real kernels stay far below it; call trees that double at each level do not.
_BUDGET = 40_000

Trace = tuple[Function | Record, Region, Object | None, bool, Stages]
"""The fields of a `Kernel`, but for its unit."""


def trace_all(tracer: Tracer, functions: Sequence[Function]) -> Iterator[Trace]:
    """Entry points first, then the classes and free functions that no trace so far has reached."""
    symbols = tracer.symbols
    called = {name for function in functions for name in function.body.called if name != function.name}
    allowance = tracer.clock + _BUDGET + len(symbols.outline.file.code) // 6

    def budget() -> int:
        return _BUDGET if tracer.clock < allowance else _BUDGET // 200

    for function in functions:
        if "__global__" in symbols.specifiers(function):
            yield _trace_function(tracer, function, budget())
    classes: dict[Record, list[Function]] = {}
    for function in functions:
        if (record := symbols.owner(function)) is not None:
            classes.setdefault(record, []).append(function)
    # Derived classes come after their bases in a file, and cover them.
    for record, methods in reversed(classes.items()):
        if not any(method in tracer.followed and method.name != record.name for method in methods):
            yield _trace_class(tracer, record, methods, budget())
    for function in sorted(functions, key=lambda function: function.name in called):
        if function not in tracer.followed:
            yield _trace_function(tracer, function, budget())


def trace_alone(tracer: Tracer, function: Function) -> Trace:
    """One function, with nothing known of its callers."""
    return _trace_function(tracer, function, _BUDGET)


def _name_node(declared: Function | Record) -> Node:
    return Node(declared.file, declared.span.start, declared.span.end)


def _instance(tracer: Tracer, record: Record) -> Object:
    kind = Type(record.name, record=record)
    classes, unseen = tracer.classes_of(kind, generic=True)
    return Object("record", record.name, kind, 0, classes=classes, has_unseen_base=unseen)


def _run(tracer: Tracer, functions: Sequence[Function], this: Object | None) -> bool:
    try:
        for function in functions:
            owner = tracer.symbols.owner(function)
            classes = this.classes if this else ()
            start = next((index for index, each in enumerate(classes) if each.record is owner), 0)
            is_vector = "__simd_vf__" in tracer.symbols.specifiers(function)
            tracer.follow(Call(_name_node(function), function, this, is_vector), None, classes[start:], None)
    except OutOfBudget:
        return False
    return True


def _trace_function(tracer: Tracer, function: Function, budget: int) -> Trace:
    root = tracer.begin(_name_node(function), budget)
    record = tracer.symbols.owner(function)
    this = _instance(tracer, record) if record else None
    return function, root, this, _run(tracer, [function], this), Stages()


def _trace_class(tracer: Tracer, record: Record, methods: list[Function], budget: int) -> Trace:
    """Runs the methods that the class does not call itself, in the order in which an entry point would."""
    root = tracer.begin(_name_node(record), budget)
    this = _instance(tracer, record)
    stages = stages_of(tracer.symbols, [each.record for each in this.classes] or [record], methods)
    return record, root, this, _run(tracer, [*stages.set_up, *stages.work], this), stages
