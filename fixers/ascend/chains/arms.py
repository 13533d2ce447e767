"""The arms of an `if constexpr` that tests one name, such as `NEED_CAST`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.statements import has_braces


@dataclass(frozen=True)
class FlagTest:
    statement: syntax.If
    flag: str
    truth: bool
    """What the flag is in the first arm."""

    @property
    def blocks(self) -> tuple[syntax.Block, ...]:
        """Both arms, or none unless both have braces and no directive stands in them."""
        statement = self.statement
        arms = (statement.then, statement.otherwise)
        found = tuple(each for each in arms if isinstance(each, syntax.Block) and has_braces(each))
        return found if len(found) == 2 and not statement.file.directives_in(statement.start, statement.end) else ()

    def without(self, arm: syntax.Block) -> Edit:
        """Leaves only the other of the `blocks`."""
        (then, otherwise), file = self.blocks, self.statement.file
        if arm is otherwise:
            return Edit.replace(file.span(then.end, otherwise.end), "")
        start, end = (file.code.index(each, self.statement.start) + 1 for each in (b"(", b")"))
        condition = f"{'!' * self.truth}{self.flag})".encode()
        return Edit(file.span(start, otherwise.start), condition + file.source.data[end : then.start])


def flag_test(statement: syntax.Node) -> FlagTest | None:
    if not isinstance(statement, syntax.If) or statement.kind != "constexpr":
        return None
    tokens = statement.file.tokens
    match [tokens[index] for index in tokens.between(statement.start, statement.then.start)]:
        case ["if", "constexpr", "(", *signs, flag, ")"] if flag.isidentifier() and signs in ([], ["!"]):
            return FlagTest(statement, flag, not signs)
    return None


def flags_at(function: Function, offset: int) -> Iterator[tuple[str, bool]]:
    """What some code is built under. A name that the function also spells elsewhere may be its own, so is left out."""
    tests = list(filter(None, map(flag_test, function.body.block.walk())))
    tokens, extent = function.file.tokens, function.extent
    spelled = [tokens[index] for index in tokens.between(extent.start, extent.end)]
    for test in tests:
        if spelled.count(test.flag) == sum(each.flag == test.flag for each in tests):
            for arm, truth in ((test.statement.then, test.truth), (test.statement.otherwise, not test.truth)):
                if arm and arm.start <= offset < arm.end:
                    yield test.flag, truth
