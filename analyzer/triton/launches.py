"""The host side: where kernels are launched, with which grid and arguments."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.triton.api import LAUNCH
from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.ir.values import CallSite, Trace, TritonOp, TritonValue, alternatives
from kernlint.analyzer.triton.modules import Module, dotted
from kernlint.analyzer.triton.neighbours import possible_launchers
from kernlint.analyzer.triton.tracing.statements import bind_arguments, signature, trace_function

_MAX_CALLERS = 8


@dataclass(frozen=True, eq=False)
class KernelLaunch:
    """`kernel[grid](...)`."""

    site: CallSite
    kernel_name: str
    grid: TritonValue
    arguments: dict[str, TritonValue]
    """By parameter name, launch options included. Only keywords if the kernel is unknown."""

    @property
    def grids(self) -> list[tuple[TritonValue, ...]]:
        """The grid's axes, on each path where they are known."""
        results = [grid.args[0] if grid.op is TritonOp.FUNCTION else grid for grid in alternatives(self.grid)]
        return [grid.args for result in results for grid in alternatives(result) if grid.op is TritonOp.TUPLE]

    @property
    def is_spelled_out(self) -> bool:
        """Whether it unpacks nothing, so that a parameter which `arguments` lacks is not passed."""
        node = self.site.call.node
        is_starred = isinstance(node, ast.Call) and any(isinstance(each, ast.Starred) for each in node.args)
        return not is_starred and "**" not in self.site.call.keywords

    @property
    def checks(self) -> list[TritonValue]:
        """What the launcher asserts, or tests on the way to this launch."""
        return [*self.site.call.trace.assertions, *(test for test, _ in self.site.conditions)]

    @property
    def ruled_out(self) -> list[TritonValue]:
        """The tests that fail on the way to this launch, as in `if n == 1: return`."""
        return [test for test, holds in self.site.conditions if not holds]


def meta_key(value: TritonValue) -> str | None:
    """`BLOCK`, for `meta["BLOCK"]` in a grid function."""
    is_meta = (
        value.op is TritonOp.ITEM and isinstance(value.args[0].node, ast.arg) and value.args[0].op is TritonOp.OPAQUE
    )
    return value.args[1].data if is_meta and isinstance(value.args[1].data, str) else None


class HostCode:
    """The host functions of one file, and of the files that launch its kernels."""

    def __init__(self, resolver: Resolver, module: Module) -> None:
        self._resolver = resolver
        self._module = module
        self._traces: dict[tuple[Module, ast.FunctionDef | None], Trace] = {}
        self._functions: dict[Trace, tuple[Module, ast.FunctionDef | None]] = {}
        self._sites: dict[Module, dict[str, list[CallSite]]] = {}
        self._callers: dict[tuple[Module, str], list[TritonValue]] = {}

    @cached_property
    def launches(self) -> list[KernelLaunch]:
        """Every launch in this file, of any kernel."""
        found = []
        for name, sites in self._sites_in(self._module).items():
            function = self._module.definitions.get(name)
            names = [argument.arg for argument, _ in signature(function)] if function else []
            found += [launch_at(site, name, names) for site in sites]
        return found

    def release(self) -> None:
        for trace in self._traces.values():
            trace.release()

    def is_launched_here(self, name: str) -> bool:
        return name in self._sites_in(self._module)

    def launches_of(self, name: str, parameter_names: list[str], body: Trace) -> list[KernelLaunch]:
        """A kernel's launches in its own file, which is this one, or else those in the nearest file that has any."""
        sites = self._sites_in(self._module).get(name) or self._sites_elsewhere(name, body)
        return [launch_at(site, name, parameter_names) for site in sites]

    def passed_for(self, parameter: TritonValue) -> list[TritonValue]:
        """What callers in this file, or in the function's own, pass for a host function's parameter."""
        return [bound[parameter.data] for _, bound in self.callers_of(parameter.trace) if parameter.data in bound]

    def function_of(self, trace: Trace) -> ast.FunctionDef | None:
        return self._functions.get(trace, (self._module, None))[1]

    def callers_of(self, trace: Trace) -> list[tuple[Trace, dict[str, TritonValue]]]:
        """For each call of a host function, in this file or in its own: the caller, and the arguments by name."""
        module, function = self._functions.get(trace, (self._module, None))
        if function is None:
            return []
        callers = dict.fromkeys((module, self._module))
        calls = (call for caller in callers for call in self._calls_of(caller, function.name))
        return [(call.trace, bound_arguments(function, call)) for call in calls]

    def helpers_of(self, trace: Trace) -> Iterator[tuple[TritonValue, Trace, dict[str, TritonValue]]]:
        """Each call that a host function makes of one of the project, the callee, and the arguments by name."""
        for call in trace.calls:
            name = dotted(call.node.func) if call.op is TritonOp.EXTERN and isinstance(call.node, ast.Call) else None
            _, module, function = self._resolver.symbol(call.module, name) if name else (None, None, None)
            if module and isinstance(function, ast.FunctionDef):
                for helper in self._host_traces(module, [function]):
                    yield call, helper, bound_arguments(function, call)

    def _calls_of(self, module: Module, name: str) -> list[TritonValue]:
        if (module, name) not in self._callers:
            offsets = module.call_offsets.get(name.encode(), [])[: _MAX_CALLERS + 1]
            traces = self._host_traces(module, module.functions_at(offsets))
            self._callers[module, name] = [call for trace in traces for call in trace.calls if call.callee == name]
        return self._callers[module, name]

    def _sites_elsewhere(self, kernel: str, body: Trace) -> list[CallSite]:
        if not any(value.op is TritonOp.PROGRAM for value in body.by_key):
            return []
        return next((sites for _, sites in self._launchers_elsewhere(kernel) if sites), [])

    def _launchers_elsewhere(self, kernel: str) -> Iterator[tuple[Module, list[CallSite]]]:
        """The files that import or launch a kernel of this one, nearest first."""
        for path in possible_launchers(self._resolver.project, self._module.source.path, kernel):
            module = self._resolver.module(path)
            if module is None or kernel in module.definitions:
                continue
            launched = self._sites_in(module)
            names = (name for name in {*launched, *module.imports.values()} if name.rpartition(".")[2] == kernel)
            if ours := sorted(name for name in names if self._is_imported_from_here(module, name)):
                yield module, [site for name in ours for site in launched.get(name, ())]

    def _is_imported_from_here(self, importer: Module, name: str) -> bool:
        symbol = self._resolver.imported(importer, name)
        return bool(symbol and symbol.module and symbol.module.source.path == self._module.source.path)

    def _sites_in(self, module: Module) -> dict[str, list[CallSite]]:
        if module not in self._sites:
            sites = self._sites[module] = {}
            offsets = [match.start() for match in LAUNCH.finditer(module.source.data)]
            for trace in self._host_traces(module, module.functions_at(offsets)):
                for site in trace.sites:
                    for name in self._launched_names(site.call.args[0]):
                        sites.setdefault(name, []).append(site)
        return self._sites[module]

    def _host_traces(self, module: Module, functions: list[ast.FunctionDef | None]) -> Iterator[Trace]:
        for function in functions:
            if function and self._resolver.jit_decorator(module, function):
                continue
            if (module, function) not in self._traces:
                try:
                    trace = self._trace(module, function)
                except RecursionError:
                    trace = Trace(self._resolver)
                self._traces[module, function] = trace
                self._functions[trace] = module, function
            yield self._traces[module, function]

    def _trace(self, module: Module, function: ast.FunctionDef | None) -> Trace:
        return trace_function(self._resolver, module, function, on_device=False)

    def _launched_names(self, target: TritonValue) -> list[str]:
        if target.op is not TritonOp.ITEM:
            return []
        kernels = []
        for kernel in alternatives(target.args[0]):
            if kernel.op is TritonOp.PARAM:
                kernels += self.passed_for(kernel)
            else:
                # `torch.library.wrap_triton(kernel)[grid]` and the like.
                kernels.append(kernel.args[0] if kernel.callee.endswith("_triton") and kernel.args else kernel)
        return list(dict.fromkeys(kernel.data for kernel in kernels if kernel.op is TritonOp.GLOBAL))


def bound_arguments(function: ast.FunctionDef, call: TritonValue) -> dict[str, TritonValue]:
    names = [argument.arg for argument, _ in signature(function) if argument.arg not in ("self", "cls", "ctx")]
    return bind_arguments(names, call, skip=int(call.op is TritonOp.CALL))


def launch_at(site: CallSite, name: str, parameter_names: list[str]) -> KernelLaunch:
    grid = site.call.args[0].args[1]
    return KernelLaunch(site, name.rpartition(".")[2], grid, bind_arguments(parameter_names, site.call, skip=1))
