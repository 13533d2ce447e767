"""Cases and answers in the form that the host program reads and writes (runtime/host/answering/answer.cpp)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from kernlint.launches.cases import Case, Shape, Tensor, Tensors
from kernlint.launches.dtypes import DType, load_into_numpy
from kernlint.launches.hosts import Answer, Comparison, Definition, Port, Tiling
from kernlint.simulator.operators.host_definition import Json
from kernlint.simulator.results import SimulationError, Status


def write_case(case: Case, definition: Definition) -> str:
    words = [*_tensors(case.inputs, definition.inputs), *_tensors(case.outputs, definition.outputs)]
    for attribute in definition.attributes:
        value = case.attributes.get(attribute.name, attribute.default)
        try:
            words += [attribute.kind, _value(attribute.kind, value)]
        except (TypeError, ValueError, OverflowError, AttributeError):
            problem = "has no value" if value is None else f"cannot be {value!r}"
            raise SimulationError(
                Status.BUILD_ERROR, f"the {attribute.kind} attribute `{attribute.name}` {problem}"
            ) from None
    return " ".join(words) + "\n"


def read_answer(result: Json, case: Case, definition: Definition) -> Answer:
    inputs, outputs = _names(case.inputs, definition.inputs), _names(case.outputs, definition.outputs)
    tiling, reason = None, ""
    if "failure" in result:
        reason = result["failure"] + (", in its shape inference" if result.get("inferring") else "")
    elif "unresolved" in result:
        reason = f"calls {result['unresolved']}"
    elif "error" in result:
        logged = " ".join(result["error"].split()).rstrip(".!")
        reason = f"rejects it: {logged}" if logged else "rejects it"
    else:
        data = bytes.fromhex(result["data"])
        rest = result["workspace"], result["clearsOutputs"], tuple(result["keyArguments"])
        tiling = Tiling(result["key"], result["cores"], data, *rest)
    inferred: dict[str, tuple[Shape, ...]] = {}
    for index, name in enumerate(outputs):
        if (shape := result.get("inferred", {}).get(str(index))) is not None:
            inferred[name] = (*inferred.get(name, ()), tuple(shape))
    return Answer(
        tiling,
        reason,
        failed="failure" in result,
        inferred={name: shapes for name, shapes in inferred.items() if len(shapes) == len(case.outputs[name])},
        shapes_read=frozenset(
            [inputs[index] for index in result.get("inputShapesRead", ())]
            + [outputs[index] for index in result.get("outputShapesRead", ())]
        ),
        values_read=frozenset(inputs[index] for index in result.get("valuesRead", ())),
        progress=result.get("progress", 0),
        blocks=int(result.get("blocks", "0"), 16),
        comparisons=tuple(Comparison(*pair) for pair in result.get("comparisons", ())),
    )


def _names(tensors: Tensors, ports: Sequence[Port]) -> list[str]:
    """Of the port that each tensor belongs to."""
    return [port.name for port in ports for _ in tensors.get(port.name, ())]


def _tensors(tensors: Tensors, ports: Sequence[Port]) -> Iterator[str]:
    yield _value("int[]", [len(tensors.get(port.name, ())) for port in ports])
    for tensor in (tensor for port in ports for tensor in tensors.get(port.name, ())):
        yield f"{tensor.dtype.number} {_value('string', tensor.format)} {_value('int[]', tensor.shape)}"
        yield "x" + _values(tensor).hex()


def _values(tensor: Tensor) -> bytes:
    if not tensor.values or not _is_in_numpy(tensor.dtype):
        return b""
    import numpy as np

    with np.errstate(all="ignore"):
        return np.array(tensor.values).astype(tensor.dtype.name).tobytes()


def values_in(data: bytes, dtype: DType) -> tuple[float, ...]:
    if not data or not _is_in_numpy(dtype) or "complex" in dtype.name:
        return ()
    import numpy as np

    return tuple(np.frombuffer(data, dtype.name).tolist())


def _is_in_numpy(dtype: DType) -> bool:
    return dtype.bits >= 8 and load_into_numpy(dtype.name)


def _value(kind: str, value: Any) -> str:
    if kind.endswith("[]"):
        return " ".join([str(len(value)), *(_value(kind[:-2], item) for item in value)])
    if kind == "string":
        return f"x{value.encode().hex()}"
    if kind == "float":
        return f"x{float(value).hex().encode().hex()}"
    return str(int(bool(value)) if kind == "bool" else _as_int64(value))


def _as_int64(value: Any) -> int:
    if not -(2**63) <= int(value) < 2**63:
        raise OverflowError
    return int(value)
