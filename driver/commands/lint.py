"""`kernlint PATH...`"""

import argparse
import sys

from kernlint.analyzer.project import Project
from kernlint.config import Configuration, add_config_arguments
from kernlint.discovery import discover
from kernlint.linting import lint_file
from kernlint.reports import structured, text
from kernlint.terminal import Printer


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="kernlint")
    parser.add_argument("paths", nargs="*", default=["."])
    parser.add_argument("--select", type=lambda value: value.split(","))
    parser.add_argument("--ignore", type=lambda value: value.split(","))
    parser.add_argument("--output-format", default="full")
    parser.add_argument("--no-cache", action="store_true")
    add_config_arguments(parser)
    arguments = parser.parse_args(argv)
    flags = {key: getattr(arguments, key) for key in ("select", "ignore", "target") if getattr(arguments, key)}
    jobs = discover(arguments.paths, Configuration(arguments.config, isolated=arguments.isolated, flags=flags))
    projects = {job.root: Project(job.root) for job in jobs}
    found = [diagnostic for job in jobs for diagnostic in lint_file(job, projects[job.root]).diagnostics]
    if arguments.output_format == "json":
        sys.stdout.write(structured.as_json(found))
    else:
        (text.write_full if arguments.output_format == "full" else text.write_concise)(found, Printer(sys.stdout))
    return int(bool(found))
