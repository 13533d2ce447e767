"""`kernlint verify`: judge any edit by running the code before and after it."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.source import SourceError
from kernlint.errors import UsageError
from kernlint.reports.fixes import cycles_of
from kernlint.settings.case_flags import add_case_arguments
from kernlint.settings.config import add_config_arguments
from kernlint.simulator.run_cache import run_cache
from kernlint.terminal import LineWriter
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifying.changes import as_change, since_revision

_LAUNCHES_SHOWN = 6
_EXIT_CODES = {Verdict.VERIFIED: 0, Verdict.NO_GAIN: 1, Verdict.REFUTED: 1, Verdict.UNVERIFIED: 2}
_STYLES = {Verdict.VERIFIED: "bold green", Verdict.REFUTED: "bold red"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernlint verify",
        usage="kernlint verify [OPTIONS] BEFORE AFTER\n       kernlint verify [OPTIONS] --base REV [PATH]",
        description="Compile and run two versions of Ascend C code, and say whether the second gives the same answer "
        "in fewer modelled cycles. Two versions of a Triton file run through its launchers, and need only give the "
        "same answer. Exits 0 on `verified`, 1 on `refuted` or `no-gain`, and 2 on `unverified`.",
    )
    add = parser.add_argument
    add("paths", metavar="PATH", type=Path, nargs="*", help="the original file or directory, then the edited one")
    add("--base", metavar="REV", help="judge the working tree, or one PATH in it, against this git revision")
    add("--output-format", choices=("full", "json"), default="full")
    add("--color", choices=("auto", "always", "never"), default="auto")
    add("-v", "--verbose", action="store_true", help="list every launch that was run")
    add("-n", "--no-cache", action="store_true", help="run everything again, and keep no run")
    add_case_arguments(parser)
    add_config_arguments(parser, vendor_judge=True)
    return parser


def main(argv: Sequence[str]) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv) if "--" in argv else parser.parse_intermixed_args(argv)
    paths = arguments.paths
    if arguments.base is None and len(paths) == 2:
        change, names = as_change(paths[0], paths[1], arguments)
    elif arguments.base is not None and len(paths) <= 1:
        change, names = since_revision(arguments.base, paths[0] if paths else Path(), arguments), {}
    else:
        parser.error("give BEFORE and AFTER, or --base REV and at most one PATH")
    from kernlint.verifier.hand_edit import verify_hand_edit

    try:
        with run_cache(persistent=not arguments.no_cache) as runs:
            evidence = verify_hand_edit(replace(change, runs=runs), names)
    except SourceError as error:
        raise UsageError(f"{' or '.join(map(str, paths)) or '.'}: {error}") from None
    if arguments.output_format == "json":
        print(json.dumps(_as_json(evidence), indent=2))
    else:
        _print(evidence, LineWriter(sys.stdout, arguments.color), None if arguments.verbose else _LAUNCHES_SHOWN)
    return _EXIT_CODES[evidence.verdict]


def _as_json(evidence: Evidence) -> dict[str, object]:
    fields = ("verdict", "reason", "cycles_before", "cycles_after", "gain_range", "launches", "notes")
    return {name: getattr(evidence, name) for name in fields}


def _print(evidence: Evidence, out: LineWriter, most_launches: int | None) -> None:
    out.line((f"{evidence.verdict}:", _STYLES.get(evidence.verdict, "bold yellow")), " ", evidence.reason)
    shown = evidence.launches[:most_launches]
    hidden = len(evidence.launches) - len(shown)
    facts = [("modelled cycles", cycles_of(evidence)), *(("note", note) for note in evidence.notes)]
    facts += [("launch", launch) for launch in shown]
    facts += [("launch", f"{hidden} more (-v lists them)")] * (hidden > 0)
    for label, text in facts:
        if text:
            out.line("  ", (f"{label}: ", "cyan"), text)
