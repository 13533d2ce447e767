"""The streaming example program, and edits of it."""

import shutil

from support.command import FIXTURES

CASES = FIXTURES / "cases" / "fixes"
SCALE = (CASES / "scale.asc").read_text()
HOST_TILED = (CASES / "scale_host_tiled.asc").read_text()
DOUBLED = ("Queue_, 1,", "Queue_, 2,")
# With a computed length there are no shapes to sweep, which makes a verification quick. The last tile is short.
ONE_SHAPE = ("Arg(argc, argv, 1, 65536)", "40000 + 3")


def edited(text, *replacements):
    for old, new in replacements:
        assert old in text, old
        text = text.replace(old, new)
    return text


def after(anchor, addition):
    return anchor, f"{anchor}\n{addition}"


def before(anchor, addition):
    return anchor, f"{addition}\n{anchor}"


def program(folder, text, name="kernel.asc"):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(CASES / "host.h", folder)
    (folder / name).write_text(text)
    return folder / name
