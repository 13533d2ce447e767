"""Compares what an operator's kernel wrote with what a Python reference computes from the same inputs."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernlint.analyzer.dependencies import depend_on, matching
from kernlint.launches.cases import Case, Tensor, Tensors
from kernlint.launches.dtypes import load_into_numpy
from kernlint.launches.hosts import Definition, Port, Presence
from kernlint.launches.model import Launch
from kernlint.launches.operator_calls import buffer_names
from kernlint.simulator.confine import MIB, run_confined, scratch_folder
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.simulator.operators.tolerances import mismatches
from kernlint.simulator.results import Fault, FaultKind, GmBuffer, Line, Run, Status, UnusableReference
from kernlint.simulator.scripts import script_environment
from kernlint.simulator.settings import RunSettings

CAPTURE_BYTES = 512 * MIB

_CHILD = Path(__file__).with_name("reference_child.py")


@dataclass(frozen=True)
class ComparedRun:
    run: Run
    """With a fault for each output that differs."""
    obstacle: str = ""
    """Why nothing was compared."""


def reference_file(reference: str, folder: Path) -> tuple[Path, str]:
    """The file and the function of `FILE[:FUNCTION]`. A relative file may also lie in the operator's folder."""
    file, _, function = reference.rpartition(":") if reference.rpartition(":")[2].isidentifier() else ("", "", "")
    path = Path(file or reference)
    found = path.absolute() if path.exists() else folder / path
    # It may import the files beside it.
    for each in (path.absolute(), found, *matching(found.parent, "*.py")):
        depend_on(each)
    return found, function if file else ""


def check_reference(
    operator: HostedOperator, reference: str, runs: Sequence[tuple[Launch, Run]], settings: RunSettings
) -> list[ComparedRun]:
    """The runs must have captured their buffers. One process serves them all. Raises `UnusableReference`."""
    path, function = reference_file(reference, operator.operator.folder)
    if not operator.project.exists(path):
        raise UnusableReference(f"{reference}: no such file")
    with scratch_folder() as scratch:
        folder = scratch / "cases"
        folder.mkdir()
        obstacles = [_lay_out(operator, launch, run, folder / str(number)) for number, (launch, run) in enumerate(runs)]
        if all(obstacles):
            return [ComparedRun(run, obstacle) for (_, run), obstacle in zip(runs, obstacles, strict=True)]
        command: list[str | Path] = [sys.executable, "-P", _CHILD, path, function, folder]
        outcome = run_confined(
            command, scratch, env=script_environment(), limits=settings.limits, cancel=settings.cancel
        )
        if outcome.exit_code != 0:
            cause = outcome.stderr.strip().rpartition("\n")[2] if outcome.exit_code else f"it {outcome.reason}"
            raise UnusableReference(f"{path.name} cannot be used: {cause or f'it {outcome.reason}'}")
        return [
            ComparedRun(run, obstacle)
            if obstacle
            else _compared(operator, launch, run, folder / str(number), path.name)
            for number, ((launch, run), obstacle) in enumerate(zip(runs, obstacles, strict=True))
        ]


def _named(ports: Sequence[Port], tensors: Tensors) -> Iterator[tuple[Port, str, Tensor]]:
    for port in ports:
        group = tensors[port.name]
        yield from ((port, *pair) for pair in zip(buffer_names(port, len(group)), group, strict=True))


def _elements(data: bytes | None, tensor: Tensor) -> NDArray[Any]:
    """numpy keeps a 4-bit element in a byte of its own."""
    raw = np.frombuffer(data or b"", np.uint8)
    if tensor.dtype.bits == 4:
        raw = np.stack((raw & 15, raw >> 4), axis=1).ravel()[: tensor.count]
    return raw.view(tensor.dtype.name)


def _results(definition: Definition, case: Case, run: Run) -> tuple[Sequence[Port], Tensors]:
    """The outputs. An operator that declares none leaves its results in the inputs that it writes."""
    if definition.outputs:
        return definition.outputs, case.outputs
    written = (port for port, name, _ in _named(definition.inputs, case.inputs) if _buffer(run, name).writes)
    return list(dict.fromkeys(written)), case.inputs


def _buffer(run: Run, name: str) -> GmBuffer:
    return next(each for each in run.kernels[0].buffers if each.index == run.tensors[name].buffer)


def _lay_out(operator: HostedOperator, launch: Launch, run: Run, stem: Path) -> str:
    """Writes the case for the child, or says why it cannot be compared."""
    case, definition = launch.case, operator.definition
    assert case is not None
    if run.status is not Status.OK or not run.kernels or not run.kernels[0].complete or launch.unsized:
        return "the kernel did not run to its end"
    if odd := next((each.dtype for each in case.tensors if not load_into_numpy(each.dtype.name)), None):
        return f"numpy has no {odd.name} arrays"
    if any(_buffer(run, name).after is None for name in run.tensors):
        return "its tensors are too large"
    inputs: dict[str, list[dict[str, Any]]] = {port.name: [] for port in definition.inputs}
    for number, (port, name, tensor) in enumerate(_named(definition.inputs, case.inputs)):
        file = stem.with_name(f"{stem.name}.{number}.bin")
        file.write_bytes(_elements(_buffer(run, name).before, tensor).tobytes())
        is_number = port.host_reads_values and tensor.count == 1
        inputs[port.name].append(
            {"file": file.name, "dtype": tensor.dtype.name, "shape": tensor.shape, "is_number": is_number}
        )
    ports, tensors = _results(definition, case, run)
    description = {
        "operator": definition.name,
        "inputs": inputs,
        "lists": [port.name for port in definition.inputs if port.presence is Presence.LIST],
        "outputs": {port.name: buffer_names(port, len(tensors[port.name])) for port in ports},
        "attributes": dict(case.attributes),
        "context": _context(operator, case),
        "types": [each.dtype.name for each in case.tensors],
    }
    stem.with_suffix(".json").write_text(json.dumps(description), encoding="utf-8")
    return ""


def _context(operator: HostedOperator, case: Case) -> dict[str, Any]:
    """The further keywords that the vendor's test kit gives a `golden.py`."""
    chip = operator.chip.name.capitalize().replace("b", "B").replace("p", "P")
    context: dict[str, Any] = {"short_soc_version": chip, "full_soc_version": chip, "testcase_name": case.name}
    for side, tensors in (("input", case.inputs), ("output", case.outputs)):
        first = [next(iter(group), None) for group in tensors.values()]
        context[f"{side}_dtypes"] = [each and each.dtype.name for each in first]
        context[f"{side}_ori_shapes"] = context[f"{side}_shapes"] = [each and each.shape for each in first]
        context[f"{side}_ori_formats"] = context[f"{side}_formats"] = [each and each.format for each in first]
    return context


def _compared(operator: HostedOperator, launch: Launch, run: Run, stem: Path, file_name: str) -> ComparedRun:
    case, options = launch.case, operator.options
    assert case is not None
    if not stem.with_suffix(".npz").exists():
        return ComparedRun(run, f"{file_name} fails on it: {stem.with_suffix('.error').read_text(encoding='utf-8')}")
    input_types = [tensor.dtype for group in case.inputs.values() for tensor in group]
    entry = Line(operator.entry.file, operator.entry.place.line)
    faults = []
    with np.load(stem.with_suffix(".npz")) as results:
        for port, name, tensor in _named(*_results(operator.definition, case, run)):
            buffer = _buffer(run, name)
            # An output that the kernel leaves alone has been judged already.
            if name not in results or (run.tensors[name].unwritten and not buffer.writes):
                continue
            actual, expected = _elements(buffer.after, tensor), results[name]
            if port.shape_is_computed:
                actual = actual[: expected.size]
            if expected.size != actual.size:
                message = (
                    f"`{name}` has {actual.size:,} elements, but {file_name} gives the shape {list(expected.shape)}"
                )
                faults.append(Fault(FaultKind.WRONG_RESULT, message, *entry))
                continue
            wrong = mismatches(actual, expected.ravel(), tensor.dtype, input_types, options.rtol, options.atol)
            if (count := np.count_nonzero(wrong)) > run.tensors[name].unwritten:
                first = int(np.argmax(wrong))
                index = ",".join(map(str, np.unravel_index(first, tensor.shape)))
                message = (
                    f"`{name}` differs from {file_name} in {count:,} of {actual.size:,} elements; "
                    f"the first, [{index}], is {_shown(actual[first])} instead of {_shown(expected.flat[first])}"
                )
                writer = buffer.last_writer(tensor.dtype.bytes_for(first)) or entry
                faults.append(Fault(FaultKind.WRONG_RESULT, message, *writer))
    if faults and stem.with_name("prepared").exists():
        return ComparedRun(
            run, f"{file_name} gives another result, but it expects inputs that its test kit has prepared"
        )
    return ComparedRun(replace(run, faults=(*run.faults, *faults)))


def _shown(value: Any) -> str:
    return str(value) if value.dtype.kind in "biuc" else f"{float(value):.7g}"
