"""Reads from an operator's host code what the vendor's build would generate for its kernel: types and structures."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kernlint.analyzer.build.tiling_structs import ANY_TILING, FieldDeclaration, declared_structs
from kernlint.analyzer.cpp.skimming import constants, integer_value
from kernlint.analyzer.cpp.tokens import Tokens, string_contents

_CPP_TYPES = {"FLOAT": "float", "FLOAT16": "half", "BF16": "bfloat16_t", "BOOL": "bool"}


def default_types(definitions: Sequence[Tokens], compiled: Sequence[Tokens]) -> dict[str, str]:
    """The `DTYPE_*` that `compiled` uses and lacks: float where the operator takes it, else its first type."""
    lacking = {text for tokens in compiled for text in tokens.distinct if text.startswith("DTYPE_")}
    lacking -= {each[index + 1] for each in compiled for index in each.find("define", "typename", "class", "using")}
    types: dict[str, str] = {}
    for tensor, choices in (port for tokens in definitions for port in _port_types(tokens)):
        if (name := f"DTYPE_{tensor.upper()}") in lacking and choices:
            choice = "FLOAT" if "FLOAT" in choices else choices[0]
            types.setdefault(name, _CPP_TYPES.get(choice, f"{choice.lower()}_t"))
    return types


def _port_types(tokens: Tokens) -> Iterator[tuple[str, list[str]]]:
    """From each chain such as `Input("x").DataType({DT_FLOAT})`: the name, and the types without their prefix."""
    for port in tokens.invocations("Input", "Output"):
        name, close = string_contents(tokens[port.name + 2]), port.close
        while name and tokens[close + 1] == "." and (link := tokens.invocation(close + 2)):
            close = link.close
            if tokens[link.name] in ("DataType", "DataTypeList"):
                listed = tokens.within(range(link.name, close))
                yield name, [text.removeprefix("DT_") for text in listed if text.startswith("DT_")]


def tiling_structs(headers: Sequence[Tokens], compiled: Sequence[Tokens]) -> str:
    """The structures that the host's `headers` define with macros, if `compiled` uses and lacks them."""
    numbers = {
        name: str(value)
        for tokens in headers
        for name, first in constants(tokens)
        if tokens[first + 1] == ";" and (value := integer_value(tokens[first])) is not None
    }
    structs = {name: fields for tokens in headers for name, fields in _structs(tokens, numbers)}
    default = next((name for tokens in headers for name in _registered(tokens) if name in structs), None)
    defined = {name for tokens in compiled for name in _defined_types(tokens)}
    used = set[str]().union(*(tokens.distinct for tokens in compiled))
    if default and not any(map(_has_own_tiling, compiled)):
        used.add(default)
    lines = [f"struct {default};", f"using KlTilingData = {default};"] if default in used else []
    for name, fields in reversed(structs.items()):
        if name in used and name not in defined:
            used.update(Tokens(fields))
            lines.insert(0, f"struct {name} {{ {fields} }};")
    return "\n".join(lines)


def _structs(tokens: Tokens, numbers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    def member(field: FieldDeclaration) -> str:
        length = " ".join(numbers.get(text, text) for text in field.length)
        return f"{field.type} {field.name}[{length}];" if length else f"{field.type} {field.name};"

    return ((name, " ".join(map(member, fields))) for name, fields in declared_structs(tokens) if name != ANY_TILING)


def _registered(tokens: Tokens) -> Iterator[str]:
    """The structures that are registered for a whole operator. One for a single tiling key is under `NAME_KEY`."""
    for registration in tokens.invocations("REGISTER_TILING_DATA_CLASS"):
        if len(registration.arguments) == 2 and tokens.spelling(registration.arguments[0]).isalnum():
            yield tokens.spelling(registration.arguments[1])


def _defined_types(tokens: Tokens) -> Iterator[str]:
    for keyword in tokens.find("struct", "class", "using"):
        alignment = tokens.invocation(keyword + 1) if tokens[keyword + 1] == "alignas" else None
        name = alignment.close + 1 if alignment else keyword + 1
        if tokens[name + 1] in ("{", ":", "="):
            yield tokens[name]


def _has_own_tiling(tokens: Tokens) -> bool:
    """Whether it defines how tiling data is read, or registers a default structure for the whole file."""
    if any(tokens[index - 1] == "define" for index in tokens.find("GET_TILING_DATA")):
        return True
    registrations = tokens.find("REGISTER_TILING_DEFAULT")
    return bool(registrations) and not set(registrations).isdisjoint(tokens.outermost(range(len(tokens))))
