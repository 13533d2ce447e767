"""The server reuses work between versions of a document. That must never show in its answers."""

import random

import pytest
from support.command import FIXTURES

from kernlint.server.session import EditorSession
from kernlint.settings.config import Configuration

KERNELS = sorted([*(FIXTURES / "cases/ascend").glob("*.bad.cpp"), *(FIXTURES / "cases/fixes").glob("*.asc")])
INSERTIONS = [b"\n", b"// note\n", b"int extra = 1;\n", b"int half_typed = (\n", b"}\n", b"#if X\n", b"#endif\n"]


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


def test_functions_that_an_edit_left_alone_are_not_lowered_again():
    path, session = FIXTURES / "cases/fixes/scale.asc", EditorSession(Configuration)

    def bodies(data):
        session.edit(path, data)
        return {function.name: function.body for function in session.analysis(path).linted.model.functions}

    before = bodies(path.read_bytes())
    after = bodies(b"\n" + path.read_bytes().replace(b"pipe_.InitBuffer", b" pipe_.InitBuffer"))
    assert [name for name in before if before[name] is not after[name]] == ["Init"]
