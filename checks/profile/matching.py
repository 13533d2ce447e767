"""Which profiled kernels a line of source belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.lexer import blank, scan
from kernlint.analyzer.cpp.skimming import Skimmed, owner_of, skim
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.profile.model import KernelProfile, LineTime
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span

_PYTHON_DEFINITION = re.compile(
    rb"^(?:@[^\r\n]*[\r\n]+(?:[ \t)\]][^\r\n]*+[\r\n]++){0,200}+){0,8}+(?:def|class)[ \t]+(\w+)", re.MULTILINE
)
_PYTHON_WORD = re.compile(rb"[A-Za-z_]\w*")
_MANGLED = re.compile(r"_ZN?L?(?=\d)")
_BUILD_SUFFIX = re.compile(r"(_[0-9a-f]{16,}.*|_\d+|_mix_ai[cv]|_ai[cv]|_kernel\d+)$")


def name_key(name: str) -> str:
    """`AddRmsNorm`, an operator's type, and `add_rms_norm`, its entry point, are one name."""
    return name.replace("_", "").casefold()


def source_names(profiled: str) -> list[str]:
    """Keys of the names that a profiler's name for a kernel may have in source, the most likely first."""
    if mangled := _MANGLED.match(profiled):
        parts = list(_mangled_parts(profiled[mangled.end() :]))
        return [name_key(parts[-1] if "N" in mangled.group() else parts[0])] if parts else []
    name = re.split(r"[<(]", profiled)[0].strip().rpartition(" ")[2].rpartition("::")[2].rpartition("/")[2]
    names = [name]
    while (shorter := _BUILD_SUFFIX.sub("", names[-1])) != names[-1]:
        names.append(shorter)
    if name.startswith("aclnn"):
        # aclnn<Api>_<launcher>_<OperatorType>
        names.append(name.rpartition("_")[2])
    return [name_key(name) for name in names]


def _mangled_parts(text: str) -> Iterator[str]:
    while length := re.match(r"[0-9]{1,4}", text):
        end = length.end() + int(length.group())
        yield text[length.end() : end]
        text = text[end:]


def line_times(kernel: KernelProfile, path: Path, project: Project) -> list[LineTime]:
    """The profile's lines in this file. It was built elsewhere, so paths agree only at their ends."""
    named = {line.path for line in kernel.lines if PurePosixPath(line.path).name == path.name}
    rivals = project.files_named(path.name) if named else []
    ours = {name for name in named if all(_shared_tail(name, rival) <= _shared_tail(name, path) for rival in rivals)}
    best = max(sorted(ours), key=lambda name: _shared_tail(name, path), default=None)
    return [line for line in kernel.lines if line.path == best]


def _shared_tail(profiled: str, path: Path) -> int:
    pairs = list(zip(reversed(PurePosixPath(profiled).parts), reversed(path.parts), strict=False))
    return next((index for index, (left, right) in enumerate(pairs) if left != right), len(pairs))


class _TopLevelName(NamedTuple):
    name: str
    start: int
    end: int
    words: frozenset[str]


class WordOutline:
    """The top-level definitions of one file and the words that each uses. Names are enough to tell who uses whom."""

    def __init__(self, source: Source) -> None:
        python = source.path.suffix == ".py"
        self.definitions = list(_python_definitions(source.data) if python else _cpp_definitions(source.data))
        self.entries = {each.name for each in self.definitions if python or "__global__" in each.words}

    def name_at(self, line: Span) -> str | None:
        return next((each.name for each in self.definitions if each.start < line.end and line.start < each.end), None)

    def users_of(self, names: set[str]) -> set[str]:
        """These names, and every definition here that reaches one of them."""
        reached, count = set(names), -1
        while count != len(reached):
            count = len(reached)
            reached.update(each.name for each in self.definitions if each.name and each.words & reached)
        return reached


def _python_definitions(text: bytes) -> Iterator[_TopLevelName]:
    matches = list(_PYTHON_DEFINITION.finditer(text))
    ends = [*(match.start() for match in matches[1:]), len(text)]
    for match, end in zip(matches, ends, strict=False):
        words = frozenset(word.decode() for word in _PYTHON_WORD.findall(text, match.start(), end))
        yield _TopLevelName(match[1].decode(), match.start(), end, words)


def _cpp_definitions(data: bytes) -> Iterator[_TopLevelName]:
    """Macros, functions and classes. A member function counts as part of its class, wherever it is defined."""
    scanned = scan(data)
    code = bytearray(scanned.code)
    for keyword, start, keyword_end, end in scanned.directives:
        if keyword == "define":
            macro = Tokens(scanned.code[keyword_end:end])
            yield _TopLevelName(macro[0], start, end, macro.distinct)
        code[start:end] = blank(code[start:end])
    tokens = Tokens(bytes(code))
    for each in skim(tokens):
        if tokens[each.extent[-1]] == "}":
            start, end = tokens.start(each.extent[0]), tokens.end(each.extent[-1])
            yield _TopLevelName(_outer_name(tokens, each), start, end, frozenset(tokens.within(each.extent)))


def _outer_name(tokens: Tokens, definition: Skimmed) -> str:
    if definition.function:
        return owner_of(tokens, definition.function.name) or tokens[definition.function.name]
    keywords = [index for index in definition.head if tokens[index] in ("class", "struct")]
    if not keywords:
        return ""
    attribute = tokens.invocation(keywords[-1] + 1)
    return tokens[attribute.close + 1 if attribute else keywords[-1] + 1]


def entry_names(source: Source, line: int, project: Project) -> set[str]:
    """Keys of the kernel entry points that reach this line, from its own file or from those that include it."""
    outline = _outline(source.path, project)
    name = outline.name_at(source.line_span(min(line, len(source.line_starts))))
    reached = outline.users_of({name}) if name else set(outline.entries)
    entries = reached & outline.entries
    if source.path.suffix in CPP_SUFFIXES and not outline.entries:
        outlines = [_outline(path, project) for path in includers(project, source.path)]
        while (wider := reached.union(*(other.users_of(reached) for other in outlines))) != reached:
            reached = wider
        # Token pasting and aliases hide uses; if none is seen, every entry point that includes the file may use it.
        candidates = {entry for other in outlines for entry in other.entries}
        entries = (reached & candidates) or candidates
    names = set(entries)
    if not outline.entries and "op_kernel" in source.path.parts[1:]:
        # An operator's folder is named after it, which helps where macros hide the entry point.
        names.add(source.path.parts[source.path.parts.index("op_kernel") - 1])
    return set(map(name_key, names))


def _outline(path: Path, project: Project) -> WordOutline:
    return project.derived(path, WordOutline, WordOutline)
