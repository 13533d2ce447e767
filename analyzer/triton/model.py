"""The model of one Python file that defines or launches Triton kernels."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cached_property

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.analyzer.triton.api import TUNERS
from kernlint.analyzer.triton.decorators import Decorator
from kernlint.analyzer.triton.imports import GLUON_JIT, Resolver
from kernlint.analyzer.triton.ir.accesses import PointerAccess, accesses_in
from kernlint.analyzer.triton.ir.values import (
    DependsOn,
    Trace,
    TritonOp,
    TritonValue,
    alternatives,
    arithmetic_inputs,
    inputs,
)
from kernlint.analyzer.triton.launches import HostCode, KernelLaunch
from kernlint.analyzer.triton.modules import Module, statements_in
from kernlint.analyzer.triton.targets import inferred_target
from kernlint.analyzer.triton.tracing.statements import signature, trace_expression, trace_function


class TritonFile:
    def __init__(self, source: Source, project: Project, options: Options) -> None:
        self.source = source
        self.options = options
        self.module = Module(source)
        self.resolver = Resolver(project)
        self.host = HostCode(self.resolver, self.module)
        self.target = options.target or inferred_target(source, project)
        self._unparsed: list[Span] = []

    @cached_property
    def functions(self) -> list[JitFunction]:
        """Every jit function, helpers included."""
        decorators = ((node, self.resolver.jit_decorator(self.module, node)) for node in self.module.functions)
        return [JitFunction(self, node, decorator) for node, decorator in decorators if decorator]

    def release(self) -> None:
        """Drops the traces, which are rebuilt if asked for again.

        They are full of reference cycles, and leaving those to the collector takes a quarter of a lint's time.
        """
        for kernel in self.functions:
            kernel.release()
        self.host.release()
        self.host = HostCode(self.resolver, self.module)
        for cached in ("functions", "kernels"):
            vars(self).pop(cached, None)

    @property
    def family(self) -> str | None:
        return self.target.family if self.target else None

    @cached_property
    def comments(self) -> Sequence[Span]:
        return self.module.comments()

    @cached_property
    def index_tensors(self) -> set[str]:
        """The parameters whose elements some kernel uses as offsets."""
        return {name for kernel in self.kernels for name in kernel.index_tensors}

    @property
    def unparsed(self) -> Sequence[Span]:
        """Kernels with an expression too deep to follow, among those that a rule has asked for."""
        return self._unparsed

    @property
    def unchecked(self) -> list[tuple[Span, str]]:
        return [(span, "an expression in it is too deep to follow") for span in self._unparsed]

    @property
    def kernel_count(self) -> int:
        return len(vars(self).get("kernels", ()))

    @cached_property
    def kernels(self) -> list[JitFunction]:
        """The jit functions, less those that are analysed as part of a caller in this file."""
        launched = {kernel for kernel in self.functions if self.host.is_launched_here(kernel.name)}
        traced: list[JitFunction] = []
        inlined: set[ast.FunctionDef] = set()
        self._unparsed = []
        # Likely callers go first, so that their helpers are not traced a second time.
        for kernel in sorted(self.functions, key=lambda kernel: (kernel not in launched, -kernel.node.lineno)):
            if kernel in launched or kernel.node not in inlined:
                try:
                    inlined.update(kernel.trace.helpers)
                    traced.append(kernel)
                except RecursionError:
                    self._unparsed.append(self.module.span(kernel.node))
        roots = [kernel for kernel in traced if kernel in launched or kernel.node not in inlined]
        return sorted(roots, key=lambda kernel: kernel.node.lineno)


class JitFunction:
    """A jit function: its parameters, decorators, body and launches."""

    def __init__(self, file: TritonFile, node: ast.FunctionDef, jit: ast.expr) -> None:
        self.file = file
        self.module = file.module
        self.node = node
        self.name = node.name
        self.parameter_names = [argument.arg for argument, _ in signature(node)]
        self._jit = jit

    def __repr__(self) -> str:
        return f"JitFunction({self.name})"

    @cached_property
    def trace(self) -> Trace:
        return trace_function(self.file.resolver, self.module, self.node, on_device=True)

    def release(self) -> None:
        cached = [vars(self).get(name) for name in ("trace", "jit", "tuner")]
        for part in filter(None, cached):
            (part if isinstance(part, Trace) else part.value.trace).release()

    @property
    def parameters(self) -> dict[str, TritonValue]:
        return self.trace.parameters

    @property
    def is_gluon(self) -> bool:
        return self.file.resolver.decorator_name(self.module, self._jit) == GLUON_JIT

    def contains(self, value: TritonValue) -> bool:
        """Whether a value is written in this function, and not in a helper."""
        return value.module is self.module and self.node.lineno <= value.node.lineno <= (self.node.end_lineno or 0)

    def is_constexpr(self, name: str) -> bool:
        return not self.parameters[name].origin & DependsOn.ARGUMENT

    def default(self, name: str) -> TritonValue | None:
        node = next(default for argument, default in signature(self.node) if argument.arg == name)
        return trace_expression(self.file.resolver, self.module, node) if node else None

    @cached_property
    def accesses(self) -> list[PointerAccess]:
        return accesses_in(self.trace)

    @cached_property
    def index_tensors(self) -> set[str]:
        offsets = set(arithmetic_inputs(*(access.pointer for access in self.accesses)))
        return {name for access in self.accesses if access.call in offsets for name in access.tensors}

    @cached_property
    def launches(self) -> list[KernelLaunch]:
        return self.file.host.launches_of(self.name, self.parameter_names, self.trace)

    @property
    def is_launched_here(self) -> bool:
        """In its own file. If not, `launches` has to search other files, which is slow."""
        return self.file.host.is_launched_here(self.name)

    @cached_property
    def is_entry_point(self) -> bool:
        """Whether it is launched, or looks meant to be: it stores something and returns nothing."""
        returns = any(isinstance(node, ast.Return) and node.value for node in statements_in(self.node.body))
        return (not returns and any(access.stored for access in self.accesses)) or bool(self.launches)

    def arguments(self, name: str) -> list[TritonValue]:
        """What the launches pass for a parameter."""
        return [launch.arguments[name] for launch in self.launches if name in launch.arguments]

    def options_for(self, value: TritonValue) -> list[TritonValue]:
        """What the launches pass for a parameter, on each path through them. Any other value is itself."""
        passed = self.arguments(value.data) if value.op is TritonOp.PARAM else [value]
        return [option for each in passed for option in alternatives(each)]

    @cached_property
    def jit(self) -> Decorator:
        return self._decorator(self._jit)

    @cached_property
    def tuner(self) -> Decorator | None:
        return self.decorator_named(TUNERS)

    @cached_property
    def configs(self) -> list[dict[str, TritonValue]] | None:
        """The constants that each autotuning configuration sets; None unless they are written out."""
        configs = self.tuner.option("configs", 0) if self.tuner else None
        if configs is None or configs.op is not TritonOp.TUPLE:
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
        names = [value.data for value in inputs(pruning) if value.op is TritonOp.GLOBAL] if pruning else []
        functions = [self.module.definitions[name] for name in names if name in self.module.definitions]
        return any(isinstance(node, ast.Mod) for function in functions for node in ast.walk(function))

    def decorator_named(self, endings: tuple[str, ...]) -> Decorator | None:
        for node in self.node.decorator_list:
            if isinstance(node, ast.Call) and self.file.resolver.decorator_name(self.module, node).endswith(endings):
                return self._decorator(node)
        return None

    def _decorator(self, node: ast.expr) -> Decorator:
        value = trace_expression(self.file.resolver, self.module, node)
        return Decorator(self.module.span(node), node, value, self.parameter_names)
