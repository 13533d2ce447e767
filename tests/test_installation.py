"""The wheel holds everything that a verified fix needs."""

import shutil
import subprocess
import sys
import zipfile

from support.command import REPOSITORY

SOURCE_FOLDERS = ("analyzer", "checks", "driver", "fixers", "launches", "simulator", "verifier")


def test_the_wheel_holds_every_source_file_and_verifies_a_fix(tmp_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    for folder in SOURCE_FOLDERS:
        shutil.copytree(REPOSITORY / folder, checkout / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, checkout)
    sources = [path.relative_to(checkout) for folder in SOURCE_FOLDERS for path in (checkout / folder).rglob("*.*")]
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, checkout]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
        wheel.extractall(site)
    assert packed == {f"kernlint/{path.as_posix().removeprefix('driver/')}" for path in sources}

    examples = shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    script = "import sys, kernlint.cli as cli; assert cli.__file__.startswith(sys.argv.pop(1)); sys.exit(cli.main())"
    script = f"import sys; sys.path.insert(0, {str(site)!r}); {script}"
    command = [sys.executable, "-c", script, str(site), "scale.asc", "--fix"]
    done = subprocess.run(command, cwd=examples, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "verified" in done.stdout + done.stderr
    assert "InitBuffer(inQueue_, 2," in (examples / "scale.asc").read_text()
