"""Time and memory of `kernlint profile` on synthetic `op_summary` files, beside a bare pass of Python's csv module.

python benchmarks/profile_reader.py [--rows 1000000]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

MEMORY_LIMIT_MB = 500
GROWTH_LIMIT = 12
"""For ten times the rows."""

_KERNELS = 300
_PIPES = (
    "aic_mac",
    "aic_scalar",
    "aic_mte1",
    "aic_mte2",
    "aic_fixpipe",
    "aiv_vec",
    "aiv_scalar",
    "aiv_mte2",
    "aiv_mte3",
)
_HEADER = (
    "Device_id,Model ID,Task ID,Stream ID,Op Name,OP Type,OP State,Task Type,Task Start Time(us),Task Duration(us),"
    "Task Wait Time(us),Block Dim,Mix Block Dim,HF32 Eligible,Input Shapes,Input Data Types,Input Formats,"
    "Output Shapes,Output Data Types,Output Formats,Context ID,aicore_time(us),aic_total_cycles,aic_icache_miss_rate,"
    "aiv_time(us),aiv_total_cycles,aiv_icache_miss_rate,cube_utilization(%),"
) + ",".join(f"{pipe}_time(us),{pipe}_ratio" for pipe in _PIPES)
_KERNLINT = "import sys; from kernlint.commands.profile import main; sys.exit(main(sys.argv[1:]))"
_BARE_CSV = "import csv, sys; sum(1 for _ in csv.reader(open(sys.argv[1])))"


def write_op_summary(path: Path, rows: int) -> None:
    rng = random.Random(1)
    counters = [",".join(f"{rng.uniform(0, 90):.3f},{rng.random():.3f}" for _ in _PIPES) for _ in range(997)]
    with path.open("w") as file:
        print(_HEADER, file=file)
        for row in range(rows):
            kernel, shape = rng.randrange(_KERNELS), f'"""{rng.randint(1, 4) * 512},4096"""'
            print(
                f"0,1,{row},2,aclnnOp{kernel}_Op{kernel}AiCore_Op{kernel},Op{kernel},dynamic,MIX_AIV,{row}.250\t,"
                f"{rng.uniform(5, 100):.3f},0.5,40,0,NO,{shape},FLOAT,ND,{shape},FLOAT,ND,N/A,"
                f"50.0,90000,0.001,50.0,90000,0.001,12.5,{counters[row % len(counters)]}",
                file=file,
            )


def measure(program: str, path: Path) -> tuple[float, float]:
    """CPU seconds and peak resident megabytes."""
    process = subprocess.Popen([sys.executable, "-c", program, path], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the run on {path} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    largest = parser.parse_args().rows
    results = []
    print(f"{'rows':>10} {'file MB':>8} {'CPU s':>7} {'x csv':>6} {'peak MB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "op_summary_synthetic.csv")
        for rows in (largest // 10, largest // 2, largest):
            write_op_summary(path, rows)
            (seconds, peak), (floor, _) = measure(_KERNLINT, path), measure(_BARE_CSV, path)
            print(f"{rows:10,} {path.stat().st_size / 1e6:8.0f} {seconds:7.1f} {seconds / floor:6.1f} {peak:8.0f}")
            results.append((seconds, peak))
    growth, peak = results[-1][0] / results[0][0], results[-1][1]
    print(f"ten times the rows took {growth:.1f} times as long")
    return int(growth > GROWTH_LIMIT or peak > MEMORY_LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
