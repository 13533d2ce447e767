"""How the time to lint one file grows with its size, up to the limit on file size, under a 2 GB cap.

    python benchmarks/large_file.py KERNEL

The file is made of copies of KERNEL, each with functions and classes of its own, so every copy is analysed in full.
"""

import argparse
import re
import resource
import tempfile
from pathlib import Path

from lint import KERNLINT, measure

from kernlint.analyzer.project import MAX_FILE_BYTES

DEFINED = re.compile(r"\b(?:class|struct|def|void|constexpr \w+) (\w+)")


def copies(text: str, size: int) -> bytes:
    names = re.compile(rf"\b(?:{'|'.join(DEFINED.findall(text))})\b")
    whole, number = bytearray(), 0
    while len(whole) + len(copy := names.sub(rf"\g<0>_{number}", text).encode()) <= size:
        whole += copy
        number += 1
    return bytes(whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernel", type=Path)
    kernel = parser.parse_args().kernel
    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
    with tempfile.TemporaryDirectory() as folder:
        path, before = Path(folder, kernel.name), None
        for size in (MAX_FILE_BYTES // 100, MAX_FILE_BYTES // 10, MAX_FILE_BYTES):
            path.write_bytes(copies(kernel.read_text(), size))
            cost = measure([*KERNLINT, "--no-cache"], [path], folder)
            growth = f", {cost.wall / before:.1f} times the one before" if before else ""
            print(
                f"{path.stat().st_size / 1e6:5.2f} MB: {cost.wall:5.1f} s, {cost.peak_mb:4.0f} MB{growth}", flush=True
            )
            before = cost.wall


if __name__ == "__main__":
    main()
