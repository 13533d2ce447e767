"""The shipped editor set-ups, Neovim's in a real Neovim."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

from support.command import FIXTURES, KERNLINT, REPOSITORY, findings, require_tool

EDITORS = REPOSITORY / "editors"


def test_neovim_shows_a_finding_after_an_emoji_and_applies_its_verified_fix(tmp_path):
    nvim = require_tool("nvim")
    shutil.copy(FIXTURES / "cases/fixes/host.h", tmp_path)
    kernel = tmp_path / "scale.asc"
    source = (FIXTURES / "cases/fixes/scale.asc").read_text()
    kernel.write_text(source.replace("pipe_.InitBuffer(inQueue_", "/* 中文😀 */ pipe_.InitBuffer(inQueue_"), "utf-8")
    [finding] = findings("--select", "single-buffered-queue", cwd=tmp_path)
    line = kernel.read_text("utf-8").split("\n")[finding["location"]["row"] - 1]

    script = [Path(__file__).with_name("neovim_session.lua"), EDITORS / "neovim/kernlint.lua", kernel, finding["code"]]
    path = f"{Path(KERNLINT).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "XDG_STATE_HOME": str(tmp_path / "state")}
    done = subprocess.run(
        [nvim, "--clean", "--headless", "-l", *script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen["filetype"], seen["count"]) == ("cpp", 1)
    assert seen["text"] == line[finding["location"]["column"] - 1 : finding["end_location"]["column"] - 1]
    assert "; verified: " in seen["messages"][0]
    assert "/* 中文😀 */ pipe_.InitBuffer(inQueue_, 2," in kernel.read_text("utf-8")


def test_helix_and_vs_code_map_both_suffixes():
    helix = tomllib.loads((EDITORS / "helix/languages.toml").read_text())
    assert {"asc", "cce"} <= set(helix["language"][0]["file-types"])
    assert all("kernlint" in language["language-servers"] for language in helix["language"])
    extension = json.loads((EDITORS / "vscode/package.json").read_text())
    assert extension["contributes"]["languages"] == [{"id": "cpp", "extensions": [".asc", ".cce"]}]
    assert extension["version"] == tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
