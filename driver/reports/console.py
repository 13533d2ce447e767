"""Sends each part of a lint run's output to its stream."""

from __future__ import annotations

import argparse
import io
import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from kernlint.errors import UsageError
from kernlint.linting.diagnostics import Diagnostic, FileResult
from kernlint.reports import structured, text
from kernlint.terminal import LineWriter, plural, relative

if TYPE_CHECKING:
    from kernlint.fixing.outcomes import Fix
    from kernlint.fixing.totals import OperatorTotal

_FOR_PEOPLE = ("full", "concise")


class Reporter:
    """Keeps other output off stdout when that holds a diff, fixed source or a structured format."""

    def __init__(self, arguments: argparse.Namespace, output_format: str, *, stdout_is_taken: bool) -> None:
        if arguments.statistics and output_format not in (*_FOR_PEOPLE, "json"):
            raise UsageError(f"--statistics has no {output_format} form; use full, concise or json")
        self._arguments = arguments
        self._format = output_format
        self._stream = sys.stderr if stdout_is_taken else sys.stdout
        self.quiet = arguments.quiet or arguments.silent
        self._remarks = self._stream if output_format in _FOR_PEOPLE else sys.stderr

    def findings(self, diagnostics: Sequence[Diagnostic]) -> None:
        if self._arguments.output_file:
            from kernlint.atomic_files import write_file

            buffer = io.StringIO()
            self._render(diagnostics, buffer)
            write_file(self._arguments.output_file, buffer.getvalue().encode())
        elif not self._arguments.silent:
            self._render(diagnostics, self._stream)

    def failures(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Reports the files that could not be checked, in runs that print no findings."""
        text.write_concise([entry for entry in diagnostics if entry.is_failure], self._printer(sys.stderr))

    def evidence(self, fixes: Sequence[Fix]) -> None:
        from kernlint.reports.fixes import write_evidence

        if not self.quiet:
            flags = self._arguments
            out = self._printer(self._remarks)
            write_evidence(fixes, out, written=not flags.diff, verbose=flags.verbose, with_diffs=flags.show_fixes)

    def totals(self, totals: Sequence[OperatorTotal]) -> None:
        from kernlint.reports.fixes import total_text

        for each in () if self.quiet else totals:
            self._printer(self._remarks).line((relative(each.operator), "bold"), f": {total_text(each)}")

    def diff(self, fixes: Sequence[Fix]) -> None:
        from kernlint.fixing.outcomes import net_changes
        from kernlint.reports.fixes import unified_diff, write_diff

        if sys.stdout.isatty() or self._arguments.color == "always":
            write_diff(net_changes(fixes), self._printer(sys.stdout))
        else:
            sys.stdout.buffer.write(unified_diff(net_changes(fixes)))

    def unparsed(self, results: Sequence[FileResult]) -> None:
        out = self._printer(sys.stderr)
        for result in results:
            for location in result.unparsed:
                out.line(f"{text.place(location)}: skipped what could not be parsed: {location.line_text.strip()[:80]}")
        kernels = plural(sum(result.is_kernel for result in results), "kernel file")
        skipping = sum(bool(result.unparsed) for result in results)
        out.line(f"Read {plural(len(results), 'file')}: {kernels}, {skipping} with a function that was skipped.")

    def summary(self, diagnostics: Sequence[Diagnostic], fixes: Sequence[Fix], results: Sequence[FileResult]) -> None:
        flags = self._arguments
        if self.quiet or (self._format not in _FOR_PEOPLE and not fixes):
            return
        out = self._printer(self._remarks)
        if fixes:
            out.line(_tally(fixes, written=not flags.diff))
        if flags.diff or flags.fix_only:
            return
        files = plural(sum(result.is_kernel for result in results), "file")
        out.line(f"Analysed {plural(sum(result.kernel_count for result in results), 'kernel')} in {files}.")
        if (skipped := sum(len(result.unparsed) for result in results)) and not flags.verbose:
            out.line(f"Skipped {plural(skipped, 'function')} that could not be parsed (-v says which).")
        if diagnostics:
            out.line(f"{plural(len(diagnostics), 'finding')}{' left' if fixes else ''}.")
        else:
            out.line(("No findings left." if fixes else "All checks passed!", "green"))
        if not flags.fixes and (fixable := sum(diagnostic.fixable for diagnostic in diagnostics)):
            out.line(("[*] ", "cyan"), f"`--fix` tries to rewrite {fixable}, and applies what it can verify.")

    def _printer(self, stream: TextIO) -> LineWriter:
        return LineWriter(stream, self._arguments.color)

    def _render(self, diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
        if self._format in _FOR_PEOPLE:
            write = text.write_full if self._format == "full" else text.write_concise
            (text.write_statistics if self._arguments.statistics else write)(diagnostics, self._printer(stream))
        elif self._arguments.statistics:
            stream.write(structured.statistics_as_json(diagnostics))
        elif self._format == "sarif":
            from kernlint.reports.sarif import as_sarif

            stream.write(as_sarif(diagnostics))
        else:
            stream.write(structured.FORMATS[self._format](diagnostics))


def _tally(fixes: Sequence[Fix], *, written: bool) -> str:
    def counted(chosen: Sequence[Fix]) -> str:
        counts = Counter("not written" if fix.unwritten else fix.status for fix in chosen)
        return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))

    applied, others = [fix for fix in fixes if fix.applied], [fix for fix in fixes if not fix.applied]
    tally = f"{'Applied' if written else 'Would apply'} {plural(len(applied), 'fix')}"
    tally += f" ({counted(applied)})." if applied else "."
    return tally + (f" Not applied: {counted(others)}." if others else "")
