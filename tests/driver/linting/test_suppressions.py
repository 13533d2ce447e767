"""Suppression comments."""

import pytest
from support.samples import ASCEND, FLAGGED, TRITON

import kernlint

FOUND, UNUSED = "unmasked-tail", "unused-suppression"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("CODE  # kernlint: ignore[unmasked-tail]", []),
        ("CODE  # kernlint: ignore", []),
        ("CODE  # type: ignore  # kernlint:ignore[ masked-dsa-tail, unmasked-tail ] padded by the caller", []),
        ("    # kernlint: ignore[unmasked-tail]\n    # padded by the caller\n\nCODE", []),
        ("CODE\n    # kernlint: file-ignore[unmasked-tail]", []),
        ("    # kernlint: disable[unmasked-tail]\n    pass\nCODE\n    # kernlint: enable[unmasked-tail]", []),
        ("CODE  # noqa: E501, unmasked-tail", []),
        ("CODE  # noqa", [FOUND]),
        ("CODE  # noqa: E501", [FOUND]),
        ('CODE; text = "# kernlint: ignore[unmasked-tail]"', [FOUND]),
        ("    pass  # kernlint: ignore[unmasked-tail]\nCODE", [UNUSED, FOUND]),
        ("    # kernlint: disable[unmasked-tail]\n    # kernlint: enable\nCODE", [UNUSED, FOUND]),
        ("    pass  # kernlint: ignore[unmasked-tail, unused-suppression]", []),
        ("    pass  # noqa: unmasked-tail", [UNUSED]),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_python_forms(tmp_path, lines, expected, newline):
    source = TRITON.replace(FLAGGED, lines.replace("CODE", FLAGGED)).replace("\n", newline)
    assert [found.rule for found in kernlint.lint(tmp_path / "k.py", source=source)] == expected


@pytest.mark.parametrize(
    ("lines", "silenced"),
    [
        ("CODE // kernlint: ignore[RULE]", True),
        ("/* kernlint: ignore[RULE]\n   no room */\nCODE", True),
        ("/* kernlint: ignore[RULE] */ CODE", True),
        ("CODE // NOLINT(bugprone-x, RULE)", True),
        ("// NOLINTNEXTLINE(RULE)\nCODE", True),
        ("// NOLINTBEGIN(RULE)\n;\nCODE\n// NOLINTEND(RULE)", True),
        ("CODE // NOLINT", False),
        ("CODE // NOLINT(whitespace/line_length)", False),
    ],
)
def test_cpp_forms(tmp_path, lines, silenced):
    code = "    pipe.InitBuffer(in, 1, 4096);"
    source = ASCEND.replace("DEPTH", "1").replace(
        code, lines.replace("CODE", code).replace("RULE", "single-buffered-queue")
    )
    found = [entry.rule for entry in kernlint.lint(tmp_path / "k.cpp", source=source)]
    assert found == ([] if silenced else ["single-buffered-queue"])


def test_a_misspelt_name_gets_a_suggestion(tmp_path):
    source = TRITON.replace(FLAGGED, FLAGGED + "  # kernlint: ignore[unmasked-tale]")
    assert kernlint.lint(tmp_path / "k.py", source=source)[1].message.endswith("did you mean `unmasked-tail`?")


def test_a_suppression_of_a_rule_that_did_not_run_is_not_unused(tmp_path):
    source = TRITON.replace(FLAGGED, FLAGGED + "  # kernlint: ignore[unmasked-tail]")
    assert kernlint.lint(tmp_path / "k.py", source=source, ignore=["unmasked-tail"]) == []
