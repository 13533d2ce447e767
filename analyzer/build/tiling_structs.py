"""The tiling structures that the vendor's build generates for a kernel, out of macros in the host's headers."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.project import Project, walk_tree
from kernlint.analyzer.source import Source, SourceError

ANY_TILING = "<tiling>"
"""Stands for whichever structure the tiling key selects. It has the fields whose type is the same in all."""

_BEGIN, _ARRAY = "BEGIN_TILING_DATA_DEF", "TILING_DATA_FIELD_DEF_ARR"


class TilingField(NamedTuple):
    type: str
    is_array: bool


TilingStructs = Mapping[str, Mapping[str, TilingField]]
"""The fields of each structure, by name."""


def generated_structs(kernel: Path, project: Project) -> TilingStructs:
    """Those of the operator that a kernel file belongs to. A field whose definitions disagree is left out."""
    host = host_folder(kernel)
    seen: dict[str, dict[str, set[TilingField]]] = {}
    tree = walk_tree(host, lambda folder: project.listing(Path(folder))) if host else ()
    for path in (Path(folder, name) for folder, names in tree for name in sorted(names) if name.endswith(".h")):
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


def _fields_in(source: Source) -> list[tuple[str, str, TilingField]]:
    if b"TILING_DATA_FIELD_DEF" not in source.data:
        return []
    tokens, struct, found = Tokens(source.data), ANY_TILING, []
    for macro in tokens.invocations(_BEGIN, _ARRAY, "TILING_DATA_FIELD_DEF", "TILING_DATA_FIELD_DEF_STRUCT"):
        arguments = [tokens.spelling(each) for each in macro.arguments]
        if tokens[macro.name] == _BEGIN and arguments:
            struct = arguments[0]
        elif len(arguments) > 1:
            found.append((struct, arguments[-1], TilingField(arguments[0], tokens[macro.name] == _ARRAY)))
    return found
