"""An operator's tiling unit tests, built against its host code: a source of cases, and a check of our stand-ins."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from kernlint.launches.cases import AttributeValue, Case, Tensor, Tensors
from kernlint.launches.dtypes import dtype_numbered
from kernlint.launches.hosts import Definition, Port, Presence
from kernlint.simulator.building.store import cached, digest
from kernlint.simulator.operators.host import BuiltHost
from kernlint.simulator.operators.host_build import HostBuild
from kernlint.simulator.operators.host_cases import values_in
from kernlint.simulator.operators.host_definition import Json, frozen
from kernlint.simulator.results import SimulationError, Status

_TYPES = {"bool": bool, "int": int, "float": float, "string": str}


@dataclass(frozen=True)
class TilingTest:
    name: str
    cases: tuple[Case, ...]
    """Those on which the tiling succeeded."""
    held: tuple[str, ...]
    """The text of each check that held."""
    failed: tuple[str, ...]
    """Of each that did not, and how the test ended if it crashed."""
    said: str
    """Where the first check failed, and the host's first error."""


def tested_cases(host: BuiltHost) -> list[Case]:
    """Empty if there is no test, or none builds."""
    try:
        return [case for test in run_tiling_tests(host) for case in test.cases]
    except SimulationError as error:
        if error.status is Status.CANCELLED:
            raise
        return []


def run_tiling_tests(host: BuiltHost) -> list[TilingTest]:
    """Those in the files that build. Raises `SimulationError` if there are files and none does."""
    compiler, sources = host.build.compiler, host.build.sources
    tests = {path: compiler.compile(path, is_test=True) for path in sources.tests()}
    if not tests:
        return []
    build = HostBuild(compiler, sources)
    build.units = {**host.build.units, **tests}
    if not any(unit.object for unit in tests.values()):
        raise build.left_out[next(iter(tests))]
    linked = build.link("testing")

    def make(scratch: Path) -> Path:
        (scratch / "tests").write_text(json.dumps(host.run(linked, [])))
        return scratch / "tests"

    results = cached(f"host-tests-{digest(linked.folder.name, host.identity)}.json", make, compiler.cancel)
    return [_test(result, host.definition) for result in json.loads(results.read_text())]


def _test(result: Json, definition: Definition) -> TilingTest:
    name = result.get("test", "")
    calls = (call for call in result.get("calls", ()) if call["operator"] == definition.name)
    cases = (_case(call, definition, name.partition(".")[2]) for call in calls)
    ending = [result[key] for key in ("failure", "unresolved") if key in result]
    held, failed = tuple(result.get("held", ())), (*result.get("failed", ()), *ending)
    return TilingTest(name, tuple(filter(None, cases)), held, failed, result.get("said", "").strip())


def _case(call: Json, definition: Definition, name: str) -> Case | None:
    """None if the call could not be launched. A tiling function reads attributes by position, whatever their names."""
    inputs, outputs = _by_port(call["inputs"], definition.inputs), _by_port(call["outputs"], definition.outputs)
    try:
        given = zip(definition.attributes, call["attributes"], strict=False)
        attributes = {attribute.name: _as_kind(value, attribute.kind) for attribute, value in given}
    except (TypeError, ValueError, OverflowError):
        return None
    is_whole = all(each.name in attributes or each.default is not None for each in definition.attributes)
    return Case(inputs, outputs, attributes, name) if inputs is not None and outputs is not None and is_whole else None


def _as_kind(value: Any, kind: str) -> AttributeValue:
    if kind.endswith("[]"):
        return tuple(_as_kind(item, kind[:-2]) for item in value)
    if isinstance(value, list) or isinstance(value, str) != (kind == "string"):
        raise TypeError
    return frozen(_TYPES[kind](value))


def _by_port(side: Json, ports: Sequence[Port]) -> Tensors | None:
    tensors = [_tensor(each) for each in side["tensors"]]
    remaining = iter(filter(None, tensors))
    counts = _counts(side["counts"], len(tensors), ports)
    by_port = {port.name: tuple(islice(remaining, count)) for port, count in zip(ports, counts, strict=True)}
    is_whole = all(by_port[port.name] or port.presence is Presence.OPTIONAL for port in ports)
    return by_port if is_whole and None not in tensors else None


def _counts(stated: Sequence[int], total: int, ports: Sequence[Port]) -> list[int]:
    """Many tests give each tensor of a list as if it were a port, or stop before the optional ports."""
    is_list = [port.presence is Presence.LIST for port in ports]
    if any(is_list) and (len(stated) != len(ports) or sum(stated) != total):
        each = max(1, (total - is_list.count(False)) // is_list.count(True))
        return [each if listed else 1 for listed in is_list]
    counts = [*stated, *[1] * len(ports)]
    return [count if listed else min(count, 1) for count, listed in zip(counts, is_list, strict=False)]


def _tensor(described: Json) -> Tensor | None:
    dtype, shape = dtype_numbered(described["type"]), tuple(described["shape"])
    if dtype is None or min(shape, default=0) < 0:
        return None
    return Tensor(dtype, shape, described["format"], values=values_in(bytes.fromhex(described["values"]), dtype))
