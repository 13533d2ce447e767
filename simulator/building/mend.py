"""Mends what the vendor's compiler accepts and the host's does not. Each is rare, so it waits for the error."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernlint.analyzer.ascend.api import SIMT_SPECIFIERS
from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import blank
from kernlint.analyzer.cpp.skimming import skim
from kernlint.analyzer.cpp.tokens import Tokens, mentions, spliced
from kernlint.simulator.building.diagnose import errors_in
from kernlint.simulator.building.mirror import quoted
from kernlint.simulator.building.runtime_tree import STAND_IN_MARK
from kernlint.simulator.building.simt import thread_functions
from kernlint.simulator.building.translate import (
    HOST_SUFFIX,
    device_functions,
    is_template_call,
    rename_on_one_side,
    static_traits,
    trait_uses,
)

_REDEFINED = re.compile(r"(?:redefinition|ambiguating new declaration) of '(?:[^'(]*[ :*&])?(\w+)[(']")
_AMBIGUOUS = re.compile(r"call (?:of overloaded|to) '(\w+)[('].* ambiguous")
_CANDIDATE = re.compile(r"^(.*?):(\d+):\d+: note: candidate", re.MULTILINE)
_CLASH = re.compile(r"conflicting declaration|redefinition|redeclared as different|reference to .* is ambiguous")
_DECLARED_NAME = re.compile(r"'(?:using (\w+) =|(?:[^'(]*[ *&])?(\w+)['(])")
_MIXED_CHOICE = re.compile(
    r"(?:operands to .\?:. have different types|conditional expression is ambiguous).*(?:Float16|half)"
)
_DEVICE_NAMES = ("__aicore__", "__global__", "AscendC")
_DEVICE_HEADERS = ("kernel_operator", "tikicpulib")


def mended(files: Mapping[str, bytes], output: str) -> dict[str, bytes]:
    """The files after every mend that the compiler's output calls for; equal to them if there is none."""
    changed = dict(files)
    for mend in _MENDS:
        mend(changed, output)
    if changed == files:
        _empty_simt_functions(changed, output)
    return changed


def _separate_host_twins(files: dict[str, bytes], output: str) -> None:
    """Ascend C lets the host have a function of the same signature as one of the device's."""
    clashes = (_REDEFINED.search(error.message) for error in errors_in(output))
    for function in sorted({clash[1] for clash in clashes if clash}):
        files |= {name: rename_on_one_side(data, function, True) for name, data in files.items()}


def _separate_library_twins(files: dict[str, bytes], output: str) -> None:
    """The host's `AlignUp` never competes with the vendor's on the device, nor the device's `abs` with the host's."""
    for error in errors_in(output):
        call = _AMBIGUOUS.search(error.message)
        places = _CANDIDATE.findall(error.notes) if call else []
        own = [(copy, int(line)) for file, line in places for copy in _copies(files, file)]
        if call and len(own) == 1 < len(places):
            tokens, line = Tokens(files[own[0][0]]), own[0][1]
            extents = ((tokens.start(each[0]), tokens.end(each[-1])) for each in device_functions(tokens))
            on_device = any(line in _lines(tokens.data, *extent) for extent in extents)
            files |= {name: rename_on_one_side(data, call[1], on_device) for name, data in files.items()}


def _share_traits(files: dict[str, bytes], output: str) -> None:
    """A trait that crashes the compiler may be declared in another file than the one that uses it."""
    if "internal compiler error" in output:
        tokenized = {name: Tokens(data) for name, data in files.items()}
        traits = {trait for tokens in tokenized.values() for trait in static_traits(tokens)}
        files |= {name: spliced(tokens.data, trait_uses(tokens, traits)) for name, tokens in tokenized.items()}


def _hide_device_names(files: dict[str, bytes], output: str) -> None:
    """A file of plain C++ may have a `half` or a `block_num` of its own, since it never sees the device's."""
    clashes = (error for error in errors_in(output) if _CLASH.search(error.message) and STAND_IN_MARK in error.notes)
    names = {match[1] or match[2] for error in clashes if (match := _DECLARED_NAME.search(error.message))}
    for unit in [name for name in files if name.endswith(".cpp")] if names else ():
        if not any(map(_is_device_code, _closure(files, unit))):
            _prepend(files, unit, [f"#define {name} {name}{HOST_SUFFIX}\n" for name in sorted(names)])


def _is_device_code(data: bytes) -> bool:
    headers = (include.name for include in lex(data).includes)
    return mentions(data, *_DEVICE_NAMES) or any(
        header.startswith("kernel_") or any(mark in header for mark in _DEVICE_HEADERS) for header in headers
    )


def _announce_templates(files: dict[str, bytes], output: str) -> None:
    """Clang finds `Muls<float>(a, b)` in its arguments' namespace. g++ must first see a template of that name."""
    for error in errors_in(output):
        scope, name = error.unknown_name() or ("", "")
        if name and not scope and f"::{name}'" in error.message + error.notes:
            for copy in _copies(files, error.file):
                tokens = Tokens(files[copy])
                if any(is_template_call(tokens, index) for index in tokens.find(name)):
                    _prepend(files, copy, [f"template <class Never> void {name}(typename Never::kl_never);\n"])


def _drop_host_wrappers(files: dict[str, bytes], output: str) -> None:
    """Functions after a file's last kernel, such as PyTorch's bindings, need not build if nothing calls them."""
    for error in errors_in(output):
        for copy in _copies(files, error.file) if error.unknown_name() else ():
            data = files[copy]
            wrappers = list(_host_functions(data))
            if any(error.line in _lines(data, start, end) for _, start, end in wrappers):
                kept = _without(data, wrappers)
                rest = Tokens(b"\n".join((files | {copy: kept}).values()))
                # A declared launch renames the file's own `main`.
                is_main_renamed = any(rest[index - 1] == "define" for index in rest.find("main"))
                names = [name for name, _, _ in wrappers if name != "main" or not is_main_renamed]
                if "main" not in names and not any(rest[index + 1] in ("(", "<", "<<<") for index in rest.find(*names)):
                    files[copy] = kept


def _widen_choices(files: dict[str, bytes], output: str) -> None:
    """`c ? aHalf : aFloat` is a float on the device. A plus before each arm makes it one here."""
    for error in errors_in(output):
        for copy in _copies(files, error.file) if _MIXED_CHOICE.search(error.message) else ():
            tokens = Tokens(lex(files[copy]).code)
            marks = (
                at for at in tokens.find("?") if error.line in _lines(files[copy], tokens.start(at), tokens.end(at))
            )
            arms = [arm for mark in marks for arm in _arms(tokens, mark) if not tokens.reads(arm.start, "+", "(")]
            opened = [(tokens.start(arm.start), tokens.start(arm.start), b"+(") for arm in arms]
            closed = [(tokens.end(arm.stop - 1), tokens.end(arm.stop - 1), b")") for arm in arms]
            files[copy] = spliced(files[copy], opened + closed)


def _arms(tokens: Tokens, question: int) -> list[range]:
    nested, colon = 0, None
    for index in tokens.outermost(range(question + 1, len(tokens))):
        nested += (tokens[index] == "?") - (tokens[index] == ":")
        if nested < -1 or tokens[index] in (";", ",", ")", "]", "}"):
            return [range(question + 1, colon), range(colon + 1, index)] if colon else []
        colon = index if nested < 0 and colon is None else colon
    return []


def _empty_simt_functions(files: dict[str, bytes], output: str) -> None:
    """One that does not build stops the run only if it is called, so an operator's other variants still run."""
    for error in errors_in(output):
        for copy in _copies(files, error.file):
            data, lexed = files[copy], lex(files[copy])
            tokens = Tokens(lexed.code)
            for head, opener in thread_functions(tokens):
                start, end = tokens.end(opener), tokens.start(tokens.partner(opener) or opener)
                is_call = not SIMT_SPECIFIERS.isdisjoint(tokens.within(head))
                if is_call and error.line in _lines(data, start, end) and b"KL_SIMT_FUNCTION" in data[start:end]:
                    what = json.dumps(f"SIMT code that does not build here ({error.place}{error.message})")
                    stop = f" ::kl::NotSimulated({what}, ::kl::Site::Here()); ".encode()
                    files[copy] = data[:start] + stop + _without(data, [("", start, end)])[start:]


_MENDS = (
    _drop_host_wrappers,
    _separate_host_twins,
    _separate_library_twins,
    _hide_device_names,
    _announce_templates,
    _share_traits,
    _widen_choices,
)


def _lines(copy: bytes, start: int, end: int) -> range:
    """As the original numbers them."""
    top = copy.index(b"#line 1 ")
    return range(copy.count(b"\n", top, start), copy.count(b"\n", top, end) + 1)


def _host_functions(source: bytes) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each function that is defined after the last of the device's."""
    if not mentions(source, "__global__"):
        return
    tokens = Tokens(lex(source).code)
    for declared in skim(tokens, max((function.stop for function in device_functions(tokens)), default=0)):
        if declared.function and declared.has_body:
            name = declared.function.name
            # Macros that declare kernels end in no semicolon, so they may precede the function's own lines.
            macro_ends = (index + 1 for index in range(declared.head.start, name) if tokens[index] == ")")
            first = max(macro_ends, default=declared.head.start)
            yield tokens[name], tokens.start(first), tokens.end(declared.extent[-1])


def _without(source: bytes, functions: list[tuple[str, int, int]]) -> bytes:
    """Keeps their directives, since an `#if` may end inside one."""
    kept = bytearray(source)
    for _, start, end in functions:
        kept[start:end] = blank(source[start:end])
    for directive in lex(source).directives:
        kept[directive.start : directive.end] = source[directive.start : directive.end]
    return bytes(kept)


def _copies(files: Mapping[str, bytes], path: str) -> list[str]:
    mark = b"#line 1 %b\n" % quoted(Path(path))
    return [name for name, data in files.items() if mark in data]


def _closure(files: Mapping[str, bytes], unit: str) -> list[bytes]:
    names = [unit]
    for name in names:
        included = dict.fromkeys(include.name for include in lex(files[name]).includes)
        names += [header for header in included if header in files and header not in names]
    return [files[name] for name in names]


def _prepend(files: dict[str, bytes], name: str, lines: list[str]) -> None:
    files[name] = b"".join(line for line in map(str.encode, lines) if line not in files[name]) + files[name]
