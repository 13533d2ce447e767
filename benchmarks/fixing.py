"""The CPU time of `--fix` on the examples: the first time, and again with more and more already cached."""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def cpu_seconds(folder, *arguments):
    """Of the command, its compilers and the programs that it runs."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-m", "kernlint", *arguments], cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if "Applied" not in done.stdout or done.returncode:
        sys.exit(f"the examples were not all fixed:\n{done.stdout}{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def fix(folder):
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    (folder / "kernlint.toml").touch()
    return cpu_seconds(folder, "--fix", "--jobs", "1")


def main():
    # Builds and runs are keyed by their paths too, so a new folder finds only the simulator's runtime cached.
    with tempfile.TemporaryDirectory() as warm_up:
        fix(Path(warm_up, "examples"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "examples")
        first = fix(folder)
        with_verdicts = fix(folder)
        shutil.rmtree(folder / ".kernlint_cache")
        with_runs = fix(folder)
    for label, seconds in (("first", first), ("again, without verdicts", with_runs), ("again", with_verdicts)):
        print(f"{label:24} {seconds:6.2f} CPU s  {seconds / first:5.2f} of the first")


if __name__ == "__main__":
    main()
