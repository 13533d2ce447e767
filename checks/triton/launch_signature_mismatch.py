"""A launch passes arguments that do not fit the kernel's parameters.

## Why it matters
The launch raises an error, but only when it runs. After a kernel gains or loses a parameter, a launch on a rare path
or for another backend is easily left behind.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)

def launch(x):
    clear[(1,)](x, BLOCK=64)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def clear(x, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)

def launch(x):
    clear[(1,)](x, x.numel(), BLOCK=64)
```

## Not reported
Parameters that a default, a tuner or `triton.heuristics` may supply; launches that unpack `*` or `**`; kernels with
several definitions or an unknown decorator; keywords in lower case, which may be options of a backend.
"""

import ast
from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.triton.api import PASS_ARGUMENTS_ON, TUNERS
from kernlint.analyzer.triton.heuristics.callers import is_no_launch_option
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.modules import Module, dotted
from kernlint.analyzer.triton.tracing.statements import is_constexpr, signature, trace_expression
from kernlint.checks.registry import Group, rule


@rule("launch-signature-mismatch", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for launch in file.host.launches:
        call = launch.site.call
        if not launch.is_spelled_out or not isinstance(call.node, ast.Call) or not (found := _kernel(file, call.node)):
            continue
        module, function = found
        if problem := _problem(file, module, function, call):
            text, guess = problem
            yield Finding(
                call.args[0].span,
                f"this launch of `{function.name}` {text}",
                related=[(module.span(function.args.args[0]), "its parameters")] if function.args.args else (),
                help="make the arguments match the kernel's parameters",
            ).relevant_if(guess)


def _kernel(file: TritonFile, call: ast.Call) -> tuple[Module, ast.FunctionDef] | None:
    name = dotted(call.func.value) if isinstance(call.func, ast.Subscript) else None
    _, module, function = file.resolver.symbol(file.module, name) if name else (None, None, None)
    if not (module and isinstance(function, ast.FunctionDef) and file.resolver.jit_decorator(module, function)):
        return None
    is_rebound = (
        any(function.name in each.assignments for each in (module, file.module)) or function.name in module.imports
    )
    if is_rebound or sum(other.name == function.name for other in module.functions) > 1:
        return None
    decorators = (file.resolver.decorator_name(module, each) for each in function.decorator_list)
    is_plain = all(name.endswith(PASS_ARGUMENTS_ON) for name in decorators)
    return (module, function) if is_plain and not (function.args.vararg or function.args.kwarg) else None


def _problem(
    file: TritonFile, module: Module, function: ast.FunctionDef, call: TritonValue
) -> tuple[str, Guessed[bool] | None] | None:
    if call.args[0].args[0].op is not TritonOp.GLOBAL:
        return None
    parameters, count = signature(function), len(call.positional) - 1
    names = [argument.arg for argument, _ in parameters]
    if count > len(names):
        return f"passes {count} arguments by position, and the kernel has {len(names)} parameters", None
    if twice := [name for name in names[:count] if name in call.keywords]:
        return f"passes `{twice[0]}` both by position and by name", None
    given = {*names[:count], *call.keywords}
    supplied, is_complete = _supplied(file, module, function)
    missing = [
        argument.arg
        for argument, default in parameters
        if default is None and argument.arg not in given | supplied
        if is_complete or not is_constexpr(file.resolver, module, argument.annotation)
    ]
    if missing and (is_complete or not _has_heuristics(file, module, function)):
        return f"passes nothing for {', '.join(f'`{name}`' for name in missing)}", None
    for keyword in call.keywords:
        if keyword not in names and assume(guess := is_no_launch_option(keyword)):
            return f"passes `{keyword}`, which is not a parameter", guess
    return None


def _has_heuristics(file: TritonFile, module: Module, function: ast.FunctionDef) -> bool:
    return any(file.resolver.decorator_name(module, each).endswith("heuristics") for each in function.decorator_list)


def _supplied(file: TritonFile, module: Module, function: ast.FunctionDef) -> tuple[set[str], bool]:
    """The parameters that the decorators set, and whether those are all."""
    tables: list[TritonValue | None] = []
    for node in function.decorator_list:
        name = file.resolver.decorator_name(module, node)
        if name.endswith("heuristics"):
            tables.append(trace_expression(file.resolver, module, node).argument(0, "values"))
        elif name.endswith(TUNERS):
            tuner = trace_expression(file.resolver, module, node)
            # A function that prunes the configurations can also make new ones.
            configs = None if tuner.argument(2, "prune_configs_by") else tuner.argument(0, "configs")
            listed = configs.args if configs and configs.op is TritonOp.TUPLE and configs.args else [None]
            tables += [each.argument(0, "kwargs") if each and each.callee == "Config" else None for each in listed]
    known = [table for table in tables if table and table.callee == "dict" and "**" not in table.keywords]
    return {name for table in known for name in table.keywords}, len(known) == len(tables)
