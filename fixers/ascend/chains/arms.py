"""The arms of an `if`: which of them are built together, and what becomes of those that have lost statements."""

from __future__ import annotations

import re

from kernlint.analyzer.ascend.api import SAME_TYPE_TRAITS
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.chains.comments import may_suppress
from kernlint.fixers.ascend.chains.removals import Guard, Removals, commented_lines, is_pure, lone_branch, statements_of
from kernlint.fixers.ascend.statements import comments_between, end_of_line, has_braces, own_lines, with_comments
from kernlint.fixers.ascend.writing import copied, words

IN_TYPE_TESTS = SAME_TYPE_TRAITS | {"std", "Std", "AscendC", "value", "sizeof"}
_ONE_TERM = re.compile(r"(!?)([\w:]+(?:<[\w:, ]+>(?:::value)?)?)")
_EQUALITY = re.compile(r"(\w+|sizeof\(\w+\)) ?([=!])= ?(\w+)")

Flag = tuple[str, bool]
"""A condition, and what it is."""


def flags_at(dead: Removals, function: Function, offset: int) -> dict[Flag, syntax.If]:
    """What some code is built under, of the conditions that are the same in all methods of the class."""
    found = {}
    for test in _tests(function):
        for arm, is_first in ((test.then, True), (test.otherwise, False)):
            if arm and arm.start <= offset < arm.end and is_of_the_class(dead, function, test):
                flag, truth = _flag(test)
                found[flag, truth == is_first] = test
    return found


def spelled(test: syntax.If, flag: Flag) -> str:
    """A test's condition, or its opposite, whichever says `flag`."""
    text = test.file.code[test.file.code.index(b"(", test.start) + 1 : test.file.code.rindex(b")", 0, test.then.start)]
    condition = " ".join(text.decode(errors="replace").split())
    return condition if _flag(test) == flag else _opposite(condition)


def _opposite(condition: str) -> str:
    if term := _ONE_TERM.fullmatch(condition):
        return term[2] if term[1] else f"!{condition}"
    if sides := _EQUALITY.fullmatch(condition):
        return f"{sides[1]} {'!' if sides[2] == '=' else '='}= {sides[3]}"
    return f"!({condition})"


def _tests(function: Function) -> list[syntax.If]:
    return [each for each in function.body.block.walk() if isinstance(each, syntax.If) and each.kind == "constexpr"]


def _head(test: syntax.If) -> list[str]:
    """The tokens between its parentheses."""
    tokens = test.file.tokens
    head = tokens.within(tokens.between(test.start, test.then.start))
    return head[head.index("(") + 1 : -1] if "(" in head else [";"]


def _flag(test: syntax.If) -> tuple[str, bool]:
    """Its condition without a negation, and what that is in the first arm."""
    text = " ".join(_head(test))
    if term := _ONE_TERM.fullmatch(text.replace(" ", "")):
        return term[2], not term[1]
    if sides := _EQUALITY.fullmatch(text.replace(" ", "")):
        return f"{sides[1]}=={sides[3]}", sides[2] == "="
    return text, True


def is_of_the_class(dead: Removals, function: Function, test: syntax.If) -> bool:
    """A constant that the function also spells elsewhere may be its own. A template parameter cannot be hidden."""
    record, symbols, tokens = dead.record, dead.unit.symbols, function.file.tokens
    parameters = tuple(each.name for each in record.template) if record else ()
    if record is None or ";" in _head(test) or function.owner_args not in ((), parameters):
        return False
    own = [tokens[index] for index in tokens.between(function.extent.start, function.extent.end)]
    for name in filter(str.isidentifier, _head(test)):
        found = [each for each in symbols.named(name) if symbols.owner(each) in (None, record)]
        is_constant = len(found) == 1 and isinstance(found[0], Global) and b"constexpr" in found[0].variable.head
        is_constant &= own.count(name) == sum(_head(each).count(name) for each in _tests(function))
        # One of the file's may be declared below the function.
        is_constant &= all(
            symbols.owner(each) or each.file is not function.file or each.span.start < function.start for each in found
        )
        if name in symbols.macros or not (is_constant or name in (*parameters, *IN_TYPE_TESTS, *ARITHMETIC)):
            return False
    return True


def tidy_arms(dead: Removals, method: Function) -> None:
    """An arm that is left empty goes, and two that are left alike become one. Inner ones first."""
    for test, _ in sorted(statements_of(method), key=lambda each: -each[0].start):
        if not isinstance(test, syntax.If) or test.file is not dead.file or dead.is_gone(test.start):
            continue
        arms = [each for each in (test.then, test.otherwise) if each]
        blocks = [each for each in arms if isinstance(each, syntax.Block) and has_braces(each)]
        is_plain = test.kind in ("if", "constexpr") and ";" not in _head(test) and is_pure(test.condition)
        is_touched = any(each.span in dead.removed for block in blocks for each in block.statements)
        holds_a_change = any(test.span.contains(each) for each in (*dead.gone, *(e.span for e in dead.changed)))
        if len(blocks) < len(arms) or not is_plain or not is_touched or holds_a_change:
            continue
        left = [[each for each in block.statements if not dead.is_gone(each.start)] for block in blocks]
        if not any(left):
            dead.removed += [test.span] * dead.can_go(test.span)
        elif test.file.directives_in(test.start, test.end) or lone_branch(test):
            continue
        elif not left[1]:
            dead.changed.append(Edit.replace(test.file.span(blocks[0].end, blocks[1].end), ""))
        elif not left[0]:
            dead.changed += (*_heading_of_first_arm(test, *blocks), _without_its_first_arm(dead, test, blocks[1]))
        elif _are_alike(dead, *left) and dead.can_go(test.span):
            lines = [line for each in left[0] for line in copied(each.file, each.start, each.end)]
            texts = [{each.text.rstrip() for each in comments_between(test.file, b.start, b.end)} for b in blocks]
            inner = comments_between(test.file, test.start, blocks[0].end)
            shared = [each.text.rstrip() for each in inner if each.text.rstrip() in texts[1]]
            dead.changed.append(_in_place_of(test, [*shared, *lines]))


def moved_into(
    dead: Removals, method: Function, test: syntax.Stmt, statements: list[syntax.Stmt], guard: Guard
) -> list[Edit]:
    """For the `statements` next to a `test`, if it has an arm for their guard's condition that stays."""
    file, source = dead.file, dead.file.source
    arms = (test.then, test.otherwise) if isinstance(test, syntax.If) else ()
    blocks = (each for each in arms if isinstance(each, syntax.Block) and has_braces(each) and each.statements)
    arm = next((each for each in blocks if flags_at(dead, method, each.start).get(guard.flag) is test), None)
    if arm is None or file.directives_in(min(test.start, statements[0].start), max(test.end, statements[-1].end)):
        return []
    first, last = with_comments(file, statements[0].start), end_of_line(file, statements[-1].end)
    old = own_lines(file, file.span(first, last))
    at = source.line_starts[arm.span.end_line - 1 if test.start < first else arm.span.line]
    is_open = arm.span.line < arm.statements[0].span.line and arm.statements[-1].span.end_line < arm.span.end_line
    is_open &= not any(each.start < at < each.end for each in comments_between(file, arm.start, arm.end))
    if old is None or not is_open or dead.is_gone(arm.end - 1):
        return []
    others = [each.span for each in dead.changed if each is not guard.edit]
    is_changed = any(each.contains(arm.span) or (each.start < old.end and old.start < each.end) for each in others)
    names = {name for name, _, _ in words(file, first, last)}
    inner: list[syntax.Variable | syntax.Alias] = [*method.body.locals, *method.body.aliases]
    if is_changed or any(arm.start < each.start < arm.end and each.name in names for each in inner):
        return []
    indent = source.indent_at(arm.statements[0].start)
    lines = "".join(f"{indent}{line}\n" for line in commented_lines(statements))
    return [Edit.insert(source, at, lines), Edit(old, b"")]


def _heading_of_first_arm(test: syntax.If, first: syntax.Block, second: syntax.Block) -> list[Edit]:
    """The comment above an `if` is that of its first arm, if only the second has one of its own."""
    file = test.file
    heading = file.span(with_comments(file, test.start), test.start)
    is_its = bool(second.statements and comments_between(file, first.end, second.statements[0].start))
    is_its &= not comments_between(file, test.start, first.end)
    is_its &= not file.code[: heading.start].rstrip().endswith(b"{")  # It may be about the whole block.
    return [Edit(heading, b"")] if is_its and heading.text and not may_suppress(heading.text) else []


def _are_alike(dead: Removals, one: list[syntax.Stmt], other: list[syntax.Stmt]) -> bool:
    """Only calls and assignments can leave their braces."""
    tokens = dead.file.tokens
    texts = [[tokens.within(tokens.between(each.start, each.end)) for each in side] for side in (one, other)]
    return texts[0] == texts[1] and all(isinstance(each, syntax.ExprStmt) for each in one)


def _in_place_of(test: syntax.If, lines: list[str]) -> Edit:
    return Edit.replace(test.span, f"\n{test.file.source.indent_at(test.start)}".join(lines))


def _without_its_first_arm(dead: Removals, test: syntax.If, second: syntax.Block) -> Edit:
    file = test.file
    start, end = file.code.index(b"(", test.start) + 1, file.code.rindex(b")", 0, test.then.start)
    flag, truth = _flag(test)
    # A macro may stand for several terms.
    has_macro = any(each in dead.unit.symbols.macros for each in _head(test))
    opposite = f"!({spelled(test, (flag, truth))})" if has_macro else spelled(test, (flag, not truth))
    return Edit(file.span(start, second.start), opposite.encode() + file.source.data[end : test.then.start])
