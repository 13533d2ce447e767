"""Finds all the launches of a kernel, for a proof. Any other use of its name may be a launch with any arguments."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.source import Span
from kernlint.analyzer.triton.api import PASS_ARGUMENTS_ON
from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.ir.values import CallSite, Trace, TritonOp, TritonValue
from kernlint.analyzer.triton.launches import HostCode, KernelLaunch, bound_arguments, launch_at
from kernlint.analyzer.triton.model import JitFunction
from kernlint.analyzer.triton.modules import Module, dotted
from kernlint.analyzer.triton.neighbours import files_that_mention
from kernlint.analyzer.triton.tracing.strict import trace_strictly

_LOOK_UP_A_NAME = ("getattr", "globals", "vars", "eval")


class Launches(NamedTuple):
    seen: list[KernelLaunch]
    unseen: Span | None
    """A use of the kernel that is none of them."""


class StrictHost(HostCode):
    """Host code as `tracing.strict` reads it."""

    def every_launch(self, kernel: JitFunction) -> Launches:
        launches: list[KernelLaunch] = []
        unseen = [self._module.span(each) for each in kernel.node.decorator_list if not _is_known(kernel, each)]
        replaced = _set_by_heuristics(kernel)
        for module, mentions in self.mentions(kernel.name):
            sites = dict.fromkeys(site for found in self._sites_in(module).values() for site in found)
            statements = {node.value for node in ast.walk(module.tree) if isinstance(node, ast.Expr)}
            # What a launch returns is a compiled kernel, which can be launched again.
            by_name = {_kernel_in(site): site for site in sites if site.call.node in statements}
            for mention in mentions:
                if site := by_name.get(mention):
                    launch = launch_at(site, kernel.name, kernel.parameter_names)
                    for name in replaced if replaced is not None else kernel.parameter_names:
                        if replaced is not None or name in site.call.keywords:
                            launch.arguments.pop(name, None)
                    launches.append(launch)
                else:
                    unseen.append(module.span(mention))
        return Launches(launches, next(iter(unseen), None))

    def mentions(self, name: str) -> Iterator[tuple[Module, list[ast.expr]]]:
        """Where this file and those around use one of this file's functions, under any name."""
        resolver, own = self._resolver, self._module
        paths = files_that_mention(resolver.project, own.source.path, name)
        for module in filter(None, (own, *map(resolver.module, paths))):
            if found := list(_mentions(resolver, module, own, name)):
                yield module, found

    def passed_for(self, parameter: TritonValue) -> list[TritonValue]:
        """An autograd function's `forward` is also given the arguments of `apply`."""
        module, function = self._functions.get(parameter.trace, (self._module, None))
        calls = self._calls_of(module, "apply") if function and function.name == "forward" else []
        applied = (bound_arguments(function, call).get(parameter.data) for call in calls if function)
        return [*super().passed_for(parameter), *filter(None, applied)]

    def is_handed_on(self, trace: Trace) -> bool:
        """Whether a host function's own file gives it to another, such as `map`, which calls it unseen."""
        module, function = self._functions.get(trace, (self._module, None))
        calls = (node for node in ast.walk(module.tree) if isinstance(node, ast.Call))
        return function is not None and any(dotted(each) == function.name for call in calls for each in call.args)

    def _trace(self, module: Module, function: ast.FunctionDef | None) -> Trace:
        return trace_strictly(self._resolver, module, function) if function else Trace(self._resolver)


def _kernel_in(site: CallSite) -> ast.expr | None:
    call = site.call.node
    target = call.func.value if isinstance(call, ast.Call) and isinstance(call.func, ast.Subscript) else None
    is_wrapped = isinstance(target, ast.Call) and (dotted(target.func) or "").endswith("_triton") and target.args
    return target.args[0] if is_wrapped and isinstance(target, ast.Call) else target


def _mentions(resolver: Resolver, module: Module, owner: Module, name: str) -> Iterator[ast.expr]:
    aliases = {local for local, origin in module.imports.items() if origin.rpartition(".")[2] == name}

    def may_be_ours(spelling: str) -> bool:
        if module is owner:
            return True
        symbol = resolver.symbol(module, spelling)
        if symbol.module:
            return symbol.module.source.path == owner.source.path
        # A module that cannot be followed is still named: in an import, or in a string for `import_module`.
        stem, (*origin, _) = owner.source.path.stem, symbol.name.split(".")
        if spelling.partition(".")[0] in module.imports:
            return stem in origin
        return stem.encode() in module.source.data and bool(origin or module.star_imports)

    for node in ast.walk(module.tree):
        if isinstance(node, ast.Name | ast.Attribute):
            last = node.id if isinstance(node, ast.Name) else node.attr
            if (last == name or last in aliases) and may_be_ours(dotted(node) or last):
                yield node
        elif isinstance(node, ast.Call | ast.Subscript):
            call = node if isinstance(node, ast.Call) else node.value
            if isinstance(call, ast.Call) and dotted(call.func) in _LOOK_UP_A_NAME:
                keys = node.args[1:2] if isinstance(node, ast.Call) else [node.slice]
                is_computed = module is owner and isinstance(node, ast.Subscript)
                yield from (
                    key for key in keys if (key.value == name if isinstance(key, ast.Constant) else is_computed)
                )


def _is_known(kernel: JitFunction, decorator: ast.expr) -> bool:
    return kernel.file.resolver.decorator_name(kernel.module, decorator).endswith(PASS_ARGUMENTS_ON)


def _set_by_heuristics(kernel: JitFunction) -> list[str] | None:
    """None if they are not written out, so that any keyword of a launch may be replaced."""
    heuristics = kernel.decorator_named(("heuristics",))
    table = heuristics.option("values", 0) if heuristics else None
    if table is None:
        return []
    return list(table.keywords) if table.op is TritonOp.CALL and table.callee == "dict" else None
