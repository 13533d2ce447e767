"""Writes `aclrtlaunch_KERNEL`, the function through which the vendor's build lets plain C++ start a kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping

from kernlint.simulator.building.translate import end_of_declaration, only_code

_WANTED = re.compile(rb"\bACLRT_LAUNCH_KERNEL\s*\(\s*(\w+)|\baclrtlaunch_(\w+)")
_POINTER = re.compile(rb"\*|\bGM_ADDR\b")
_SCALAR = re.compile(rb"\b(?:u?int\d+_t|size_t|bool|float|double|unsigned|signed|char|short|int|long)\b")


def with_launchers(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Defines each launcher that the files name after its kernel, and declares it for those that use it."""
    changed = dict(files)
    mentions = (match for data in files.values() for match in _WANTED.finditer(data))
    for kernel in sorted({match[1] or match[2] for match in mentions}):
        declarations = b""
        for name, data in changed.items():
            if kernel in data and b"__global__" in data:
                changed[name], declaration = _defined_in(data, kernel)
                declarations = declarations or declaration
        uses = re.compile(rb"\bACLRT_LAUNCH_KERNEL\s*\(\s*%b\s*\)|\baclrtlaunch_%b\.h\b" % (kernel, kernel))
        is_declared = re.compile(rb'extern\s*"C"[\w\s]+(?:aclrtlaunch_|ACLRT_LAUNCH_KERNEL\s*\(\s*)%b\b' % kernel)
        if not any(map(is_declared.search, files.values())):
            changed |= {name: declarations + changed[name] for name, data in files.items() if uses.search(data)}
    return changed


def _defined_in(source: bytes, kernel: bytes) -> tuple[bytes, bytes]:
    """The source with the launcher on the last line of the kernel, and the launcher's declaration."""
    code, declaration = only_code(source), b""
    for entry in reversed(list(re.finditer(rb"\b__global__\b[^;{}]*?\b%b\s*\(([^;{}]*)\)\s*\{" % kernel, code))):
        listed = [
            text for text in re.sub(rb"<[^<>]*>", b"", entry[1]).split(b",") if text.strip() not in (b"", b"void")
        ]
        passed = [_passed(text, b"kl_%d" % number) for number, text in enumerate(listed)]
        parameters = b"".join(b", " + parameter for parameter, _ in passed)
        head = b'extern "C" uint32_t aclrtlaunch_%b(uint32_t kl_cores, void*%b)' % (kernel, parameters)
        call = b"KL_LAUNCH(%b, kl_cores)(%b)" % (kernel, b", ".join(argument for _, argument in passed))
        end = end_of_declaration(code, entry.start())
        source = b"%b %b { return %b; }%b" % (source[:end], head, call, source[end:])
        declaration = head + b";\n"
    return source, declaration


def _passed(parameter: bytes, name: bytes) -> tuple[bytes, bytes]:
    """The launcher's parameter for one of the kernel's, and the argument that it hands on."""
    if _POINTER.search(parameter):
        return b"void* " + name, name
    if scalar := _SCALAR.findall(parameter):
        return b" ".join((*scalar, name)), name
    return b"::kl::ByAddress " + name, name
