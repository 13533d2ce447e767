"""Turns what a definition said, as the host program describes it, into the definition for one chip."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any, TypeAlias

from kernlint.analyzer.targets import Target, chip_named
from kernlint.launches.cases import AttributeValue
from kernlint.launches.dtypes import dtype_numbered
from kernlint.launches.hosts import Attribute, Definition, Field, Port, Presence
from kernlint.simulator.results import SimulationError, Status

Json: TypeAlias = Mapping[str, Any]
_Column: TypeAlias = tuple[int, str]
"""A port's position among the inputs and outputs, and `types` or `formats`."""

_PRESENCE = {1: Presence.OPTIONAL, 3: Presence.LIST}
_UNSTATED = {"types": 0, "formats": "ND"}
_ZERO = {"bool": False, "int": 0, "float": 0.0, "string": ""}
_MAX_COMBINATIONS = 4096


def read_definition(description: Json, operator: Json, chip: Target) -> Definition:
    config: Json = next((each for each in reversed(operator["chips"]) if chip_named(each["name"]) == chip), {})
    inputs, outputs = (_merged(operator[side], config.get(side, ())) for side in ("inputs", "outputs"))
    rows = list(islice(_combinations([*inputs, *outputs]), _MAX_COMBINATIONS))
    ports = [_port(index, settings, rows) for index, settings in enumerate([*inputs, *outputs])]
    for index in (index for index in operator["valueInputs"] if index < len(inputs)):
        ports[index] = replace(ports[index], host_reads_values=True)
    for index in (len(inputs) + index for index in operator["computedOutputs"] if index < len(outputs)):
        ports[index] = replace(ports[index], shape_is_computed=True)
    info = config.get("info", {})
    return Definition(
        name=operator["name"],
        inputs=tuple(ports[: len(inputs)]),
        outputs=tuple(ports[len(inputs) :]),
        attributes=tuple(map(_attribute, operator["attributes"])),
        chips=tuple(dict.fromkeys(each["name"] for each in operator["chips"])),
        kernel_file=info.get("opFile.value", ""),
        kernel_entry=info.get("opInterface.value", ""),
        structs={
            struct["name"]: tuple(
                Field(each["type"], each["name"], each["length"] or None) for each in struct["fields"]
            )
            for struct in description["structs"]
        },
        registered_structs=description["registered"],
        runs_when_empty=bool(operator["runsWhenEmpty"]),
    )


def frozen(value: Any) -> AttributeValue:
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def _attribute(settings: Json) -> Attribute:
    """An optional one that states no default is zero or empty."""
    kind = settings.get("kind", "int")
    is_optional = _PRESENCE.get(settings.get("presence", 0)) is Presence.OPTIONAL
    return Attribute(
        settings["name"], kind, frozen(settings.get("default", _ZERO.get(kind, ()) if is_optional else None))
    )


def _merged(ports: Sequence[Json], overrides: Sequence[Json]) -> list[Json]:
    merged = {port["name"]: port for port in ports}
    for port in overrides:
        merged[port["name"]] = {**merged.get(port["name"], {}), **port}
    return list(merged.values())


def _combinations(ports: Sequence[Json]) -> Iterator[dict[_Column, Any]]:
    """Plain choices go together by position, and each list's choices combine with everything else."""
    columns = {(index, kind): port.get(kind, {}) for index, port in enumerate(ports) for kind in _UNSTATED}
    stated = {column: said for column, said in columns.items() if said.get("choices")}
    free = {column: said["choices"] for column, said in stated.items() if said["free"]}
    paired = {column: said["choices"] for column, said in stated.items() if not said["free"]}
    count = max((len(choices) for (_, kind), choices in paired.items() if kind == "types"), default=0)
    for position in range(count or max(map(len, paired.values()), default=1)):
        for picks in product(*free.values()):
            row = {column: choices[min(position, len(choices) - 1)] for column, choices in paired.items()}
            row.update(zip(free, picks, strict=True))
            yield {column: row.get(_leader(ports, column), _UNSTATED[column[1]]) for column in columns}


def _leader(ports: Sequence[Json], column: _Column) -> _Column:
    index, kind = column
    names = [port["name"] for port in ports]
    for _ in ports:
        followed = ports[index].get(kind, {}).get("follows")
        if followed is None:
            break
        if followed not in names:
            raise SimulationError(Status.BUILD_ERROR, f"`{names[index]}` follows `{followed}`, which is not defined")
        index = names.index(followed)
    return index, kind


def _port(index: int, settings: Json, rows: Sequence[Mapping[_Column, Any]]) -> Port:
    return Port(
        name=settings["name"],
        presence=_PRESENCE.get(settings.get("presence", 0), Presence.REQUIRED),
        dtypes=tuple(dtype_numbered(row[index, "types"]) for row in rows),
        formats=tuple(row[index, "formats"] for row in rows),
        host_reads_values=settings.get("values", False),
        is_scalar=settings.get("scalar", False),
        initial_value=settings.get("initial"),
        shape_is_computed=settings.get("computed", False),
    )
