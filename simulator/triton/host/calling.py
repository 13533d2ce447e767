"""Calls a launcher on one case, and gathers what happened."""

from __future__ import annotations

import inspect
import runpy
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from triton.runtime.jit import JITFunction

from kernlint.launches.cases import Tensor
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.triton.cases import CONSTRUCTOR_PREFIX, LauncherCase, LauncherKind
from kernlint.simulator.operators import reference_child
from kernlint.simulator.results import Fault, FaultKind, Line
from kernlint.simulator.triton.host import loading
from kernlint.simulator.triton.host.tensors import read_back, realised, tensors_in, type_name
from kernlint.simulator.triton.interpreting.memory import MOST_KEPT_BYTES, holds_garbage, region_of, regions
from kernlint.simulator.triton.interpreting.state import Stop, state
from kernlint.simulator.triton.outcomes import Ending, Outcome, RunOptions, Suspicion, TensorData

_SMALL_TENSOR = 1 << 16


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise Stop(Ending.TOO_LONG, f"it ran for more than {seconds:.3g} s of CPU time")

    signal.signal(signal.SIGPROF, stop)
    # It repeats, since a bare `except` in the launcher may swallow it.
    signal.setitimer(signal.ITIMER_PROF, max(seconds, 0.01), 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@dataclass
class Caller:
    module: ModuleType
    family: str
    ub_bytes: int
    error: BaseException | None = None
    """What ended the last run."""

    def run(self, case: LauncherCase, options: RunOptions, tracer: Callable[..., Any] | None = None) -> Outcome:
        """With a `tracer` for the host's code, no tensor is read back."""
        outcome, self.error = state.begin(options, self.family, self.ub_bytes), None
        regions.clear()
        torch.default_generator.manual_seed(0)
        try:
            with time_limit(options.seconds):
                for _ in range(options.calls):
                    results = self._call(case, tracer or (self._note_line if options.traces_host else None))
                self._gather(case, results, keeps_data=tracer is None)
        except Stop as stop:
            outcome.ending, outcome.reason, self.error = stop.ending, str(stop), stop
            if stop.__cause__ and loading.is_missing_here(stop.__cause__):
                outcome.reason = loading.cause(stop.__cause__)
        except (Exception, SystemExit) as error:
            outcome.ending = Ending.NOT_RUN if loading.is_missing_here(error) else Ending.REJECTED
            outcome.reason, self.error = self._explained(error), error
        outcome.lines = {Line(Path(path), line) for path, line in state.reached}
        outcome.files = set(loading.loaded_files)
        for name in dict.fromkeys((case.launcher.name, *(launch.kernel for launch in outcome.launches))):
            if name in loading.dropped_decorators:
                state.note(f"`{name}` runs without {loading.dropped_decorators[name]}")
        return outcome

    def _note_line(self, frame: Any, event: str, _: Any) -> Any:
        if frame.f_code.co_filename != self.module.__file__:
            return None
        if event == "line":
            state.reached.add((frame.f_code.co_filename, frame.f_lineno))
        return self._note_line

    def own_lines(self, error: BaseException) -> list[int]:
        """Of the launcher's file, on the way to an error."""
        steps = traceback.walk_tb(error.__traceback__)
        return [line for frame, line in steps if frame.f_code.co_filename == self.module.__file__]

    def _explained(self, error: BaseException) -> str:
        lines = [] if loading.is_missing_here(error) else self.own_lines(error)
        return f"line {lines[-1]}: {loading.cause(error)}" if lines else loading.cause(error)

    def _call(self, case: LauncherCase, tracer: Callable[..., Any] | None) -> dict[str, Any]:
        """Every tensor that the caller could look at afterwards."""
        launcher, shared = case.launcher, dict[int, Any]()
        function: Any = self.module
        for name in launcher.name.split("."):
            function = getattr(function, name)
        arguments = {name: realised(name, value, case.placements, shared) for name, value in case.arguments.items()}
        results = dict(pair for name, value in arguments.items() for pair in tensors_in(name, value))
        if state.options.reference:
            _compute_expected(state.options.reference, function, arguments)
        sys.settrace(tracer)
        try:
            if launcher.kind is LauncherKind.KERNEL:
                while not isinstance(function, JITFunction):
                    function = function.fn
                function[case.grid](**arguments)
            elif launcher.kind is LauncherKind.AUTOGRAD:
                results |= _through_autograd(function, case, arguments, results)
            else:
                if launcher.kind is LauncherKind.METHOD:
                    owner = _constructed(getattr(self.module, launcher.name.partition(".")[0]), case, arguments)
                    function = torch.no_grad()(partial(function, owner))
                names = [each.name for each in launcher.parameters if each.is_positional and each.name in arguments]
                results |= tensors_in("return", function(*map(arguments.pop, names), **arguments))
        finally:
            sys.settrace(None)
        return results

    def _gather(self, case: LauncherCase, results: dict[str, Any], *, keeps_data: bool) -> None:
        outcome = state.outcome
        own = ((name, value) for name, value in vars(self.module).items() if isinstance(value, torch.Tensor))
        for name, tensor in (results | {f"global {name}": value for name, value in own}).items():
            if tensor.layout is not torch.strided:
                continue
            region = region_of(tensor)
            if name in case.tensors and region.reach:
                outcome.reach[name] = region.reach // tensor.element_size()
            if region.last_store:
                outcome.writers[name] = region.last_store
            # What a part of a long launch leaves in a large tensor is of use to nobody.
            is_wanted = keeps_data and (outcome.is_complete or tensor.numel() <= _SMALL_TENSOR)
            if is_wanted and (data := read_back(tensor)):
                outcome.tensors[name] = data
                _suspect_unwritten(name, tensor, data)
        for region in regions.values():
            if region.garbage_load:
                message = "this reads memory from `torch.empty` that nothing has written"
                state.suspect(FaultKind.UNINITIALIZED, message, region.garbage_load)


def _suspect_unwritten(name: str, tensor: Any, data: TensorData) -> None:
    region = region_of(tensor)
    if region.source != "empty" or not region.first_launch or not data.data or region.size > MOST_KEPT_BYTES:
        return
    if data.dtype == "bool" or holds_garbage(np.frombuffer(data.data, f"u{min(tensor.element_size(), 8)}")):
        fault = Fault(FaultKind.UNWRITTEN_OUTPUT, "", *(region.last_store or region.first_launch))
        state.outcome.suspicions.append(Suspicion(fault, name))


def _constructed(kind: Any, case: LauncherCase, arguments: dict[str, Any]) -> Any:
    """Takes the constructor's arguments out of `arguments`. A module gets the type of its first input of floats."""
    names = [each.name for each in case.launcher.parameters if each.is_for_constructor and each.name in arguments]
    declared = inspect.signature(kind).parameters
    owner = kind(**{n if n in declared else n.removeprefix(CONSTRUCTOR_PREFIX): arguments.pop(n) for n in names})
    if isinstance(owner, torch.nn.Module):
        inputs = (each for each in arguments.values() if isinstance(each, torch.Tensor) and each.is_floating_point())
        if (first := next(inputs, None)) is not None:
            owner.to(first.dtype)
        # Weights are loaded later, over whatever the constructor left in them.
        for name, weight in owner.named_parameters():
            if dtype := dtype_named(type_name(weight.dtype)):
                weight.data = realised(f"weight {name}", Tensor(dtype, tuple(weight.shape)))
    return owner


def _through_autograd(
    function: Any, case: LauncherCase, arguments: Mapping[str, Any], inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """`apply` takes no keywords, so a parameter that is left out before one that is given gets its default."""
    parameters = inspect.signature(function.forward).parameters
    names = [each.name for each in case.launcher.parameters]
    while names and names[-1] not in arguments:
        names.pop()
    goes_back = state.options.backward and function.backward is not torch.autograd.Function.backward
    leaves = {name: each for name, each in inputs.items() if each.is_floating_point() and goes_back}
    values = [arguments[name] if name in arguments else parameters[name].default for name in names]
    # A kernel may work in place, which torch forbids on a leaf.
    linked = {id(leaf): _Alias.apply(leaf.requires_grad_()) for leaf in leaves.values()}
    results = dict(tensors_in("return", function.apply(*(linked.get(id(value), value) for value in values))))
    outputs = {name: each for name, each in results.items() if each.requires_grad}
    if outputs:
        # The backward pass may overwrite what the forward pass returned.
        for name, each in outputs.items():
            if (data := read_back(each)) is not None:
                _suspect_unwritten(name, each, data)
                results[name] = each.detach().clone()
                if store := region_of(each).last_store:
                    state.outcome.writers[name] = store
        gradients = [_gradient(name, each) for name, each in outputs.items()]
        found = torch.autograd.grad(list(outputs.values()), list(leaves.values()), gradients, allow_unused=True)
        results |= {f"{name}.grad": each for name, each in zip(leaves, found, strict=True) if each is not None}
    return results


class _Alias(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: Any) -> Any:
        return tensor.data

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def _gradient(name: str, output: Any) -> Any:
    dtype = dtype_named(type_name(output.dtype))
    assert dtype is not None
    return realised(f"gradient of {name}", Tensor(dtype, tuple(output.shape)))


def _compute_expected(reference: str, launcher: Any, arguments: Mapping[str, Any]) -> None:
    def as_numpy(value: Any) -> Any:
        if isinstance(value, tuple):
            return [as_numpy(each) for each in value]
        if not isinstance(value, torch.Tensor):
            return value
        if (data := read_back(value)) is None:
            raise LookupError("an input is too large")
        return data.array().astype(np.float32) if data.dtype == "bfloat16" else data.array().copy()

    path, _, name = reference.rpartition(":")
    try:
        sys.path.insert(0, str(Path(path).parent))
        function = runpy.run_path(path).get(name)
        if not callable(function):
            raise LookupError(f"it has no function `{name}`")
        own = inspect.signature(getattr(launcher, "forward", launcher)).parameters.values()
        given = {each.name: each.default for each in own if each.default is not each.empty} | dict(arguments)
        wanted = inspect.signature(function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
        with np.errstate(all="ignore"):
            result = function(**{name: as_numpy(each) for name, each in given.items() if takes_any or name in wanted})
        pairs = result.items() if isinstance(result, dict) else enumerate(reference_child.flattened(result))
        arrays = {str(name): reference_child.widened(each) for name, each in pairs if each is not None}
        if not arrays:
            raise LookupError("it returns nothing")
        state.outcome.expected = {
            k: TensorData(each.dtype.name, each.shape, each.tobytes()) for k, each in arrays.items()
        }
    except (Exception, SystemExit) as error:
        state.outcome.reference_error = reference_child.cause(error)
