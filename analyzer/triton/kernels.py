"""A jit function: its parameters, decorators, body and launches."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.accesses import Access, accesses_in
from kernlint.analyzer.triton.modules import statements_in
from kernlint.analyzer.triton.tracer import signature, trace_expression, trace_function
from kernlint.analyzer.triton.values import From, Op, Trace, Value, arithmetic_inputs, inputs

if TYPE_CHECKING:
    from kernlint.analyzer.triton.launches import Launch
    from kernlint.analyzer.triton.model import TritonFile

_TUNERS = ("autotune", "libtuner")


@dataclass(frozen=True)
class Entry:
    """One item of a decorator's list of arguments."""

    name: str | None
    """None for an index that is out of range."""
    value: Value

    @property
    def span(self) -> Span:
        return self.value.span


@dataclass(frozen=True, eq=False)
class Decorator:
    span: Span
    node: ast.expr
    value: Value
    parameter_names: list[str]

    def option(self, name: str, position: int | None = None) -> Value | None:
        return self.value.argument(position, name) if isinstance(self.node, ast.Call) else None

    def entries(self, name: str, position: int | None = None) -> list[Entry] | None:
        """The parameters that an option lists, by name or index; None if that is only known at run time."""
        option = self.option(name, position)
        if option is None:
            return None if "**" in self.value.keywords else []
        if option.op != Op.TUPLE or any(item.op != Op.CONST for item in option.args):
            return None
        by_index = dict(enumerate(self.parameter_names))
        return [
            Entry(item.data if isinstance(item.data, str) else by_index.get(item.data), item) for item in option.args
        ]

    def names(self, name: str, position: int | None = None) -> set[str] | None:
        entries = self.entries(name, position)
        return None if entries is None else {entry.name for entry in entries if entry.name}


class Kernel:
    def __init__(self, file: TritonFile, node: ast.FunctionDef, jit: ast.expr) -> None:
        self.file = file
        self.module = file.module
        self.node = node
        self.name = node.name
        self.parameter_names = [argument.arg for argument, _ in signature(node)]
        self._jit = jit

    def __repr__(self) -> str:
        return f"Kernel({self.name})"

    @cached_property
    def trace(self) -> Trace:
        return trace_function(self.file.resolver, self.module, self.node, on_device=True)

    def release(self) -> None:
        cached = [vars(self).get(name) for name in ("trace", "jit", "tuner")]
        for part in filter(None, cached):
            (part if isinstance(part, Trace) else part.value.trace).release()

    @property
    def parameters(self) -> dict[str, Value]:
        return self.trace.parameters

    def holds(self, value: Value) -> bool:
        """Whether a value is written in this function, and not in a helper."""
        return value.module is self.module and self.node.lineno <= value.node.lineno <= (self.node.end_lineno or 0)

    def is_constexpr(self, name: str) -> bool:
        return not self.parameters[name].origin & From.ARGUMENT

    def default(self, name: str) -> Value | None:
        node = next(default for argument, default in signature(self.node) if argument.arg == name)
        return trace_expression(self.file.resolver, self.module, node) if node else None

    @cached_property
    def accesses(self) -> list[Access]:
        return accesses_in(self.trace)

    @cached_property
    def index_tensors(self) -> set[str]:
        offsets = set(arithmetic_inputs(*(access.pointer for access in self.accesses)))
        return {name for access in self.accesses if access.call in offsets for name in access.tensors}

    @cached_property
    def launches(self) -> list[Launch]:
        return self.file.host.launches_of(self)

    @cached_property
    def is_entry_point(self) -> bool:
        """Launched, or written to be: it stores, and returns nothing."""
        returns = any(isinstance(node, ast.Return) and node.value for node in statements_in(self.node.body))
        return (not returns and any(access.stored for access in self.accesses)) or bool(self.launches)

    def arguments(self, name: str) -> list[Value]:
        """What the launches pass for a parameter."""
        return [launch.arguments[name] for launch in self.launches if name in launch.arguments]

    @cached_property
    def jit(self) -> Decorator:
        return self._decorator(self._jit)

    @cached_property
    def tuner(self) -> Decorator | None:
        return self._decorator_named(_TUNERS)

    @cached_property
    def configs(self) -> list[dict[str, Value]] | None:
        """The constants that each autotuning configuration sets; None unless they are written out."""
        configs = self.tuner.option("configs", 0) if self.tuner else None
        if configs is None or configs.op != Op.TUPLE:
            return None
        tables = [config.argument(0, "kwargs") if config.callee == "Config" else None for config in configs.args]
        found = [dict(zip(table.keywords, table.args, strict=False)) for table in tables if table and table.callee]
        return found if len(found) == len(tables) else None

    @property
    def is_benchmarked(self) -> bool:
        """A tuner with a single configuration never times the kernel."""
        return self.tuner is not None and (self.configs is None or len(self.configs) > 1)

    @cached_property
    def prunes_by_divisibility(self) -> bool:
        """Whether the tuner picks its tiles with a function that takes remainders."""
        pruning = self.tuner.option("prune_configs_by", 2) if self.tuner else None
        names = [value.data for value in inputs(pruning) if value.op == Op.GLOBAL] if pruning else []
        functions = [self.module.definitions[name] for name in names if name in self.module.definitions]
        return any(isinstance(node, ast.Mod) for function in functions for node in ast.walk(function))

    def _decorator_named(self, endings: tuple[str, ...]) -> Decorator | None:
        for node in self.node.decorator_list:
            if isinstance(node, ast.Call) and self.file.resolver.decorator_name(self.module, node).endswith(endings):
                return self._decorator(node)
        return None

    def _decorator(self, node: ast.expr) -> Decorator:
        value = trace_expression(self.file.resolver, self.module, node)
        return Decorator(self.module.span(node), node, value, self.parameter_names)
