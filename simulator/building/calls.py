"""Turns a `KernelCall` into a program: a `main()`, and a file of the arguments that it reads when it runs.

Buffers and the core count are in the file, so calls that differ only in those share one build.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from kernlint.launches.calls import Argument, Buffer, Internal, KernelCall, SameAs, Scalar, StructValue, TensorList
from kernlint.launches.hosts import Field
from kernlint.simulator.building.store import digest

ARGUMENTS_FILE = "kernlint-arguments"

_KEY_HEADER = "ascendc/host_api/tiling/template_argument.h"
_SEEDED_AS = {
    "float32": "float",
    "float16": "half",
    "float64": "double",
    "float8_e4m3fn": "fp8_e4m3",
    "float8_e5m2": "fp8_e5m2",
    "float8_e8m0fnu": "fp8_e8m0",
    "complex32": "half",
    "complex64": "float",
    "complex128": "double",
}
"""The runtime's names for types, where they differ. A complex number is seeded as two parts."""


def main_text(call: KernelCall) -> str:
    values = [each for each in call.arguments if isinstance(each, StructValue)]
    lines = [
        '#include "kernlint/declared.h"',
        "#undef TILING_KEY_VAR",
        f"#define TILING_KEY_VAR {call.tiling_key}ULL",
        *(["#define KL_DECODES_TILING_KEY", f'#include "{_KEY_HEADER}"'] if call.key_parameters else []),
        *(_declaration(name, fields, aligned=not values) for name, fields in call.structs.items()),
    ]
    if values:
        lines += [
            "#undef GET_TILING_DATA",
            f"#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT({values[-1].struct}, name, address)",
        ]
    elif call.default_struct:
        # The keyword declares a structure that the kernel's own files define, further down.
        keyword = "" if call.default_struct in call.structs else "struct "
        lines.append(f"using KlTilingData = {keyword}{call.default_struct};")
    lines += ["#define main kl_own_main", f'#include "{call.file.name}"', "#undef main", "int main()", "{"]
    lines.append(f'const uint32_t kl_cores = kl::LoadArguments("{ARGUMENTS_FILE}");')
    for index, argument in enumerate(call.arguments):
        if isinstance(argument, StructValue):
            lines.append(f"{argument.struct} kl_fields{index}{{}};")
            lines += (f"kl_fields{index}.{path} = {_literal(value)};" for path, value in argument.fields.items())
            lines.append(f"kl::TilingArgument<{argument.struct}> kl_struct{index}{{kl_fields{index}}};")
    arguments = ", ".join(_expression(index, argument) for index, argument in enumerate(call.arguments))
    keys = ", ".join(f"kl_key{index}" for index in range(len(call.key_parameters)))
    entry = f"{call.entry}<{keys}>" if keys else call.entry
    lines += [*_key_arguments(call), f"{entry}<<<kl_cores>>>({arguments});", "kl::ReportArguments();", "}"]
    return "\n".join(lines)


def arguments_text(call: KernelCall) -> str:
    """What `kl::LoadArguments` reads: the core count, then a line for each argument."""
    return "".join(f"{line}\n" for line in (call.cores, *(" ".join(_words(each)) for each in call.arguments)))


def data_files(call: KernelCall) -> dict[str, Path]:
    """To copy beside the program."""
    return {_file_name(buffer.file): buffer.file for buffer in call.buffers if buffer.file}


def _file_name(path: Path) -> str:
    return f"{digest(str(path))}.bin"


def _declaration(name: str, fields: tuple[Field, ...], aligned: bool) -> str:
    members = (f"{each.type} {each.name}{'' if each.length is None else f'[{each.length}]'};" for each in fields)
    return f"struct {'alignas(8) ' * aligned}{name} {{ {' '.join(members)} }};"


def _key_arguments(call: KernelCall) -> Iterator[str]:
    """Declares `kl_key0`, `kl_key1` and so on."""
    for index, kind in enumerate(call.key_parameters):
        if kind is None:
            yield f"using kl_key{index} = TypeFromId<KL_KEY_FIELD({index})>::type;"
        else:
            yield f"constexpr auto kl_key{index} = static_cast<{kind}>(KL_KEY_FIELD({index}));"


def _expression(index: int, argument: Argument) -> str:
    if isinstance(argument, StructValue):
        return f"kl_struct{index}"
    return _literal(argument) if isinstance(argument, Scalar) else f"kl::Argument({index})"


def _literal(value: Scalar) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value}ull" if value >= 1 << 63 else str(value)
    return repr(value).replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")')


def _words(argument: Argument) -> Iterator[str]:
    match argument:
        case Buffer():
            yield "tensor"
            yield from _buffer_words(argument)
        case TensorList(buffers):
            yield f"list {len(buffers)}"
            for buffer in buffers:
                yield from map(str, (len(buffer.tensor.shape), *buffer.tensor.shape))
                yield from _buffer_words(buffer)
        case Internal(size, has_system_part=True):
            yield f"system {size}"
        case Internal(size, data):
            yield f"internal {size} x{data.hex()}"
        case SameAs(index):
            yield f"same {index}"
        case _:
            yield "null"


def _buffer_words(buffer: Buffer) -> Iterator[str]:
    tensor = buffer.tensor
    is_packed = tensor.dtype.bits < 8
    kind = "uint8" if is_packed else _SEEDED_AS.get(tensor.dtype.name, tensor.dtype.name)
    yield f"{buffer.name or '-'} {kind} {tensor.size}"
    if buffer.blank:
        yield "blank"
    elif buffer.file:
        yield f"file {_file_name(buffer.file)}"
    elif tensor.values:
        yield f"values {len(tensor.values)}"
        yield from (str(+value) for value in tensor.values)
    elif span := (0, 256) if is_packed else tensor.range:
        yield f"range {span[0]} {span[1]}"
    else:
        yield "seeded"
