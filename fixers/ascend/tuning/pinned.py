"""Finds where an operator's own tiling tests expect values that a new tiling changes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.tuning.knobs import Influence
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.cpp.includes import tokenized
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.tokens import Tokens

_NAMES_CORES = re.compile(r"(?i)(?:get)?(?:block_?(?:dim|num)|num_?blocks)")
_ALL_THE_DATA = re.compile(r'"(?:-?[\d.]+ )+-?[\d.]+ ?"')
"""The tests print the tiling data, and compare it with such a string."""


def pinned_by_tests(influence: Influence) -> str | None:
    """A line for the report. The tests' own shapes are not tried, so they may pass all the same."""
    tiled, tiling = influence.tiled, influence.tiled.tiling
    if (host := host_folder(tiled.kernel.unit.source.path)) is None:
        return None
    fields = [name.rpartition(".")[2] for name, value in tiling.fields.items() if value in influence.changed]
    for path in HostSources(host.parent, tiled.project, tiling.chip).tests():
        tokens = tokenized(tiled.project, path)
        for at, what in sorted(_expectations(tokens, fields, has_other_cores=tiling.cores in influence.changed))[:1]:
            place = f"{path.relative_to(host.parent)}:{tiled.project.source(path).line_number(tokens.start(at))}"
            return f"the test at {place} expects exact values of {what}, which this changes; it may need new ones"
    return None


def _expectations(tokens: Tokens, fields: list[str], *, has_other_cores: bool) -> Iterator[tuple[int, str]]:
    if fields:
        yield from ((at, f"`{fields[0]}`") for at, text in enumerate(tokens) if _ALL_THE_DATA.fullmatch(text))
    for call in tokens.invocations("EXPECT_EQ", "ASSERT_EQ"):
        sides = [tokens.within(each) for each in call.arguments]
        for checked, expected in (sides, sides[::-1]) if len(sides) == 2 else ():
            words = [word for word in expected if word.isidentifier() or word[0].isdigit()]
            if words and integer_value(words[-1]) is not None:
                yield from ((call.name, f"`{each}`") for each in fields if {each, f"get_{each}"} & set(checked))
                if has_other_cores and any(map(_NAMES_CORES.fullmatch, checked)):
                    yield call.name, "the number of cores"
