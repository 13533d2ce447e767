"""The text of a profile's file, a piece at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import webencodings

from kernlint.analyzer.profile.model import ProfileError

MAX_LINE_CHARACTERS = 1 << 20

_PIECE_BYTES = 1 << 16
_WORKBOOKS = ("PK\x03\x04", "\\xd0\\xcf\x11")


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """Raises `OSError`, or `ProfileError` for what is not text. Every line end reads as a line feed."""
    with path.open("rb") as file:
        # Escapes, unlike a replacement character, keep two names in another encoding apart.
        pieces, _ = webencodings.iter_decode(iter(partial(file.read, _PIECE_BYTES), b""), "utf-8", "backslashreplace")
        start = next(pieces, "")
        if start.startswith(_WORKBOOKS):
            raise ProfileError("this is a workbook or an archive; save it as CSV, or unpack it")
        if "\0" in start[:4096]:
            raise ProfileError("the file is binary")
        if not start.strip():
            raise ProfileError("the file is empty")
        yield map(io.IncrementalNewlineDecoder(None, translate=True).decode, chain([start], pieces))


def lines_of(pieces: Iterator[str]) -> Iterator[str]:
    unfinished = ""
    for piece in pieces:
        *lines, unfinished = (unfinished + piece).split("\n")
        if len(unfinished) >= MAX_LINE_CHARACTERS:
            raise ProfileError("a line is longer than 1 MiB")
        yield from (f"{line}\n" for line in lines)
    if unfinished:
        yield unfinished
