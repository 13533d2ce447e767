"""Runs the installed `kernlint` command, and reads the `expect:` marks of fixtures."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "fixtures"
KERNLINT = str(Path(sys.executable).with_name("kernlint"))

_MARK = re.compile(rb"\bexpect: *([a-z0-9-]+(?: *, *[a-z0-9-]+)*)")


def kernlint(*arguments, cwd=None, stdin=None, env=None, timeout=600, **options):
    """The finished process. Its output is text, unless `stdin` is bytes. A traceback fails the test."""
    binary = isinstance(stdin, bytes)
    done = subprocess.run(
        [KERNLINT, *map(str, arguments)],
        cwd=cwd,
        input=stdin or (b"" if binary else ""),
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding=None if binary else "utf-8",
        timeout=timeout,
        **options,
    )
    assert "Traceback (most recent call last)" not in str(done.stderr), done.stderr
    return done


def findings(*arguments, **options):
    """The JSON array of a run that neither failed nor crashed."""
    done = kernlint("--output-format", "json", *arguments, **options)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return json.loads(done.stdout)


def reported(found):
    """Findings as (file, line, rule)."""
    return {(Path(entry["filename"]), entry["location"]["row"], entry["code"]) for entry in found}


def marks(path):
    """The `expect:` marks in a file or folder, as (file, line, rule)."""
    files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
    return {
        (file, number, name.strip())
        for file in files
        for number, line in enumerate(file.read_bytes().split(b"\n"), 1)
        for names in _MARK.findall(line)
        for name in names.decode().split(",")
    }


def require_tool(name):
    """The program's path. Without it the test is skipped, except in CI, which must run everything."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"`{name}` is not installed")
    return path
