"""The server reuses work between versions of a document. That must never show in its answers."""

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


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.name)
def test_an_edited_document_has_the_findings_of_a_fresh_one(path):
    chance = random.Random(path.name)
    session, original = EditorSession(Configuration), path.read_bytes()
    first = answers(session, path, original)
    for _ in range(4):
        lines = original.splitlines(keepends=True)
        lines.insert(chance.randrange(len(lines)), chance.choice(INSERTIONS))
        edited = b"".join(lines)
        assert answers(session, path, edited) == answers(EditorSession(Configuration), path, edited)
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
            fresh = EditorSession(Configuration)
            assert answers(session, path, edited) == answers(fresh, path, edited), edited.decode()
            assert hints(session, path) == hints(fresh, path)
            reused += session.analysis(path).linted.model is None
        lines.insert(place, b"    " + typed + b"\n")
    assert reused


def test_a_statement_is_analysed_when_it_is_begun_and_when_it_is_finished():
    path, session = FIXTURES / "cases/fixes/scale.asc", EditorSession(Configuration)
    statement, analysed = b"int extra = (1 + 2) * 3;", []
    for length in range(len(b"int extra"), len(statement) + 1):
        session.edit(path, path.read_bytes().replace(b"for (", statement[:length] + b"\nfor (", 1))
        analysed += [statement[:length]] if session.analysis(path).linted.model else []
    assert analysed == [b"int extra", statement]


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
