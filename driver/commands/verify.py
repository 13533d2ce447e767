"""`kernlint verify`: judge any edit by running the code before and after it."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from kernlint.analyzer.source import SourceError
from kernlint.config import add_config_arguments
from kernlint.errors import UsageError
from kernlint.fixers.evidence import Evidence, Verdict
from kernlint.reports.fixes import cycles_of
from kernlint.terminal import Printer
from kernlint.versions import as_change

_LAUNCHES_SHOWN = 6
_EXIT_CODES = {Verdict.VERIFIED: 0, Verdict.NO_GAIN: 1, Verdict.REFUTED: 1, Verdict.UNVERIFIED: 2}
_STYLES = {Verdict.VERIFIED: "bold green", Verdict.REFUTED: "bold red"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernlint verify",
        description="Compile and run two versions of Ascend C code, and say whether the second gives the same answer "
        "in fewer modelled cycles. Exits 0 on `verified`, 1 on `refuted` or `no-gain`, and 2 on `unverified`.",
    )
    add = parser.add_argument
    add("before", metavar="BEFORE", type=Path, help="the original file or directory")
    add("after", metavar="AFTER", type=Path, help="the edited file or directory")
    add("--output-format", choices=("full", "json"), default="full")
    add("--color", choices=("auto", "always", "never"), default="auto")
    add("-v", "--verbose", action="store_true", help="list every launch that was run")
    add_config_arguments(parser, vendor_judge=True)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_args(argv)
    change, names = as_change(arguments.before, arguments.after, arguments)
    from kernlint.fixers.verify.edit import judge_hand_edit

    try:
        evidence = judge_hand_edit(change, names)
    except SourceError as error:
        raise UsageError(f"{arguments.before} or {arguments.after}: {error}") from None
    if arguments.output_format == "json":
        print(json.dumps(_as_json(evidence), indent=2))
    else:
        _print(evidence, Printer(sys.stdout, arguments.color), None if arguments.verbose else _LAUNCHES_SHOWN)
    return _EXIT_CODES[evidence.verdict]


def _as_json(evidence: Evidence) -> dict[str, object]:
    fields = ("verdict", "reason", "cycles_before", "cycles_after", "launches", "notes")
    return {name: getattr(evidence, name) for name in fields}


def _print(evidence: Evidence, out: Printer, most_launches: int | None) -> None:
    out.line((f"{evidence.verdict}:", _STYLES.get(evidence.verdict, "bold yellow")), " ", evidence.reason)
    shown = evidence.launches[:most_launches]
    hidden = len(evidence.launches) - len(shown)
    facts = [("modelled cycles", cycles_of(evidence)), *(("note", note) for note in evidence.notes)]
    facts += [("launch", launch) for launch in shown]
    facts += [("launch", f"{hidden} more (-v lists them)")] * (hidden > 0)
    for label, text in facts:
        if text:
            out.line("  ", (f"{label}: ", "cyan"), text)
