import random
from pathlib import Path
from textwrap import dedent

import pytest

from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.source import Source


@pytest.mark.parametrize(
    "expected",
    [
        """
        DataCopy(target[row * pitch], source,
            Params{rows, length, 0, 0});
        """,
        """
        const uint32_t rows =
            CeilDiv(totalLength, rowLength);
        """,
        """
        if (first + count <= limit &&
            count * width < capacity) {
        """,
        """
        for (uint16_t index = first;
            index < count + 1; ++index) {
        """,
        """
        Reg::LoadAlign<float, Dist::NORM>(
            accumulator, address);
        """,
        """
        Report("a string, (with) = marks",
            "and, another");
        """,
        """
        total = firstLength * firstCount +
            secondLength * secondCount +
            thirdLength * thirdCount;
        """,
        """
        const uint32_t rowsInEachBatch =
            Smallest(firstCandidate, second,
                thirdCandidate, fourth);
        """,
    ],
)
def test_long_lines_break_at_the_loosest_place(expected):
    expected = dedent(expected).strip()
    line = " ".join(expected.split()).replace("( ", "(")
    assert Printer().render([line], width=40) == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["Call(firstArgument, secondArgument, third);  // NOLINT"],
        ["/*", "a comment, of several lines, that runs on and on", "*/"],
        ["#define CALL \\", "Call(firstArgument, secondArgument, third)"],
        ["AnIdentifierThatIsLongerThanTheWholeWidthAllows();"],
    ],
)
def test_what_must_not_be_broken_is_left_long(lines):
    assert Printer().render(lines, width=40) == "\n".join(lines)


def test_wrapping_keeps_the_tokens_and_the_width():
    chance = random.Random(1)

    def expression(depth):
        form = chance.choice(["f({}, {})", "{} + {}", "({} && {})", "g<T, 2>({})[{}]", "{} < -{}", 'h("中, ", {}, {})'])
        return form.format(expression(depth - 1), expression(depth - 1)) if depth else "name"

    for _ in range(40):
        line = f"x = {expression(4)};"
        wrapped = Printer().render([line], width=60)
        assert list(Tokens(wrapped.encode())) == list(Tokens(line.encode()))
        assert max(map(len, wrapped.splitlines())) <= 60


def test_inserted_code_follows_the_files_tabs_braces_and_line_ends():
    source = Source(Path("k.h"), b"void f()\r\n{\r\n\tif (a)\r\n\t{\r\n\t\tg();\r\n\t}\r\n}\r\n")
    printer = Printer.following(source.data)
    edit = printer.insertion(source, source.data.index(b"g()"), printer.block("if (b)", ["h();"]))
    assert b"\t\tif (b)\r\n\t\t{\r\n\t\t\th();\r\n\t\t}\r\n\t\tg();" in apply_edits([edit])[source.path]
