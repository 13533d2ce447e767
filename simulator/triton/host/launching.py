"""What `kernel[grid](...)` and a tuner do with no device."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, KernelInterface

from kernlint.simulator.results import FaultKind, Line
from kernlint.simulator.triton.host import compiling, loading
from kernlint.simulator.triton.host.tensors import described, realised
from kernlint.simulator.triton.interpreting import language
from kernlint.simulator.triton.interpreting.grids import check_grid, run_grid
from kernlint.simulator.triton.interpreting.lanes import plain
from kernlint.simulator.triton.interpreting.rewriting import definition_line
from kernlint.simulator.triton.interpreting.state import USER_CODE, KernelAssertion, Stop, state
from kernlint.simulator.triton.outcomes import Ending, LaunchRecord, Stage

_TRIAL_RUNS = 3
"""An odd number, since two negations would cancel."""
_LIBRARIES = tuple(f"{Path(file).parent}/" for file in (triton.__file__, __file__))

_REAL_BENCH = Autotuner._bench
_REAL_PRUNE = Autotuner.prune_configs
_compiled: dict[tuple[Any, str, Stage], compiling.Compiled] = {}
_tuning = SimpleNamespace(configs=[], is_timing=False, counts={})


def install() -> None:
    language.install()
    compiling.install()
    JITFunction.run = _run
    Autotuner._bench, Autotuner.prune_configs = _bench, _prune


def _prune(tuner: Any, named: Any) -> Any:
    _tuning.configs = list(_REAL_PRUNE(tuner, named))
    _tuning.counts[tuner.base_fn] = len(_tuning.configs)
    name, code = tuner.base_fn.__name__, tuner.base_fn.__code__
    if name in loading.refused_tuners:
        line, error = loading.refused_tuners[name]
        state.fault(
            FaultKind.INVALID_ARGUMENT, f"Triton refuses this tuner: {error}", Line(Path(code.co_filename), line)
        )
    elif unknown := [key for key in tuner.keys if key not in tuner.arg_names]:
        message = f"the tuner's key `{unknown[0]}` is no parameter of the kernel, so it is ignored"
        state.fault(FaultKind.INVALID_ARGUMENT, message, Line(Path(code.co_filename), code.co_firstlineno))
    return _tuning.configs


def _bench(tuner: Any, *arguments: Any, config: Any, **named: Any) -> list[float]:
    configs = _tuning.configs if any(each is config for each in _tuning.configs) else tuner.configs
    wins = config is configs[state.options.config % len(configs)]

    def time(call: Callable[[], None], **_: Any) -> None:
        for _trial in range(_TRIAL_RUNS):
            call()

    if state.options.benchmarks and wins and state.options.only_kernel in ("", tuner.base_fn.__name__):
        vars(tuner)["do_bench"], _tuning.is_timing = time, True
        try:
            _REAL_BENCH(tuner, *arguments, config=config, **named)
        finally:
            _tuning.is_timing = False
    return [1.0 if wins else 2.0] * 3


class _Binary:
    """What a launch returns. Projects keep it to launch it again, or read its figures."""

    n_regs, n_spills, shared = 32, 0, 0

    def __init__(self, jit: Any, arguments: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        self._jit, self._options, self.name = jit, options, jit.__name__
        self._constants = {each.name: arguments[each.name] for each in jit.params if each.is_constexpr}
        self.asm: dict[str, str] = {}
        self.metadata = SimpleNamespace(shared=0, name=self.name, **{"num_warps": 4, "num_stages": 3, **options})

    def _init_handles(self) -> None:
        """There is nothing to load."""

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        def launch(*values: Any, **_: Any) -> Any:
            names = self._jit.arg_names
            names = names if len(values) == len(names) else [name for name in names if name not in self._constants]
            given = {**self._constants, **dict(zip(names, values, strict=False))}
            return _run(self._jit, grid=grid, warmup=False, **given, **self._options)

        return launch


def _run(jit: Any, /, *values: Any, grid: Any, warmup: bool, **named: Any) -> _Binary:
    if type(jit).__module__.startswith("triton.experimental.gluon"):
        raise Stop(Ending.NOT_RUN, f"`{jit.__name__}` is a Gluon kernel, which Triton cannot interpret")
    bind = jit.device_caches[0][-1]
    arguments, specialization, options = bind(*values, **named)
    if replaced := state.options.constants.get(jit.__name__):
        arguments, specialization, _ = bind(**{**arguments, **{k: realised(k, v) for k, v in replaced.items()}})
    if not warmup:
        sizes = [int(size) for size in (grid(arguments) if callable(grid) else grid)]
        if not 0 < len(sizes) <= 3 or min(sizes) < 0:
            raise ValueError(f"the grid {tuple(sizes)} cannot be launched")
        # Tracing is for the host's code, and would slow the kernel down many times.
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            _launch(jit, arguments, specialization, options, (*sizes, 1, 1)[:3])
        finally:
            sys.settrace(tracer)
    return _Binary(jit, arguments, options)


def _launch(jit: Any, arguments: Any, specialization: Sequence[Any], options: Any, grid: tuple[int, ...]) -> None:
    if len(state.outcome.launches) >= state.options.most_launches:
        raise Stop(Ending.TOO_LONG, f"it makes more than {state.options.most_launches:,} launches")
    state.kernel = Line(Path(jit.fn.__code__.co_filename), definition_line(jit))
    key = repr(([(kind, described(plain(detail))) for kind, detail in specialization], sorted(options.items())))
    shown = {name: described(plain(value)) for name, value in arguments.items()}
    configs = _tuning.counts.get(jit.fn, 0)
    launch = LaunchRecord(jit.__name__, state.kernel, _site(), grid, shown, key, configs, _tuning.is_timing)
    state.outcome.launches.append(launch)
    check_grid(grid, launch.site)
    failure = None
    if state.options.executes:
        try:
            run_grid(jit, arguments, [kind for kind, _ in specialization], launch)
        except KernelAssertion as error:
            if state.is_trusted:
                raise Stop(Ending.REJECTED, f"`{jit.__name__}` asserts: {error}") from None
        except Exception as error:
            failure = error
    if not (failure and state.options.stops_at_fault):
        _compile(jit, arguments, options, launch)
    if failure:
        lines = [line for frame, line in traceback.walk_tb(failure.__traceback__) if frame.f_code in USER_CODE]
        cause = str(failure).strip().partition("\n")[0] or type(failure).__name__
        place = f", line {lines[-1]}," if lines else ""
        raise Stop(Ending.NOT_RUN, f"`{jit.__name__}`{place} cannot be interpreted: {cause[:200]}") from failure


def _compile(jit: Any, arguments: Any, options: Any, launch: LaunchRecord) -> None:
    """It follows the interpreter, which has by then met the helpers that an error may lie in."""
    stage = state.options.compiles
    if stage is Stage.NONE or state.options.only_kernel not in ("", jit.__name__):
        return
    if (key := (jit.fn, launch.cache_key, stage)) not in _compiled:
        _compiled[key] = compiling.compile_launch(jit, arguments, options, stage)
    result = _compiled[key]
    launch.is_compiled, launch.compile_error, launch.ptx = not result.error, result.error, result.ptx
    if result.is_assertion:
        raise Stop(Ending.REJECTED, f"`{jit.__name__}` asserts: {result.error}")
    if result.is_fault and state.family == "cuda":
        # What a kernel that cannot be built does in the interpreter is beside the point.
        outcome, index = state.outcome, len(state.outcome.launches) - 1
        outcome.faults = [fault for fault in outcome.faults if fault.kernel_index != index]
        state.fault(FaultKind.COMPILE_ERROR, result.error, result.line or state.kernel)
        raise Stop(Ending.STOPPED, result.error)
    if result.error and state.family == "cuda":
        state.note(f"`{jit.__name__}` is interpreted but not compiled, on Triton {triton.__version__}: {result.error}")


def _site() -> Line:
    """The nearest caller that is neither Triton nor a wrapper of kernels."""
    for frame, line in traceback.walk_stack(None):
        path = frame.f_code.co_filename
        is_wrapper = "self" in frame.f_code.co_varnames[:1] and isinstance(frame.f_locals["self"], KernelInterface)
        if not is_wrapper and not path.startswith(_LIBRARIES):
            return Line(Path(path), line)
    return state.kernel
