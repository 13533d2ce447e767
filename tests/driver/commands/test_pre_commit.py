"""The hooks, under real pre-commit and real git commits."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command import KERNLINT, REPOSITORY, findings, require_tool
from support.samples import ASCEND, FIXABLE_TRITON, TRITON, depth_header, write_tree

# `language: system` uses the kernlint under test. Everything else comes from the shipped manifest.
CONFIG = """\
repos:
  - repo: {hooks}
    rev: {revision}
    hooks:
      - {{id: kernlint, language: system, args: [--output-format=concise]}}
      - {{id: kernlint-fix, language: system, stages: [manual]}}
"""


@pytest.fixture
def shell(tmp_path):
    """Runs a command line in a repository that has the hooks installed."""
    require_tool("git")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
        "PATH": f"{Path(KERNLINT).parent}{os.pathsep}{os.environ['PATH']}",
        "PRE_COMMIT_HOME": str(tmp_path / "home"),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }

    def run(command, folder="project"):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, shell=True, cwd=tmp_path / folder, env=environment, **options)

    write_tree(tmp_path, {"gitconfig": "[user]\nname = test\nemail = test@example.invalid\n", "hooks/README": ""})
    shutil.copy(REPOSITORY / ".pre-commit-hooks.yaml", tmp_path / "hooks")
    revision = run("git init -q && git add . && git commit -qm hooks && git rev-parse HEAD", "hooks").stdout.split()[-1]
    write_tree(
        tmp_path, {"project/.pre-commit-config.yaml": CONFIG.format(hooks=tmp_path / "hooks", revision=revision)}
    )
    assert run("git init -q && pre-commit install").returncode == 0
    return run


def test_a_commit_is_refused_then_fixed_then_accepted(shell, tmp_path):
    files = {"k.py": FIXABLE_TRITON, "vendor/theirs.py": TRITON, "kernlint.toml": 'exclude = ["vendor"]'}
    project = write_tree(tmp_path / "project", files)
    refused = shell("git add . && git commit -m kernel")
    assert refused.returncode == 1
    assert "missing-do-not-specialize [*]" in refused.stdout

    fixed = shell("pre-commit run kernlint-fix --hook-stage manual")
    assert "files were modified by this hook" in fixed.stdout
    assert "do_not_specialize=" in (project / "k.py").read_text()

    accepted = shell("git add . && git commit -m kernel")
    assert accepted.returncode == 0, accepted.stdout
    assert shell("git status --short").stdout == ""


def test_the_hook_sees_every_kernel_file_and_a_lone_header_as_a_whole_run_does(shell, tmp_path):
    kernels = dict.fromkeys(["op/k.asc", "op/k.cce", "op/k.h"], ASCEND)
    others = {"key.asc": "-----BEGIN PGP MESSAGE-----\n" + ASCEND, "manual.asc": "= Manual\n\n" + ASCEND}
    project = write_tree(tmp_path / "project", kernels | others | {"common/depth.h": depth_header(1)})
    output = shell("git add . && git commit -m kernels").stdout
    reported = [line for line in output.splitlines() if "single-buffered-queue" in line]
    assert [line.partition(":")[0] for line in reported] == list(kernels)
    assert reported[-1] in shell("pre-commit run kernlint --files op/k.h").stdout
    assert findings("--no-cache", "op/k.h", cwd=project) == findings("--no-cache", cwd=project)[-1:]
