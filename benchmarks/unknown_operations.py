"""Counts the traced operations that the model does not know, in a seeded sample of a library's kernel files.

    .venv/bin/python benchmarks/unknown_operations.py ops-nn/matmul ops-nn/conv --sample 60 [--held-out]

Each folder holds operators. One is held out if the first byte of its name's SHA-256 is a multiple of 3. An operation
is counted once for each place in the source, however often the traces reach it.
"""

import argparse
import hashlib
import random
from collections import Counter
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root


def kernel_files(families: list[Path], held_out: bool) -> list[Path]:
    operators = (each for family in families for each in sorted(family.iterdir()) if (each / "op_kernel").is_dir())
    chosen = (each for each in operators if (hashlib.sha256(each.name.encode()).digest()[0] % 3 == 0) == held_out)
    return [path for each in chosen for path in sorted((each / "op_kernel").rglob("*.h"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true", help="measure on those, and name no call")
    args = parser.parse_args()
    files = kernel_files([each.resolve() for each in args.families], args.held_out)
    files = sorted(random.Random(args.seed).sample(files, min(args.sample, len(files))))
    project = Project(find_root(files[0]) or files[0].parent)
    places: dict[tuple[Path, int, int], str] = {}
    visits: Counter[bool] = Counter()
    for path in files:
        unit = analyze(project.source(path), project, Options())
        for op in (op for kernel in (unit.kernels if unit else ()) for op in kernel.ops()):
            place = (op.node.file.source.path, op.node.start, op.node.end)
            places[place] = op.name if op.kind is OpKind.UNKNOWN else places.get(place, "")
            visits[op.kind is OpKind.UNKNOWN] += 1
    unknown = Counter(filter(None, places.values()))
    print(f"{len(files)} files: {unknown.total():,} of {len(places):,} operations are unknown", end=" ")
    print(f"({unknown.total() / len(places):.0%}), or {visits[True] / visits.total():.0%} counting every visit")
    if not args.held_out:
        print(", ".join(f"{name} {count}" for name, count in unknown.most_common(150)))


if __name__ == "__main__":
    main()
