"""`kernlint rule`: list the rules, or explain one."""

import argparse
import sys
from pathlib import Path

from kernlint.checks.registry import Group, Rule, all_rules
from kernlint.errors import UsageError, did_you_mean
from kernlint.linting.file import has_fix
from kernlint.reports.pages import page_of, write_pages
from kernlint.reports.structured import dump
from kernlint.settings.selection import NOTICES
from kernlint.terminal import LineWriter


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="kernlint rule", description="List the rules, or explain one.")
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_argument("--all", action="store_true", help="explain every rule")
    parser.add_argument("--output-format", choices=("text", "json"), default="text")
    parser.add_argument("--write-docs", type=Path, metavar="FOLDER", help="write every page as Markdown")
    arguments = parser.parse_args(argv)
    rules = all_rules()
    if (name := arguments.name) in NOTICES:
        page = f"# {name}\n\n{NOTICES[name]}"
        explained = {"code": name, "name": name, "explanation": page}
        print(dump(explained) if arguments.output_format == "json" else page, end="")
        return 0
    if arguments.name and arguments.name not in rules:
        raise UsageError(f"unknown rule `{arguments.name}`{did_you_mean(arguments.name, rules)}")
    chosen = [rules[arguments.name]] if arguments.name else list(rules.values())
    if arguments.write_docs:
        write_pages(list(rules.values()), arguments.write_docs)
    elif arguments.output_format == "json":
        described = [_described(rule) for rule in chosen]
        sys.stdout.write(dump(described[0] if arguments.name else described))
    elif arguments.name or arguments.all:
        _show_markdown("\n".join(map(page_of, chosen)))
    else:
        _list(chosen)
    return 0


def _described(rule: Rule) -> dict[str, object]:
    return {
        "code": rule.name,
        "name": rule.name,
        "group": rule.group,
        "language": rule.language,
        "targets": rule.targets,
        "default": rule.group is not Group.PEDANTIC,
        "fixable": has_fix(rule),
        "summary": rule.summary,
        "explanation": rule.page,
    }


def _list(rules: list[Rule]) -> None:
    out = LineWriter(sys.stdout)
    width = max((len(rule.name) for rule in rules), default=0)
    for rule in rules:
        fix = ("[*] " if has_fix(rule) else "    ", "cyan")
        out.line((f"{rule.name:{width}}  ", "bold"), f"{rule.group:12} {rule.language:7} ", fix, rule.summary)


def _show_markdown(text: str) -> None:
    if not sys.stdout.isatty():
        sys.stdout.write(text)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(text))
