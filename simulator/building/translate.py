"""Rewrites the pieces of Ascend C that are not C++. Every line stays where it was."""

import ctypes
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from kernlint.analyzer.ascend.api import SIMT_SPECIFIERS, UNLISTED, Trait, call_named, spellings_with
from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import previous_code
from kernlint.analyzer.cpp.skimming import end_of_declaration
from kernlint.analyzer.cpp.tokens import Splice, Tokens, spliced
from kernlint.simulator.building.sides import kernel_openings
from kernlint.simulator.building.simt import GRID_MARK, thread_marks
from kernlint.simulator.building.ub_variables import pointer_locations, ub_variables

DEVICE_SUFFIX, HOST_SUFFIX = "_kl_device", "_kl_host"

_DEVICE_QUALIFIERS = ("__aicore__", "__global__", "__simd_vf__", "__simd_callee__", *SIMT_SPECIFIERS)
_TRAIT_SUFFIXES = ("Trait", "Config")
_TRAIT_SPECIFIERS = (["static", "const"], ["static", "constexpr"], ["constexpr", "static"])
_REGISTER_ONLY = {name for name in spellings_with(Trait.FOUND_BY_ARGUMENTS) if call_named(name) is UNLISTED}
_LAUNCH_HEAD = b"KL_START(::kl::Site::Here(), KL_NAME(%b), [&](auto&&... kl_arguments) { "


@lru_cache(maxsize=1024)
def translate(source: bytes) -> tuple[bytes, bytes]:
    """Lines to put before a file, and its text as C++."""
    tokens = Tokens(source)
    splices = [
        *thread_marks(source),
        *_launches(tokens),
        *ub_variables(tokens),
        *pointer_locations(tokens),
        *trait_uses(tokens, static_traits(tokens)),
        *_entries(tokens),
        *_shared_overloads(tokens),
        *kernel_openings(tokens),
    ]
    return _freed_type_macros(tokens) + _register_templates(tokens), spliced(source, splices)


def _register_templates(tokens: Tokens) -> bytes:
    """g++ finds `Name<T>(register)` by its arguments only if some template called `Name` is already in sight."""
    uses = tokens.find(*_REGISTER_ONLY.intersection(tokens.distinct)) if b"Reg" in tokens.data else []
    names = {tokens[index] for index in uses if tokens.starts_line(index) and is_template_call(tokens, index)}
    return "".join(f'extern "C++" template <int> void {name}(::kl::Site*);\n' for name in sorted(names)).encode()


def is_template_call(tokens: Tokens, name: int) -> bool:
    """Whether `name<...>(` stands here, with no namespace or object in front."""
    closer = tokens.template_partner(name + 1) if tokens[name + 1] == "<" else None
    return closer is not None and tokens[closer + 1] == "(" and tokens[name - 1] not in (".", "->", "::")


def _freed_type_macros(tokens: Tokens) -> bytes:
    """Host code may have enumerators named like the device's `DT_*` macros."""
    uses = tokens.find(*(text for text in tokens.distinct if text.startswith("DT_")))
    bodies = [range(start, end_of_declaration(tokens, start)) for start in tokens.find("enum")] if uses else []
    declared = [index for index in uses if tokens[index - 1] in ("{", ",") and any(index in body for body in bodies)]
    qualified = [index for index in uses if tokens[index - 1] == "::"]
    names = dict.fromkeys(tokens[index] for index in declared + qualified)
    return "".join(f"#undef {name}\n" for name in names).encode("latin-1")


def _entries(tokens: Tokens) -> Iterator[Splice]:
    """Makes a kernel named like a function of the C library, such as `div`, an overload of it."""
    for void in tokens.find("void") if '"C"' in tokens.distinct else ():
        first, name = void, void + 1
        while _is_qualifier(tokens[first - 1]):
            first -= 1
        while _is_qualifier(tokens[name]):
            name += 1
        takes_memory = tokens[name + 1] == "(" and (
            tokens[name + 2] == "GM_ADDR" or tokens.reads(name + 2 + (tokens[name + 2] == "__gm__"), "uint8_t", "*")
        )
        if not takes_memory or not _is_in_c_library(tokens[name]):
            continue
        if tokens.reads(first - 2, "extern", '"C"'):
            yield tokens.start(first - 1), tokens.end(first - 1), b'"C++"'
        elif "__global__" in tokens.within(range(first, name)) and _starts_declaration(tokens, first):
            # It may be in an `extern "C"` block.
            yield tokens.start(first), tokens.start(first), b'extern "C++" '


def _shared_overloads(tokens: Tokens) -> Iterator[Splice]:
    """In a tie, a device function beats a `__host_aicore__` one. Here that becomes a template, which loses too."""

    def name_of(qualifier: int) -> str:
        end = next((index for index in range(qualifier, len(tokens)) if tokens[index] in ("(", ";", "{")), 0)
        return tokens[end - 1] if tokens[end] == "(" and tokens[end - 2] != "::" else ""

    shared = [index for index in tokens.find("__host_aicore__") if tokens[index - 1] in (";", "{", "}")]
    on_device = set(map(name_of, tokens.find("__aicore__"))) if shared else set()
    for qualifier in shared:
        if name_of(qualifier) in on_device and name_of(qualifier).isidentifier():
            yield tokens.start(qualifier), tokens.start(qualifier), b"template <int = 0> "


def _is_qualifier(text: str) -> bool:
    return text.startswith("__") and text.endswith("__")


def _starts_declaration(tokens: Tokens, index: int) -> bool:
    return previous_code(lex(tokens.data).code, tokens.start(index)) in (b";", b"{", b"}")


@cache
def _is_in_c_library(name: str) -> bool:
    return hasattr(ctypes.CDLL(None), name)


def _launches(tokens: Tokens) -> Iterator[Splice]:
    """Turns `kernel<<<cores, ...>>>(arguments)` into a call of the runtime."""
    for opener in tokens.find("<<<"):
        name, closer = _kernel_before(tokens, opener), _launch_closer(tokens, opener)
        if name and closer:
            start = tokens.start(name.start)
            yield start, start, _LAUNCH_HEAD % "".join(tokens.within(name)).encode("latin-1")
            yield tokens.start(opener), tokens.end(opener), b"(kl_arguments...); }, "
            commas = sum(tokens[index] == "," for index in tokens.outermost(range(opener + 1, closer)))
            yield tokens.start(closer), tokens.end(closer + 2), b")" + GRID_MARK * (commas == 3)


def _kernel_before(tokens: Tokens, opener: int) -> range | None:
    """The name before `<<<`, without its template arguments. A macro may paste it together."""
    last = (tokens.template_partner(opener - 1) or opener) - 1 if tokens[opener - 1] == ">" else opener - 1
    if not tokens[last][:1].replace("_", "a").isalnum() or tokens[last] == "operator":
        return None
    first = last
    while tokens[first - 1] in ("::", "##") and tokens[first - 2].isidentifier():
        first -= 2
    return range(first - (tokens[first - 1] == "::"), last + 1)


def _launch_closer(tokens: Tokens, opener: int) -> int | None:
    for index in tokens.outermost(range(opener + 1, len(tokens))):
        if tokens[index] in (";", "}", ")", "<<<"):
            break
        if tokens.reads(index, ">", ">", ">", "(") and tokens.end(index + 2) == tokens.start(index) + 3:
            return index
    return None


def static_traits(tokens: Tokens) -> set[str]:
    """The names of the static constants whose type is a trait or a configuration."""
    names = set()
    for kind in tokens.find(*(text for text in tokens.distinct if text.endswith(_TRAIT_SUFFIXES))):
        first = tokens.qualified(kind).start
        first -= tokens[first - 1] == "::"
        if [tokens[first - 2], tokens[first - 1]] in _TRAIT_SPECIFIERS and tokens[kind + 1].isidentifier():
            names.add(tokens[kind + 1])
    return names


def trait_uses(tokens: Tokens, traits: Collection[str]) -> Iterator[Splice]:
    """Spells a trait `*&name` as a call's template argument, where g++ 12 crashes on the plain name."""
    for use in tokens.find(*traits):
        if tokens[use - 1] in ("<", ",") and tokens[use + 1] in (",", ">"):
            closer = use + 1
            while tokens[closer] not in ("", ";", "(", ")", "{", "}", "<", ">"):
                closer += 1
            if tokens.reads(closer, ">", "("):
                yield tokens.start(use), tokens.start(use), b"*&"


def rename_on_one_side(source: bytes, name: str, on_device: bool) -> bytes:
    """Gives the device's function `name`, or the host's, a name of its own. Ascend C tells them apart by side."""
    if name.encode() not in source:
        return source
    tokens, suffix = Tokens(source), (DEVICE_SUFFIX if on_device else HOST_SUFFIX).encode()
    device = list(device_functions(tokens))
    uses = (
        index
        for index in tokens.find(name)
        if tokens[index + 1] in ("(", "<", "<<<")
        and tokens[index - 1] not in (".", "->")
        and not (tokens[index - 1] == "::" and tokens[index - 2] in ("AscendC", "std", "Std"))
        and any(index in function for function in device) == on_device
    )
    return spliced(source, ((tokens.end(index), tokens.end(index), suffix) for index in uses))


def device_functions(tokens: Tokens) -> Iterator[range]:
    """From each device qualifier to the end of its declaration or body."""
    stop = 0
    for qualifier in tokens.find(*_DEVICE_QUALIFIERS):
        if qualifier >= stop:
            stop = end_of_declaration(tokens, qualifier) + 1
            yield range(qualifier, stop)
