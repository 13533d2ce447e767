"""Faults that take two runs to show: the results change with something that they must not depend on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernlint.launches.dtypes import dtype_named
from kernlint.launches.triton.cases import LauncherCase
from kernlint.simulator.operators.references import reference_file
from kernlint.simulator.operators.tolerances import mismatches
from kernlint.simulator.results import Fault, FaultKind, Line, UnusableReference
from kernlint.simulator.triton.outcomes import Ending, Outcome, RunOptions, Stage, TensorData
from kernlint.simulator.triton.runner import TritonRunner

_PLAIN_RUN = RunOptions()
_MOST_PADDED_LINES = 4


class Difference(NamedTuple):
    tensor: str
    text: str


def _wrong_elements(actual: TensorData, expected: Any, outcome: Outcome | None, *tolerances: float | None) -> Any:
    """With no outcome, bit for bit. Otherwise its narrowest type of float sets the tolerance."""
    array, dtype = actual.array(), dtype_named(actual.dtype)
    if outcome is None or dtype is None:
        as_bytes = (np.frombuffer(each.tobytes(), np.uint8).reshape(*array.shape, -1) for each in (array, expected))
        return np.not_equal(*as_bytes).any(-1)
    # Garbage that is alike on both sides must not set the scale of the tolerance.
    wrong = np.asarray(array != expected)
    types = [each for data in outcome.tensors.values() if (each := dtype_named(data.dtype))]
    if wrong.any():
        wrong[wrong.copy()] = mismatches(array[wrong], expected[wrong], dtype, types, *tolerances)
    return wrong


def _described(name: str, wrong: Any, actual: Any, expected: Any) -> Difference:
    index = tuple(map(int, np.argwhere(wrong)[0])) if wrong.ndim else ()
    element = f"{name}[{', '.join(map(str, index))}]" if index else name
    count = f" ({int(wrong.sum()):,} of {wrong.size:,} elements differ)" if wrong.size > 1 else ""
    return Difference(name, f"`{element}` is {actual[index].item():.7g}, not {expected[index].item():.7g}{count}")


def difference(
    actual: Outcome, expected: Outcome, *, exact: bool = True, tolerances: tuple[float | None, ...] = (None, None)
) -> Difference | None:
    """The first tensor that differs, results before inputs. Unless `exact`, rounding errors do not count."""
    for name in sorted(expected.tensors, key=lambda name: not name.startswith("return")):
        old, new = expected.tensors[name], actual.tensors.get(name)
        if new is None or new[:2] != old[:2]:
            now = f"{new.dtype}{list(new.shape)}" if new else "missing"
            return Difference(name, f"`{name}` is {now}, not {old.dtype}{list(old.shape)}")
        if new != old and (wrong := _wrong_elements(new, old.array(), None if exact else expected, *tolerances)).any():
            return _described(name, wrong, new.array(), old.array())
    return None


def is_comparable(outcome: Outcome) -> bool:
    return outcome.ending is Ending.RAN and outcome.is_complete


def with_reference(case: LauncherCase, options: RunOptions) -> RunOptions:
    """Raises `UnusableReference`."""
    if not case.reference:
        return options
    path, function = reference_file(case.reference, case.launcher.path.parent)
    if not path.is_file():
        raise UnusableReference(f"{case.reference}: no such file")
    return replace(options, reference=f"{path}:{function or 'reference'}")


def checked(runner: TritonRunner, case: LauncherCase, options: RunOptions = _PLAIN_RUN) -> Outcome:
    """One run, and one more for each kind of suspicion. Raises `UnusableReference`."""
    return confirmed(runner, case, options, runner.run(case, with_reference(case, options)))


def confirmed(runner: TritonRunner, case: LauncherCase, options: RunOptions, outcome: Outcome) -> Outcome:
    """Adds to an outcome the faults that its suspicions and its reference lead to."""
    if is_comparable(outcome) and not outcome.faults:
        again = replace(options, compiles=Stage.NONE, reference="")
        for confirm in (_races, _padding, _garbage):
            outcome.faults += confirm(runner, case, again, outcome)
        if not outcome.faults:
            outcome.faults += _against_reference(runner, outcome)
    return outcome


def _suspected(outcome: Outcome, kind: FaultKind) -> list[Fault]:
    return [each.fault for each in outcome.suspicions if each.fault.kind is kind]


def _changed(other: Outcome, outcome: Outcome) -> Difference | None:
    return difference(outcome, other, exact=False) if is_comparable(other) else None


def _races(runner: TritonRunner, case: LauncherCase, options: RunOptions, outcome: Outcome) -> Iterator[Fault]:
    suspects = _suspected(outcome, FaultKind.RACE)
    if suspects and (change := _changed(runner.run(case, replace(options, is_reversed=True)), outcome)):
        yield replace(suspects[0], message=f"{suspects[0].message}; `{change.tensor}` depends on which runs first")


def _padding(runner: TritonRunner, case: LauncherCase, options: RunOptions, outcome: Outcome) -> Iterator[Fault]:
    suspects = _suspected(outcome, FaultKind.PADDING)[:_MOST_PADDED_LINES]
    lines = [Line(fault.path, fault.line) for fault in suspects]
    # A padded maximum that only steadies a softmax changes nothing, so lines are taken out until one does.
    for count, fault in enumerate(suspects, 1):
        neutral = runner.run(case, replace(options, neutral_padding=frozenset(lines[:count])))
        if change := _changed(neutral, outcome):
            yield replace(fault, message=f"{fault.message}, so {change.text}")
            return


def _garbage(runner: TritonRunner, case: LauncherCase, options: RunOptions, outcome: Outcome) -> Iterator[Fault]:
    unwritten = [each for each in outcome.suspicions if each.fault.kind is FaultKind.UNWRITTEN_OUTPUT]
    reads = _suspected(outcome, FaultKind.UNINITIALIZED)
    if not (unwritten or reads) or not is_comparable(zeroed := runner.run(case, replace(options, zeroes_empty=True))):
        return
    for fault, name in unwritten:
        first, second = outcome.tensors[name], zeroed.tensors.get(name)
        if second and second[:2] == first[:2] and (wrong := _wrong_elements(first, second.array(), None)).any():
            where = ", ".join(map(str, np.argwhere(wrong)[0])) if wrong.ndim else ""
            message = f"{int(wrong.sum()):,} of the {wrong.size:,} elements of `{name}` are never written"
            yield replace(fault, message=message + f", the first at [{where}]" * bool(where))
            return
    if reads and (change := _changed(zeroed, outcome)):
        yield replace(reads[0], message=f"{reads[0].message}, and `{change.tensor}` depends on it")


def fault_at_writer(kind: FaultKind, message: str, tensor: str, *outcomes: Outcome) -> Fault:
    writers = (each.writers[tensor] for each in outcomes if tensor in each.writers)
    return Fault(kind, message, *next(writers, outcomes[0].launches[-1].site))


def _against_reference(runner: TritonRunner, outcome: Outcome) -> Iterator[Fault]:
    """By position it stands for what the launcher returns, or else for the inputs that it writes."""
    results = [name for name in outcome.tensors if name.startswith("return")]
    results = results or [name for name in outcome.tensors if name in outcome.writers]
    for key, expected in outcome.expected.items() if outcome.launches else ():
        place = results[int(key)] if key.isdecimal() and int(key) < len(results) else key
        name = next((each for each in (place, f"return[{place}]") if each in outcome.tensors), None)
        if name is None:
            outcome.reference_error = f"it returns `{key}`, and the launcher gives {', '.join(results) or 'nothing'}"
            return
        actual, wanted = outcome.tensors[name], expected.array()
        if actual.array().size != wanted.size:
            message = f"`{name}` has the shape {list(actual.shape)}, and the reference gives {list(expected.shape)}"
            yield fault_at_writer(FaultKind.WRONG_RESULT, message, name, outcome)
            continue
        wanted = wanted.reshape(actual.shape)
        if (wrong := _wrong_elements(actual, wanted, outcome, runner.options.rtol, runner.options.atol)).any():
            text = _described(name, wrong, actual.array(), wanted).text
            yield fault_at_writer(FaultKind.WRONG_RESULT, f"by the reference, {text}", name, outcome)


def tuning_faults(
    runner: TritonRunner, case: LauncherCase, options: RunOptions, outcome: Outcome, most: int
) -> Iterator[Fault]:
    """Of a clean case: with the tuner's trial runs, and with up to `most` other configurations winning."""
    tuned = [launch for launch in outcome.launches if launch.configs > 1]
    if not tuned or not is_comparable(outcome):
        return
    timed = runner.run(case, replace(options, benchmarks=True, compiles=Stage.NONE))
    if change := _changed(outcome, timed) if is_comparable(timed) else None:
        message = f"after the tuner's trial runs, {change.text}; see `restore_value` and `reset_to_zero`"
        yield fault_at_writer(FaultKind.TUNING_DEPENDENT, message, change.tensor, outcome)
    count = max(launch.configs for launch in tuned)
    for config in sorted({-(-(count - 1) * step // most) for step in range(1, most + 1)}):
        other = checked(runner, replace(case, reference=""), replace(options, config=config))
        settings = _settings(other, outcome) or f"number {config + 1}"
        if other.faults:
            yield from (
                replace(each, message=f"{each.message}, if the tuner picks {settings}") for each in other.faults
            )
            return
        if is_comparable(other) and not outcome.is_random and (change := _changed(outcome, other)):
            # Scratch space may have as many elements as there are tiles.
            if other.tensors.get(change.tensor, ())[:2] == outcome.tensors[change.tensor][:2]:
                message = f"if the tuner picks {settings}, {change.text}"
                yield fault_at_writer(FaultKind.TUNING_DEPENDENT, message, change.tensor, other)
            return


def _settings(other: Outcome, outcome: Outcome) -> str:
    pairs = zip(other.launches, outcome.launches, strict=False)
    changed = {
        name: value for new, old in pairs for name, value in new.arguments.items() if old.arguments.get(name) != value
    }
    return ", ".join(f"{name}={value}" for name, value in changed.items() if isinstance(value, int))
