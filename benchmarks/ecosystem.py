"""How the findings on two pinned wheels differ from the recorded ones. Run it after changing a rule.

    python benchmarks/ecosystem.py [--update]

The wheels are downloaded to build/ecosystem and unpacked. Nothing in them is installed, built or run, and their
licences keep them out of this repository: only the counts per rule are recorded. Exits with 1 if a count changed.
Findings that differ from the previous run on this machine are listed.
"""

import argparse
import json
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

WHEELS = ("flag-gems==5.0.2", "vllm-ascend==0.23.0")
PLATFORM = ("--python-version", "3.11", "--platform", "manylinux_2_34_x86_64")
RECORD = Path(__file__).with_suffix(".json")
DOWNLOADS = Path(__file__).resolve().parents[1] / "build" / "ecosystem"


def unpacked(requirement: str) -> Path:
    folder = DOWNLOADS / requirement.replace("==", "-")
    marker = folder / "kernlint.toml"  # Also makes the folder a project of its own.
    if not marker.exists():
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", *PLATFORM, "--dest", str(folder)]
        subprocess.run([sys.executable, "-m", "pip", *download, requirement], check=True)
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
            wheel.extractall(folder)
        marker.write_text("respect-gitignore = false\n")
    return folder


def lint(folder: Path) -> list[tuple[str, str]]:
    """Each finding's rule and place."""
    command = [sys.executable, "-m", "kernlint", "--output-format", "json", "--exit-zero", "--no-cache", "."]
    report = json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
    return [
        (each["code"], f"{Path(each['filename']).relative_to(folder)}:{each['location']['row']}") for each in report
    ]


def list_differences(folder: Path, findings: list[tuple[str, str]]) -> None:
    previous, lines = folder / "findings.txt", {f"{place} {rule}" for rule, place in findings}
    before = set(previous.read_text().splitlines()) if previous.exists() else lines
    for line in sorted(before ^ lines):
        print(f"  {'+' if line in lines else '-'} {line}")
    previous.write_text("\n".join(sorted(lines)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--update", action="store_true", help="record the new counts")
    update = parser.parse_args().update
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    counts = {}
    for requirement in WHEELS:
        print(requirement)
        folder = unpacked(requirement)
        findings = lint(folder)
        list_differences(folder, findings)
        now = counts[requirement] = dict(sorted(Counter(rule for rule, _ in findings).items()))
        before = recorded.get(requirement, {})
        for rule in sorted({*before, *now}):
            change = now.get(rule, 0) - before.get(rule, 0)
            print(f"  {rule:32}{now.get(rule, 0):6}" + (f" ({change:+})" if change else ""))
    if update:
        RECORD.write_text(json.dumps(counts, indent=2) + "\n")
    return int(counts != recorded and not update)


if __name__ == "__main__":
    sys.exit(main())
