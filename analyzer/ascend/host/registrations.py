"""What an operator's host files register: its tensors and their types, its tiling functions, and tiling classes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.ascend.host.files import chained_calls
from kernlint.analyzer.ascend.host.queries import DATA_TYPES, DataType
from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.build.operator_flags import plain_name
from kernlint.analyzer.cpp.includes import lexed, tokenized
from kernlint.analyzer.cpp.tokens import Tokens, string_contents
from kernlint.analyzer.project import Project

_TEMPLATE = re.compile(r"REG\w*_TEMPLATE\w*")


class Mention(NamedTuple):
    """A function or class, as a registration spells it."""

    path: Path
    spelling: str


class Registration(NamedTuple):
    function: Mention
    parser: Mention | None
    """The function that fills the compile information."""


class DeclaredTensor(NamedTuple):
    name: str
    is_input: bool
    is_required: bool
    types: tuple[DataType, ...]
    """One for each combination that the operator declares. Empty if they cannot be read."""


@dataclass(frozen=True)
class Registered:
    functions: list[Registration]
    templates: list[Mention]
    """The classes that `DoTilingImpl` chooses among."""
    tensors: list[DeclaredTensor]
    """Empty unless the definition lists each exactly once."""


def registered(sources: HostSources, project: Project, stem: str) -> Registered:
    """`stem` names the kernel's file, which picks the operator where the folder defines several."""
    files = {path: tokenized(project, path) for path in sources.own()}
    added = {path: tokens.first_arguments("OP_ADD") for path, tokens in files.items()}
    names = {name for each in added.values() for name in each}
    names = {name for name in names if plain_name(name) == plain_name(stem)} or names
    files = {path: tokens for path, tokens in files.items() if not added[path] or names.intersection(added[path])}
    functions = [each for path, tokens in files.items() for each in _functions(path, tokens, names, project)]
    templates = [
        Mention(path, tokens.spelling(use.arguments[1]) if len(use.arguments) > 1 else "")
        for path, tokens in files.items()
        for use in tokens.invocations(*filter(_TEMPLATE.fullmatch, tokens.distinct))
    ]
    definitions = [tokens for path, tokens in files.items() if added[path]]
    return Registered(
        [each for each in functions if sources.is_needed(each.function.path)] or functions,
        templates,
        _tensors(definitions[0]) if len(definitions) == 1 == len(definitions[0].first_arguments("OP_ADD")) else [],
    )


def _functions(path: Path, tokens: Tokens, operators: set[str], project: Project) -> Iterator[Registration]:
    for call in tokens.invocations("SetTiling"):
        if tokens[call.name - 1] == "." and "OpDef" in tokens.distinct and call.arguments:
            yield Registration(Mention(path, tokens.spelling(call.arguments[0])), None)
    for use in tokens.invocations(*(text for text in tokens.distinct if text.startswith("IMPL_OP"))):
        links = (link for link in chained_calls(tokens, use) if link.arguments)
        given = {tokens[link.name]: Mention(path, tokens.spelling(link.arguments[0])) for link in links}
        # Inside a `#define`, a parameter may stand for any operator.
        macros = (macro for each in lexed(project, path).macros.values() for macro in each)
        operator = tokens[use.name + 2]
        may_be_ours = (
            not operators or operator in operators or any(operator in (each.parameters or ()) for each in macros)
        )
        if "Tiling" in given and may_be_ours:
            yield Registration(given["Tiling"], given.get("TilingParse"))


def _tensors(tokens: Tokens) -> list[DeclaredTensor]:
    found = []
    for port in tokens.invocations("Input", "Output"):
        links = {tokens[link.name]: range(link.name + 2, link.close) for link in chained_calls(tokens, port)}
        presence = tokens.within(links.get("ParamType", range(0)))
        types = _listed_types(tokens, links["DataType"]) if "DataType" in links else ()
        name = string_contents(tokens[port.name + 2]) or ""
        found.append(DeclaredTensor(name, tokens[port.name] == "Input", presence[-1:] == ["REQUIRED"], types))
    is_plain = all(each.name for each in found) and len({each[:2] for each in found}) == len(found)
    is_conditional = any(tokens[index + 1].startswith("if") for index in tokens.find("#"))
    return found if is_plain and not is_conditional else []


def _listed_types(tokens: Tokens, argument: range) -> tuple[DataType, ...]:
    """From `{ge::DT_FLOAT, …}`, or from the name of a constant that holds such a list."""
    opener = argument.start
    if len(argument) == 1:
        declared = [at for at in tokens.find(tokens[opener]) if tokens[at - 2] != "DataType" or tokens[at - 1] != "("]
        opener = declared[0] + 1 + (tokens[declared[0] + 1] == "=") if len(declared) == 1 else opener
    items: Sequence[range] = tokens.items(opener) if tokens[opener] == "{" else ()
    names = [tokens.spelling(item).removeprefix("ge::") for item in items if item]
    return tuple(DATA_TYPES[name] for name in names) if DATA_TYPES.keys() >= set(names) else ()
