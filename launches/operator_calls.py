"""The call that the vendor's framework would make of an operator's kernel, given a case and the host's tiling."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kernlint.analyzer.build.operator_flags import plain_name
from kernlint.analyzer.cpp.declarations import Declared, Function, Record, TypeAlias
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.source import Span
from kernlint.launches.calls import Argument, Buffer, Internal, KernelCall, SameAs, TensorList
from kernlint.launches.cases import Case, Tensor
from kernlint.launches.hosts import Definition, Field, Port, Presence, Tiling
from kernlint.launches.model import LaunchError
from kernlint.launches.signatures import signatures

_UNSIZED_BYTES = 1 << 32
_TILING_BYTES = 1 << 16
"""At least: a kernel may read a larger structure than the host wrote."""
_SHAPE_BYTES = 9 * 8
"""Of a shape that the kernel computes: its rank and 8 extents."""
ONLY_IN_TESTS = ("defined(__CCE_KT_TEST__)", "defined(ASCENDC_CPU_DEBUG)")
"""The conditions of `#if` arms that only the vendor's CPU build compiles."""
_FORMAT_NUMBERS = {
    "NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "HWCN": 16, "NDHWC": 27, "FRACTAL_NZ": 29,
    "NCDHW": 30, "DHWCN": 31, "NDC1HWC0": 32, "FRACTAL_Z_3D": 33, "NCL": 47,
}  # fmt: skip


@dataclass(frozen=True)
class Entry:
    """An operator's kernel function."""

    file: Path
    name: str
    place: Span
    key_parameters: tuple[str | None, ...]
    parameter_count: int
    own_types: frozenset[str]
    """The generated structures that the kernel's files define themselves."""


def find_entry(symbols: Symbols, definition: Definition) -> Entry:
    """Among the kernels that a file defines or includes, the one named after the operator. Raises `LaunchError`."""
    functions = (function for outline in symbols.outlines for function in outline.functions)
    kernels = [each for each in functions if "__global__" in symbols.specifiers(each) and not _is_for_tests(each)]
    wanted = plain_name(definition.kernel_entry or definition.name)
    named = [function for function in kernels if plain_name(function.name) == wanted]
    if not named and len({function.name for function in kernels}) != 1:
        raise LaunchError(f"{symbols.paths[0].name} defines no kernel named after {definition.name}")
    # `#if` arms may define it several times. Template parameters count only if something declares their key.
    has_key = any(b"ASCENDC_TPL_ARGS_DECL" in outline.file.code for outline in symbols.outlines)
    function = max(named or kernels, key=lambda each: bool(each.template) == has_key)
    types = (
        each for name in definition.structs for each in symbols.named(name) if isinstance(each, Record | TypeAlias)
    )
    defined = (each.name for each in types if not _is_for_tests(each, least_arms=1))
    return Entry(
        symbols.paths[0],
        "::".join((*function.namespace, function.name)),
        function.span,
        tuple(_key_parameters(function, symbols)) if has_key else (),
        _parameter_count(function, symbols),
        frozenset(defined),
    )


def operator_call(
    entry: Entry, definition: Definition, case: Case, tiling: Tiling, unsized: Collection[str] = ()
) -> KernelCall:
    """The tensors named in `unsized` get more room than any kernel uses. Raises `LaunchError`."""
    positions = {port.name: index for index, port in enumerate(definition.inputs)}
    arguments = [_argument(port, case.inputs[port.name], port.name in unsized) for port in definition.inputs]
    for port in definition.outputs:
        initial = 0 if tiling.clears_outputs or port.shape_is_computed else port.initial_value
        tensors = [
            replace(each, range=None, values=() if initial is None else (initial,)) for each in case.outputs[port.name]
        ]
        output = _argument(port, tensors, port.name in unsized, blank=initial is None)
        arguments.append(SameAs(positions[port.name]) if port.name in positions else output)
    if computed := sum(port.shape_is_computed for port in definition.outputs):
        arguments += [Internal(computed * _SHAPE_BYTES)] * (entry.parameter_count > len(arguments) + 2)
    workspace = Internal(tiling.workspace_bytes, has_system_part=True)
    arguments += [workspace] * (entry.parameter_count > len(arguments) + 1)
    arguments.append(Internal(max(len(tiling.data), _TILING_BYTES), tiling.data))
    if entry.parameter_count != len(arguments):
        raise LaunchError(
            f"the kernel `{entry.name}` takes {entry.parameter_count} arguments, but {definition.name} has "
            f"{len(definition.inputs)} inputs and {len(definition.outputs)} outputs, besides workspace and tiling"
        )
    registered = definition.registered_structs
    structs = dict(
        each for name in (*registered.values(), *definition.structs) for each in _with_parts(definition, name)
    )
    return KernelCall(
        entry.file,
        entry.name,
        tuple(arguments),
        tiling.cores,
        tiling.key,
        entry.key_parameters,
        {name: fields for name, fields in structs.items() if name not in entry.own_types},
        definition.struct_for(tiling.key),
    )


def type_defines(definition: Definition, case: Case) -> dict[str, str]:
    """The macros by which the vendor's build tells a kernel its types and formats."""
    row = next(iter(signatures(definition, case)), 0)
    defines = {f"FORMAT_{name}": str(number) for name, number in _FORMAT_NUMBERS.items()}
    defines |= {f"C_{name}": number for name, number in defines.items()}
    for ports, tensors in ((definition.outputs, case.outputs), (definition.inputs, case.inputs)):
        for port in ports:
            given = tensors[port.name]
            dtype, name = given[0].dtype if given else port.dtypes[row], port.name.upper()
            if dtype is not None:
                defines |= {f"DTYPE_{name}": dtype.cpp, f"ORIG_DTYPE_{name}": str(dtype.number)}
            defines[f"FORMAT_{name}"] = str(_FORMAT_NUMBERS.get(given[0].format if given else "ND", 2))
    return defines


def buffer_names(port: Port, count: int) -> list[str]:
    return (
        [f"{port.name}[{index}]" for index in range(count)] if port.presence is Presence.LIST else [port.name] * count
    )


def _argument(port: Port, tensors: Collection[Tensor], is_unsized: bool, blank: bool = False) -> Argument:
    if is_unsized and port.presence is not Presence.LIST:
        tensors = [replace(each, shape=(_UNSIZED_BYTES * 8 // each.dtype.bits,), values=()) for each in tensors]
    names = buffer_names(port, len(tensors))
    buffers = tuple(Buffer(tensor, name, blank=blank) for tensor, name in zip(tensors, names, strict=True))
    if port.presence is Presence.LIST:
        return TensorList(buffers)
    return buffers[0] if buffers else None


def _with_parts(definition: Definition, name: str) -> Iterator[tuple[str, tuple[Field, ...]]]:
    """A structure, after those that it holds."""
    if name in definition.structs:
        for field in definition.structs[name]:
            yield from _with_parts(definition, field.type)
        yield name, definition.structs[name]


def _is_for_tests(declared: Declared, least_arms: int = 2) -> bool:
    """Whether only the vendor's CPU build has it. With two arms, the device's build has another."""
    groups = (arms for arms in declared.file.lexed.conditionals if len(arms) >= least_arms)
    arms = (arm for arms in groups for arm in arms if arm.start <= declared.span.start < arm.end)
    return any(arm.condition in ONLY_IN_TESTS for arm in arms)


def _parameter_count(function: Function, symbols: Symbols) -> int:
    """A macro may stand for several."""
    macros = (symbols.macros.get(each.type.name) for each in function.parameters if not each.name)
    return len(function.parameters) + sum(found[0].body.count(b",") for found in macros if found)


def _key_parameters(function: Function, symbols: Symbols) -> Iterator[str | None]:
    """Each one's type, or None if it is a type itself. A macro may stand for several."""
    for each in function.template:
        if each.type and not each.name and (macros := symbols.macros.get(each.type.name)):
            declared = (part.split()[:-1] for part in macros[0].body.decode("latin-1").replace("\\", " ").split(","))
            yield from (None if words in (["typename"], ["class"]) else " ".join(words) for words in declared)
        else:
            yield each.type.span.text if each.type else None
