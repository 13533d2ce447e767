"""Joins the statements of each way through a chain's `if constexpr` into one function."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from kernlint.analyzer.cpp.printer import Printer
from kernlint.fixers.ascend.chains.comments import holds_code
from kernlint.fixers.ascend.chains.function_text import Sections
from kernlint.fixers.ascend.chains.paths import Truths
from kernlint.fixers.ascend.chains.vocabulary import Vocabulary
from kernlint.fixers.ascend.writing import operand, uses_name
from kernlint.fixers.registry import Refusal

_PLAIN_TEST = re.compile(r"!?[\w:]+(?:<[\w, ]+>(?:::value)?)?")


class Way(NamedTuple):
    sections: Sections
    sizes: Mapping[str, list[int]]


def definition(name: str, ways: Mapping[Truths, Way], widest: str, words: Vocabulary, printer: Printer) -> list[str]:
    if len({len(each.sections) for each in ways.values()}) > 1:
        raise Refusal("the arms of an `if constexpr` in the chain need different numbers of loops")
    sections = [_lines(each) for each in _merged({at: each.sections for at, each in ways.items()}, words, printer)]
    assertions = _assertions(ways, words, printer)
    space, kind = words.space, words.type(widest)
    count, lanes, repeats, mask, every, index = map(words.name, ("count", "lanes", "repeats", "mask", "all", "i"))
    left = words.name("remaining") if len(sections) > 3 else count
    body: list[str] = []
    for at, lines in enumerate(sections):
        if at % 2:
            body += [f"{'uint32_t ' * (at == 1)}{left} = {count};"] * (left != count)
            head = f"for (uint16_t {index} = 0; {index} < {repeats}; {index}++)"
            lines = printer.block(head, [f"{mask} = {space}UpdateMask<{kind}>({left});", *lines])
        body += lines
    words.registers.setdefault("MaskReg", []).insert(0, mask)
    full = [f"{space}MaskReg {every} = {space}CreateMask<{kind}, {space}MaskPattern::ALL>();"]
    body[:0] = [
        *assertions,
        *words.constants,
        f"constexpr uint32_t {lanes} = {words.vendor}GetVecLen() / sizeof({kind});",
        f"const uint16_t {repeats} = static_cast<uint16_t>(({count} + {lanes} - 1) / {lanes});",
        *(f"{space}{each} {', '.join(names)};" for each, names in sorted(words.registers.items(), reverse=True)),
        *full * any(uses_name(line.partition("//")[0], every) for line in body),
    ]
    template = [f"template <{', '.join(words.templates)}>"] * bool(words.templates)
    parameters = ", ".join([*words.pointers, *words.scalars, f"uint32_t {count}"])
    return [*template, f"__simd_vf__ inline void {name}({parameters})", "{", *printer.indented(body), "}"]


def _lines(statements: list[str]) -> list[str]:
    return [line for each in statements for line in each.splitlines() or [""]]


def _assertions(ways: Mapping[Truths, Way], words: Vocabulary, printer: Printer) -> list[str]:
    first, last = (
        next((each.sizes for at, each in ways.items() if len(at) == 1 and at[0][1] is truth), {})
        for truth in (True, False)
    )
    if first and first.keys() == last.keys() and all(len(each) == 1 for each in (*first.values(), *last.values())):
        condition = words.condition(next(iter(ways))[0][0])
        test = condition if _PLAIN_TEST.fullmatch(condition) else operand(condition)
        sizes = ((kind, first[kind][0], last[kind][0]) for kind in first)
        return [f"static_assert(sizeof({kind}) == {a if a == b else f'({test} ? {a} : {b})'});" for kind, a, b in sizes]
    each_way = {at: [[_assertion(*pair) for pair in each.sizes.items()]] for at, each in ways.items()}
    return _lines(_merged(each_way, words, printer, asserts=True)[0])


def _assertion(kind: str, sizes: list[int]) -> str:
    return f"static_assert({' || '.join(f'sizeof({kind}) == {each}' for each in sizes)});"


def _merged(ways: Mapping[Truths, Sections], words: Vocabulary, printer: Printer, asserts: bool = False) -> Sections:
    """What only some ways have goes under their conditions. With `asserts`, a way that is never built is ruled out."""
    if () in ways:
        return ways[()]
    condition = words.condition(next(iter(ways))[0][0])
    opposite = condition[1:] if condition[1:].isidentifier() and condition[0] == "!" else f"!{operand(condition)}"
    sides = [{truths[1:]: each for truths, each in ways.items() if truths[0][1] is truth} for truth in (True, False)]
    if not all(sides):
        first, *rest = _merged(sides[0] or sides[1], words, printer, asserts)
        return [[f"static_assert({condition if sides[0] else opposite});"] * asserts + first, *rest]
    sections = []
    for then, otherwise in zip(*(_merged(each, words, printer, asserts) for each in sides), strict=True):
        merged: list[str] = []
        for tag, a, b, c, d in SequenceMatcher(None, then, otherwise, autojunk=False).get_opcodes():
            arms = [_lines(then[a:b]), _lines(otherwise[c:d])]
            if tag == "equal":
                merged += then[a:b]
                continue
            merged += (line for arm in arms if not any(map(holds_code, arm)) for line in arm)
            if not any(arms := [arm * any(map(holds_code, arm)) for arm in arms]):
                continue
            lines = printer.block(f"if constexpr ({condition if arms[0] else opposite})", arms[0] or arms[1])
            if all(arms):
                lines += printer.block("else" if printer.brace_on_own_line else f"{lines.pop()} else", arms[1])
            merged.append("\n".join(lines))
        sections.append(merged)
    return sections
