"""The server reuses work between versions of a document. That shows only while a statement is half typed."""

import random

import pytest
from support.command import FIXTURES

from kernlint.server.session import EditorSession
from kernlint.settings.config import Configuration

KERNELS = sorted([*(FIXTURES / "cases/ascend").glob("*.bad.cpp"), *(FIXTURES / "cases/fixes").glob("*.asc")])
INSERTIONS = [b"\n", b"// note\n", b"int extra = 1;\n", b"int half_typed = (\n", b"}\n", b"#if X\n", b"#endif\n"]
TYPED = [
    b"int extra = (1 + 2) * 3;",
    b"PipeBarrier<PIPE_ALL>();",
    b"SetFlag<HardEvent::V_S>(EVENT_ID0);",
    b"// kernlint: file-ignore[perf]",
    b"// a remark on the next line",
    b"if (GetBlockIdx() > 1) { return; }",
]


def hints(session, path):
    return [(use.span.line, use.span.text, use.bytes, use.total) for use in session.analysis(path).ub_uses]


def answers(session, path, data):
    session.edit(path, data)
    return session.analysis(path).diagnostics


def assert_like_a_fresh_document(session, path, data):
    fresh = EditorSession(Configuration)
    found, expected = answers(session, path, data), answers(fresh, path, data)
    if fresh.analysis(path).linted.model.file.root.has_error:
        lines = data.decode().splitlines()
        assert all(each.location.line_text == lines[each.location.start.line - 1] for each in found)
    else:
        assert (found, hints(session, path)) == (expected, hints(fresh, path)), data.decode()


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.name)
def test_an_edited_document_has_the_findings_of_a_fresh_one(path):
    chance = random.Random(path.name)
    session, original = EditorSession(Configuration), path.read_bytes()
    first = answers(session, path, original)
    for _ in range(4):
        lines = original.splitlines(keepends=True)
        lines.insert(chance.randrange(len(lines)), chance.choice(INSERTIONS))
        edited = b"".join(lines)
        assert_like_a_fresh_document(session, path, edited)
    assert answers(session, path, original) == first


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.name)
def test_each_keystroke_gives_the_findings_of_a_fresh_document(path):
    chance = random.Random(path.name)
    session, lines = EditorSession(Configuration), path.read_bytes().splitlines(keepends=True)
    places = [index + 1 for index, line in enumerate(lines) if line.startswith(b"    ") and line.endswith(b";\n")]
    reused = 0
    for typed in chance.sample(TYPED, 2):
        place = chance.choice(places)
        for length in sorted({len(typed), *chance.sample(range(1, len(typed)), 5)}):
            edited = b"".join([*lines[:place], b"    " + typed[:length] + b"\n", *lines[place:]])
            assert_like_a_fresh_document(session, path, edited)
            reused += session.analysis(path).linted.model is None
        lines.insert(place, b"    " + typed + b"\n")
    assert reused


def test_a_statement_is_analysed_only_when_it_is_finished():
    path, session = FIXTURES / "cases/fixes/scale.asc", EditorSession(Configuration)
    statement, analysed = b"int extra = (1 + 2) * 3;", []
    answers(session, path, path.read_bytes())
    for length in range(1, len(statement) + 1):
        session.edit(path, path.read_bytes().replace(b"for (", statement[:length] + b"\nfor (", 1))
        analysed += [statement[:length]] if session.analysis(path).linted.model else []
    assert analysed == [statement]


def test_an_earlier_version_is_not_reused_after_its_header_changed(tmp_path):
    path, header, session = tmp_path / "k.cpp", tmp_path / "size.h", EditorSession(Configuration)
    text = b"""#include "size.h"
        __aicore__ void Load(LocalTensor<float> ub, GlobalTensor<float> gm) { DataCopy(ub, gm, SIZE); }"""
    session.edit(header, b"constexpr int SIZE = 8;")
    assert answers(session, path, text) == []
    session.edit(header, b"constexpr int SIZE = 9;")
    assert [each.rule for each in answers(session, path, text)] == ["truncated-copy"]


def test_functions_that_an_edit_left_alone_are_not_lowered_again():
    path, session = FIXTURES / "cases/fixes/scale.asc", EditorSession(Configuration)

    def bodies(data):
        session.edit(path, data)
        return {function.name: function.body for function in session.analysis(path).linted.model.functions}

    before = bodies(path.read_bytes())
    after = bodies(b"\n" + path.read_bytes().replace(b"pipe_.InitBuffer", b" pipe_.InitBuffer"))
    assert [name for name in before if before[name] is not after[name]] == ["Init"]


TWO_COPIES = b"""__aicore__ void Load(LocalTensor<float> ub, GlobalTensor<float> gm, bool ready)
{
    DataCopy(ub, gm, 9);
    if (ready) {
        DataCopy(ub[64], gm, 9);
    }
}
__aicore__ void Other(TPipe pipe, TBuf<TPosition::VECCALC> buffer)
{
    pipe.InitBuffer(buffer, 1024);
}
"""


def lines_reported(session, path, data):
    return [each.location.start.line for each in answers(session, path, data) if each.rule == "truncated-copy"]


@pytest.fixture
def opened(tmp_path):
    session, path = EditorSession(Configuration), tmp_path / "k.cpp"
    assert lines_reported(session, path, TWO_COPIES) == [3, 5]
    return session, path


@pytest.mark.parametrize("typed", [b"i", b"int n = (1 +", b"for (int i = 0; i < 4; i++) {"])
def test_findings_and_hints_move_with_the_text_while_a_statement_is_typed(opened, typed):
    assert lines_reported(*opened, TWO_COPIES.replace(b"    if", b"    " + typed + b"\n    if")) == [3, 6]
    assert hints(*opened) == [(11, "pipe.InitBuffer(buffer, 1024)", 1024, 1024)]


def test_no_finding_stays_on_a_line_that_was_edited(opened):
    assert lines_reported(*opened, TWO_COPIES.replace(b"(ub, gm, 9)", b"(ub, gm, 9 *)")) == [5]


def test_a_function_that_is_opened_broken_has_no_findings(tmp_path):
    session, path = EditorSession(Configuration), tmp_path / "k.cpp"
    for typed in (b"int n = (", b"int n = (1 +"):
        assert lines_reported(session, path, TWO_COPIES.replace(b"    if", typed + b"\n    if")) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"1024", b"2048"),
        (b"(ready) {\n", b"(ready) {\n// kernlint: file-ignore[perf]\n"),
        (b"    }\n", b"#if X\n    }\n"),
    ],
)
def test_findings_are_not_kept_once_more_than_statements_of_one_function_change(opened, old, new):
    broken = TWO_COPIES.replace(b"    if", b"int n = (\n    if")
    assert lines_reported(*opened, broken) == [3, 6]
    assert lines_reported(*opened, broken.replace(old, new)) == []


def test_findings_are_not_kept_after_a_header_changed(tmp_path):
    path, header, session = tmp_path / "k.cpp", tmp_path / "size.h", EditorSession(Configuration)
    text = b'#include "size.h"\n' + TWO_COPIES.replace(b"9", b"SIZE")
    session.edit(header, b"constexpr int SIZE = 9;")
    assert lines_reported(session, path, text) == [4, 6]
    assert lines_reported(session, path, text.replace(b"    if", b"int n = (\n    if")) == [4, 7]
    assert path in session.edit(header, b"constexpr int SIZE = 8;")
    assert [diagnostic.rule for diagnostic in session.analysis(path).diagnostics] == ["unchecked-code"]


def test_no_fix_is_offered_in_a_function_that_is_being_typed_in():
    path, session = FIXTURES / "cases/fixes/scale.asc", EditorSession(Configuration)
    (finding,) = [each for each in answers(session, path, path.read_bytes()) if each.fixable]
    lines = path.read_bytes().splitlines(keepends=True)
    lines.insert(finding.location.end.line, b"int n = (\n")
    assert finding._replace(fixable=False)[:4] in [each[:4] for each in answers(session, path, b"".join(lines))]
    assert not any(each.fixable for each in session.analysis(path).diagnostics)
