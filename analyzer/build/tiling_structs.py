"""The tiling structures that the vendor's build generates for a kernel, out of macros in the host's headers."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError

ANY_TILING = "<tiling>"
"""Stands for whichever structure the tiling key selects. It has the fields whose type is the same in all."""

BEGIN, END = "BEGIN_TILING_DATA_DEF", "END_TILING_DATA_DEF"
_FIELDS = ("TILING_DATA_FIELD_DEF", "TILING_DATA_FIELD_DEF_STRUCT")
_ARRAYS = ("TILING_DATA_FIELD_DEF_ARR", "TILING_DATA_FIELD_DEF_ARR_STRUCT")


class FieldDeclaration(NamedTuple):
    name: str
    type: str
    length: tuple[str, ...] = ()
    """The tokens of an array's length."""


class TilingField(NamedTuple):
    type: str
    is_array: bool


TilingStructs = Mapping[str, Mapping[str, TilingField]]
"""The fields of each structure, by name."""


def generated_structs(kernel: Path, project: Project) -> TilingStructs:
    """Those of the operator that a kernel file belongs to. A field whose definitions disagree is left out."""
    host = host_folder(kernel)
    return project.remembered((TilingField, host), partial(_structs_under, host, project)) if host else {}


def _structs_under(host: Path, project: Project) -> TilingStructs:
    seen: dict[str, dict[str, set[TilingField]]] = {}
    for path in (path for path in project.files_under(host) if path.name.endswith(".h")):
        try:
            fields = project.derived(path, "build.tiling_fields", _fields_in)
        except SourceError:
            continue
        for struct, name, field in fields:
            for owner in (struct, ANY_TILING):
                seen.setdefault(owner, {}).setdefault(name, set()).add(field)
    return {
        struct: {name: kinds.pop() for name, kinds in fields.items() if len(kinds) == 1}
        for struct, fields in seen.items()
    }


def declared_structs(tokens: Tokens) -> Iterator[tuple[str, list[FieldDeclaration]]]:
    """Each structure with its fields in order. Fields outside any, as in a `#define`, come under `ANY_TILING`."""
    struct, fields = ANY_TILING, list[FieldDeclaration]()
    for index in tokens.find(BEGIN, END, *_FIELDS, *_ARRAYS):
        if (macro := tokens[index]) in (BEGIN, END):
            yield struct, fields
            struct, fields = tokens[index + 2] if macro == BEGIN else ANY_TILING, []
        elif field := declared_field(tokens, index):
            fields.append(field)
    yield struct, fields


def declared_field(tokens: Tokens, index: int) -> FieldDeclaration | None:
    """None unless a macro that declares a field is used at a token."""
    macro = tokens[index]
    arguments = tokens.items(index + 1) if macro in _FIELDS or macro in _ARRAYS else []
    if len(arguments) != (3 if macro in _ARRAYS else 2):
        return None
    length = tuple(tokens.within(arguments[1])) if macro in _ARRAYS else ()
    return FieldDeclaration(tokens.spelling(arguments[-1]), tokens.spelling(arguments[0]), length)


def _fields_in(source: Source) -> list[tuple[str, str, TilingField]]:
    structs = declared_structs(Tokens(source.data)) if b"TILING_DATA_FIELD_DEF" in source.data else ()
    return [(name, each.name, TilingField(each.type, bool(each.length))) for name, fields in structs for each in fields]
