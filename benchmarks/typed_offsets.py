"""How many GM offsets have a known type at every step of their computation.

    python benchmarks/typed_offsets.py FOLDER...

Each copy between GM and UB counts once, in the file where it is written, unless its offset is a constant.
"""

import sys
from collections import Counter
from pathlib import Path

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project, find_root


def main(folders: list[Path]) -> None:
    typed: dict[tuple[Path, int], bool] = {}
    origins: Counter[str] = Counter()
    project = Project(find_root(folders[0]) or folders[0])
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in CPP_SUFFIXES):
        unit = analyze(project.source(path), project, Options())
        for op in (op for kernel in (unit.kernels if unit else ()) for op in kernel.ops() if op.span.path == path):
            if op.copy and op.copy.gm.offset.const is None and (path, op.node.start) not in typed:
                untyped = [part for part in op.copy.gm.offset.walk() if part.type is None]
                typed[path, op.node.start] = not untyped
                origins.update({repr(part) for part in untyped if all(arg.type for arg in part.args)})
    print(f"{sum(typed.values())} of {len(typed)} offsets are fully typed")
    print("the types are most often lost at:", ", ".join(f"{name} ({n})" for name, n in origins.most_common(12)))


if __name__ == "__main__":
    main([Path(argument).resolve() for argument in sys.argv[1:]])
