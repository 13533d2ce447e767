"""Whole operators, and edited copies of them."""

import shutil

from support.command import FIXTURES, REPOSITORY

SOFTSIGN = REPOSITORY / "examples" / "softsign"
SHIFT = FIXTURES / "cases" / "operators" / "shift"
PICK_ROWS = FIXTURES / "operators" / "pick_rows"
COLUMN_MAX = FIXTURES / "operators" / "column_max"


def copied(operator, folder, *edits):
    """Each edit is (file, old, new)."""
    shutil.copytree(operator, folder, dirs_exist_ok=True)
    edit(folder, *edits)
    return folder


def edit(folder, *edits):
    for name, old, new in edits:
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))
