"""The flags of `kernlint PATH...`."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from kernlint.errors import UsageError, did_you_mean
from kernlint.settings.case_flags import add_case_arguments
from kernlint.settings.config import add_config_arguments
from kernlint.settings.model import OUTPUT_FORMATS, READERS
from kernlint.settings.output_flags import refuse_to_overwrite_source

_USAGE = """\
kernlint [PATH...] [--fix | --diff] [OPTION...]
       kernlint rule [NAME]            list the rules, or explain one
       kernlint sim PATH [--sweep]     run an operator: faults, cycles, bottleneck
       kernlint verify BEFORE AFTER    judge any edit
       kernlint profile PATH [PATH]    diagnose a profile, or compare two
       kernlint server                 language server on stdio"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        unknown = message.partition("unrecognized arguments: ")[2].partition(" ")[0].partition("=")[0]
        hint = did_you_mean(unknown, self._option_string_actions) if unknown else ""
        raise UsageError(message + (hint or "; see `kernlint --help`"))


def parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser("kernlint", _USAGE, "Lint and rewrite Ascend C and Triton kernels.", allow_abbrev=False)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files and folders (default: .), or - for stdin")
    parser.add_argument("-V", "--version", action="store_true", help="print the version")
    for add_group in (_add_fixing, _add_case, _add_rules, _add_files, _add_output, add_config_arguments, _add_running):
        add_group(parser)
    arguments = parser.parse_args(argv) if "--" in argv else parser.parse_intermixed_args(argv)
    arguments.fixes = arguments.fix or arguments.fix_only or arguments.diff
    if arguments.fix_report and not arguments.fixes:
        raise UsageError("--fix-report needs --fix or --diff")
    refuse_to_overwrite_source("--fix-report", arguments.fix_report)
    refuse_to_overwrite_source("--output-file", arguments.output_file)
    if arguments.includers is None:
        arguments.includers = bool(arguments.force_exclude)  # Hooks pass it, and are given only the changed files.
    if arguments.write_baseline and arguments.fixes:
        raise UsageError("--write-baseline cannot be combined with --fix or --diff")
    if arguments.vendor_judge and arguments.no_verify:
        raise UsageError("--vendor-judge cannot be combined with --no-verify")
    return arguments


def configuration_table(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags that stand for configuration keys, as such a table."""
    given = {key: getattr(arguments, key.replace("-", "_"), None) for key in READERS}
    table = {key: value for key, value in given.items() if value is not None}
    if arguments.per_file_ignores is not None:
        table["per-file-ignores"] = {}
        for pair in arguments.per_file_ignores:
            pattern, colon, rule = pair.rpartition(":")
            if not colon:
                raise UsageError(f"--per-file-ignores: expected PATTERN:RULE, not `{pair}`")
            table["per-file-ignores"].setdefault(pattern, []).append(rule)
    return table


def _add_fixing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("fixing (compiles and runs your kernels)").add_argument
    add("--fix", action=argparse.BooleanOptionalAction, help="apply the rewrites that are verified")
    add("--diff", action="store_true", help="print those rewrites instead of applying them")
    add("--fix-only", action="store_true", help="like --fix, without reporting what is left")
    add("--unsafe-fixes", action=argparse.BooleanOptionalAction, help="also apply rewrites that are unverified")
    add("--no-verify", action="store_true", help="run nothing, which leaves most rewrites unverified")
    add("--vendor-judge", action="store_true", help="run the configured `judge-command` to decide gains")
    add("--show-fixes", action="store_true", help="print each applied rewrite's diff under its evidence")
    add("--fix-report", type=Path, metavar="FILE", help="write the evidence and diffs as Markdown")


def _add_case(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser, tolerances=False)


def _add_rules(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("rules (by name, by group, or ALL)")
    for flag, text in {
        "--select": "run only these",
        "--extend-select": "run these as well",
        "--ignore": "do not run these",
        "--fixable": "fix only these",
        "--unfixable": "do not fix these",
    }.items():
        group.add_argument(flag, action="extend", type=_items, metavar="RULE,..", help=text)
    add = group.add_argument
    add("--per-file-ignores", action="extend", type=_items, metavar="PATTERN:RULE,..", help="ignore in some files")
    add("--preview", action=argparse.BooleanOptionalAction, help="accepted as in ruff; no rule is in preview")
    add("--baseline", metavar="FILE", help="do not report the findings recorded in this file")
    add("--write-baseline", type=Path, metavar="FILE", help="record the present findings in this file")
    add("--profile", type=Path, metavar="PATH", help="order findings by a profile, and hold back fixes by it")


def _add_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("files").add_argument
    add("--exclude", action="extend", type=_items, metavar="PATTERN,..", help="skip these")
    add("--extend-exclude", action="extend", type=_items, metavar="PATTERN,..", help="skip these as well")
    add("--force-exclude", action=argparse.BooleanOptionalAction, help="skip excluded files even if they are named")
    add(
        "--includers",
        action=argparse.BooleanOptionalAction,
        help="also check the files that include these (the default with --force-exclude)",
    )
    add("--respect-gitignore", action=argparse.BooleanOptionalAction, help="skip what git ignores (the default)")
    add("--stdin-filename", metavar="FILE", help="the file that stdin stands for")


def _add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--output-format", choices=OUTPUT_FORMATS, metavar="FORMAT", help=", ".join(OUTPUT_FORMATS))
    add("-o", "--output-file", type=Path, metavar="FILE", help="write the findings here instead of to stdout")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--color", choices=("auto", "always", "never"), default="auto")
    add("-q", "--quiet", action="store_true", help="print the findings and nothing else")
    add("-s", "--silent", action="store_true", help="print nothing but errors")
    add("-v", "--verbose", action="store_true", help="list unparsed functions, and every launch of a fix")
    add("--show-files", action="store_true", help="list the files that would be read")
    add("--show-settings", action="store_true", help="print the settings of the first file")


def _add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("-j", "--jobs", type=_count, metavar="N", help="how many cores to use (default: all)")
    add("-n", "--no-cache", action="store_true", help="neither read nor write the cache")
    add("--cache-dir", metavar="FOLDER", help="where the cache is kept")
    add("-e", "--exit-zero", action="store_true", help="exit with 0 even if there are findings")
    add("--exit-non-zero-on-fix", action="store_true", help="exit with 1 if a file was rewritten")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not `{text}`")
    return int(text)
