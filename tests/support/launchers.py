"""Runs `kernlint sim` on Triton files in this process, so that all tests share one start of torch and Triton."""

import json
import os
import shlex
import textwrap

import pytest

from kernlint.cli import main
from kernlint.simulator.triton.runner import missing_library

needs_torch = pytest.mark.skipif(bool(missing_library()) and os.environ.get("CI") != "true", reason=missing_library())

IMPORTS = "import torch\nimport triton\nimport triton.language as tl\n"


def write(path, text, imports=IMPORTS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(imports + textwrap.dedent(text))
    return path


def sim(capsys, path, flags=""):
    """The exit code, the JSON report, and the notes and errors."""
    code = main(["sim", str(path), "--output-format", "json", *shlex.split(flags)])
    out, err = capsys.readouterr()
    return code, json.loads(out) if out else None, err


def kinds(report):
    return [fault["kind"] for fault in report["faults"]]
