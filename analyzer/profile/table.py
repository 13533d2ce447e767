"""CSV files as people save them, read one row at a time and addressed by column name."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, compress, islice
from pathlib import Path

from kernlint.analyzer.profile.model import ProfileError
from kernlint.analyzer.profile.numbers import decimal_mark, parse_number
from kernlint.analyzer.profile.text import lines_of, open_text

MAX_TITLE_LINES = 50

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
_LIST_COLUMN = re.compile("shape|case|detail")
_TOTALS = ("total", "totals", "grand total", "\u5408\u8ba1", "\u603b\u8ba1")
_UNITS = ("", "ns", "us", "ms", "s", "kb", "gbs", "mhz", "cycles")
_NOT_A_NAME = re.compile(r"[\W_]+")


def column_key(name: str) -> str:
    """`Task Duration(us)`, `task_duration_us` and `TASK DURATION (µs)` are one column."""
    return _NOT_A_NAME.sub("", unicodedata.normalize("NFKC", name).casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


class CsvTable:
    """Raises `ProfileError`, with the line and the column, for whatever cannot be read without guessing."""

    def __init__(self, header: Sequence[str], delimiter: str, lines: Iterator[str], header_line: int) -> None:
        self.header = [name.strip() for name in header]
        while not self.header[-1]:
            self.header.pop()
        self.keys = [column_key(name) for name in self.header]
        self._header_line = header_line
        sample = list(islice(lines, _SAMPLE_ROWS))
        self.decimal_mark = self._decimal_mark(
            csv.reader(sample, delimiter=delimiter, skipinitialspace=True), delimiter
        )
        self._reader = csv.reader(chain(sample, lines), delimiter=delimiter, skipinitialspace=True)

    def _decimal_mark(self, rows: Iterable[Sequence[str]], delimiter: str) -> str | None:
        # A shape such as `4096,512` is no number.
        numeric = [not _LIST_COLUMN.search(key) for key in self.keys]
        cells = [cell for row in rows for cell in compress(row, numeric)]
        implied = "," if delimiter == ";" and any(re.search(r"\d,\d", cell) for cell in cells) else None
        return decimal_mark(cells) or implied

    def column(self, *names: str) -> int | None:
        """The index of the first of these names that the table has."""
        for key in map(column_key, names):
            if self.keys.count(key) > 1:
                raise ProfileError(f"the header has `{self.header[self.keys.index(key)]}` twice")
            if key in self.keys:
                return self.keys.index(key)
        return None

    def required(self, *names: str) -> int:
        column = self.column(*names)
        if column is None:
            raise ProfileError(f"the header has no {' or '.join(f'`{name}`' for name in names)} column")
        return column

    def __iter__(self) -> Iterator[list[str]]:
        """Rows of data, each as wide as the header, without a row of units above them or a total below."""
        count, total = 0, None
        for row in self._rows():
            if total:
                yield total
                total = None
            if count and row[0].strip().casefold() in _TOTALS:
                total = row
            elif count or not all(column_key(cell) in _UNITS for cell in row):
                count += 1
                yield row
        if not count:
            raise ProfileError("the table has a header but no rows")

    def _rows(self) -> Iterator[list[str]]:
        """Blank rows, remarks and repeated headers are skipped."""
        width, last_name = len(self.header), self.header[-1]
        for row in self._reader:
            if len(row) != width or not row[0] or row[0][0] == "#":
                filled = [index for index, cell in enumerate(row) if cell.strip()]
                if not filled or row[0].startswith("#") or (filled == [0] and width > 1):
                    continue
                if len(row) < width:
                    raise self.error(f"it has {len(row)} cells and the header has {width}; is the file cut short?")
                if filled[-1] >= width:
                    raise self.error(f"it has {filled[-1] + 1} cells and the header has {width}; is a comma unquoted?")
            if row[width - 1].strip() != last_name:
                yield row

    def text(self, row: Sequence[str], column: int | None) -> str:
        text = "" if column is None else row[column].strip().strip('"').strip()
        return "" if text.upper() in ("N/A", "NA") else text

    def number(self, row: Sequence[str], column: int | None) -> float | None:
        if column is None:
            return None
        try:
            return parse_number(row[column], self.decimal_mark)
        except ValueError as error:
            raise self.error(f"`{self.header[column]}` holds {row[column].strip()!r:.40}, which {error}") from None

    def error(self, message: str) -> ProfileError:
        return ProfileError(f"line {self._header_line + self._reader.line_num}: {message}")


@contextmanager
def open_table(path: Path, is_header: Callable[[Collection[str]], object]) -> Iterator[CsvTable | None]:
    """The table whose column keys `is_header` accepts, below any title; None if there is none."""
    with open_text(path) as pieces:
        try:
            yield _find_table(lines_of(pieces), is_header)
        except csv.Error as error:
            raise ProfileError(f"not valid CSV ({error}); is a quote left open?") from None


def _find_table(lines: Iterator[str], is_header: Callable[[Collection[str]], object]) -> CsvTable | None:
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        splits = [(mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True))) for mark in _DELIMITERS]
        for delimiter, cells in sorted(splits, key=lambda split: -len(split[1])):
            if is_header({column_key(cell) for cell in cells}):
                return CsvTable(cells, delimiter, lines, number)
    return None
