"""Every run of a piece of code, for rewrites that must see all that a kernel does before and after it."""

from __future__ import annotations

from typing import TypeVar

from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Call, Event, Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp.call_graph import definitions, reached_from
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.fixers.ascend.proving.prover import Prover, runs_in
from kernlint.fixers.ascend.users import macro_body
from kernlint.fixers.registry import Refusal

E = TypeVar("E", bound=Event)


def whole_runs(prover: Prover, event: E) -> list[tuple[E, LaunchedKernel]]:
    """Refuses unless traces from the entry points show them all."""
    runs = runs_in(prover.launches_reaching(event), event)
    if not runs:
        raise Refusal(f"no entry point can be followed to line {event.span.line}, so what runs around it is unknown")
    for kernel in dict.fromkeys(launched.kernel for _, launched in runs):
        if not is_whole(kernel):
            raise Refusal(f"`{kernel.name}` uses a class with a destructor, which is not followed")
        for each in kernel.events:
            if reason := _blind_spot(each, event, kernel):
                raise Refusal(reason)
    return runs


def _blind_spot(each: Event, event: Event, kernel: Kernel) -> str | None:
    if isinstance(each, Jump) and each.target is None:
        return f"the `{each.node.kind}` on line {each.span.line} cannot be followed"
    if isinstance(each, Call) and (function := each.function):
        if function.file.hides_code_in(function.start, function.extent.end):
            return f"`{function.name}` has an `#if` arm that cannot be followed"
        names = set() if each.certain else {function.name}
    elif isinstance(each, Op) and each.kind is OpKind.UNKNOWN:
        names = {each.name, *Tokens(macro_body(each, kernel))}
    else:
        return None
    symbols, home = kernel.unit.symbols, event.call.function if event.call else None
    if any(isinstance(item, Function) and item.has_error for name in names for item in symbols.named(name)):
        return f"line {each.span.line} of {each.span.path.name} calls a function that cannot be parsed"
    reached = reached_from(symbols, [function for name in sorted(names) for function in definitions(symbols, name)])
    if home and any(function.span == home.span for function in reached):
        return f"line {each.span.line} of {each.span.path.name} may also run `{home.name}`, and cannot be followed"
    return None
