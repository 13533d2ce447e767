"""Writes `aclrtlaunch_KERNEL`, the function through which the vendor's build lets plain C++ start a kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kernlint.analyzer.cpp.skimming import skim
from kernlint.analyzer.cpp.tokens import Splice, Tokens, spliced, string_contents

_MACRO, _PREFIX = "ACLRT_LAUNCH_KERNEL", "aclrtlaunch_"
_SCALAR_WORDS = frozenset(
    {"size_t", "bool", "float", "double", "unsigned", "signed", "char", "short", "int", "long"}
    | {f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)


def with_launchers(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Defines each launcher that the files name after its kernel, and declares it for those that use it."""
    changed = dict(files)
    users = {name: Tokens(data) for name, data in files.items() if _MACRO.encode() in data or _PREFIX.encode() in data}
    mentions = [(name, index, kernel) for name, tokens in users.items() for index, kernel in _mentions(tokens)]
    for kernel in sorted({kernel for _, _, kernel in mentions}):
        declarations = b""
        for name, data in changed.items():
            if kernel.encode("latin-1") in data and b"__global__" in data:
                changed[name], declaration = _defined_in(data, kernel)
                declarations = declarations or declaration
        places = [(name, index) for name, index, each in mentions if each == kernel]
        if not any(_is_declaration(users[name], index) for name, index in places):
            needy = {name for name, index in places if _needs_declaration(users[name], index)}
            changed |= {name: declarations + changed[name] for name in needy}
    return changed


def _mentions(tokens: Tokens) -> Iterator[tuple[int, str]]:
    """Each token that names a launcher or its header, with the kernel's name."""
    for index in tokens.find(_MACRO, *(text for text in tokens.distinct if _PREFIX in text)):
        name = (string_contents(tokens[index]) or tokens[index]).rpartition("/")[2].removesuffix(".h")
        if name == _MACRO and tokens[index + 1] == "(":
            yield index, tokens[index + 2]
        elif name.startswith(_PREFIX) and name.isidentifier():
            yield index, name.removeprefix(_PREFIX)


def _is_declaration(tokens: Tokens, name: int) -> bool:
    first = name
    while tokens[first - 1].isidentifier():
        first -= 1
    return first < name and tokens.reads(first - 2, "extern", '"C"')


def _needs_declaration(tokens: Tokens, index: int) -> bool:
    """Whether it is a use of the macro or of the generated header. Who calls the function itself has declared it."""
    return tokens[index] == _MACRO or tokens[index].endswith('.h"') or tokens.reads(index + 1, ".", "h")


def _defined_in(source: bytes, kernel: str) -> tuple[bytes, bytes]:
    """The source with the launcher on the last line of the kernel, and the launcher's declaration."""
    tokens, declaration = Tokens(source), ""
    splices: list[Splice] = []
    for qualifier in tokens.find("__global__"):
        entry = next(skim(tokens, qualifier), None)
        if not (entry and entry.function and entry.has_body and tokens[entry.function.name] == kernel):
            continue
        listed = _parameters(tokens, range(entry.function.name + 2, entry.function.close))
        passed = {f"kl_{number}": _passed_as(words) for number, words in enumerate(listed)}
        parameters = "".join(f", {kind} {name}" for name, kind in passed.items())
        head = f'extern "C" uint32_t {_PREFIX}{kernel}(uint32_t kl_cores, void*{parameters})'
        launcher = f" {head} {{ return KL_LAUNCH({kernel}, kl_cores)({', '.join(passed)}); }}"
        end = tokens.end(entry.extent[-1])
        splices.append((end, end, launcher.encode("latin-1")))
        declaration = declaration or f"{head};\n"
    return spliced(source, dict.fromkeys(splices)), declaration.encode("latin-1")


def _parameters(tokens: Tokens, indices: range) -> list[list[str]]:
    """The tokens of each parameter, without its template arguments."""
    parameters: list[list[str]] = [[]]
    index = indices.start
    while index < indices.stop:
        if tokens[index] == ",":
            parameters.append([])
        elif tokens[index] == "<":
            index = tokens.template_partner(index) or index
        else:
            parameters[-1].append(tokens[index])
        index += 1
    return [words for words in parameters if words not in ([], ["void"])]


def _passed_as(parameter: list[str]) -> str:
    """The type that the launcher takes for one of the kernel's parameters."""
    if "*" in parameter or "GM_ADDR" in parameter:
        return "void*"
    return " ".join(word for word in parameter if word in _SCALAR_WORDS) or "::kl::ByAddress"
