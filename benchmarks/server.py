"""How soon diagnostics follow an edit, and whether the server's memory grows.

    python benchmarks/server.py KERNEL [--edits 1000]

It opens KERNEL in a real `kernlint server`, types a statement into it a character at a time, over and over, and waits
for the diagnostics of each version. The file on disk is not changed. Memory and CPU time are read from /proc.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any


class Client:
    """Just enough of the protocol, so that the client's own cost stays out of the figures."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        self.server = subprocess.Popen([sys.executable, "-m", "kernlint", "server"], stdin=pipe, stdout=pipe)

    def send(self, method: str, params: object, **fields: object) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Any:
        assert self.server.stdout
        headers = dict(line.split(b":") for line in iter(lambda: self.server.stdout.readline().strip(), b""))
        return json.loads(self.server.stdout.read(int(headers[b"Content-Length"])))

    def diagnostics(self, version: int) -> list[Any]:
        while (params := self.receive().get("params") or {}).get("version") != version:
            pass
        return list(params["diagnostics"])

    def cpu_ms(self) -> float:
        threads = Path(f"/proc/{self.server.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.server.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def keystrokes(text: str, is_python: bool) -> Iterator[str]:
    """Each version of the text while statements are typed before its loops. Most are half-typed code."""
    places = list(re.finditer(r"^[ \t]+(?=for\b)", text, re.MULTILINE)) or sys.exit("the kernel has no `for` loop")
    for number in count():
        place = places[number % len(places)]
        statement = f"probe{number} = (1 + {number}) * 2" if is_python else f"int probe{number} = (1 + {number}) * 2;"
        for length in range(1, len(statement) + 1):
            yield f"{text[: place.end()]}{statement[:length]}\n{text[place.start() :]}"


def percentiles(values: list[float]) -> str:
    cuts = statistics.quantiles(values, n=100)
    return f"median {cuts[49]:.0f} ms, 95th percentile {cuts[94]:.0f} ms, worst {max(values):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernel", type=Path)
    parser.add_argument("--edits", type=int, default=1000)
    arguments = parser.parse_args()
    text, uri = arguments.kernel.read_text("utf-8"), arguments.kernel.resolve().as_uri()

    client = Client()
    client.send("initialize", {"processId": None, "rootUri": None, "capabilities": {}}, id=1)
    client.receive()
    client.send("initialized", {})
    started = time.perf_counter()
    client.send("textDocument/didOpen", {"textDocument": {"uri": uri, "languageId": "cpp", "version": 0, "text": text}})
    found = client.diagnostics(0)
    print(f"{len(text.splitlines())} lines, {len(found)} findings, shown after {time.perf_counter() - started:.2f} s")

    wall, cpu, memory, crashes = [], [], [], 0
    for version, typed in enumerate(islice(keystrokes(text, arguments.kernel.suffix == ".py"), arguments.edits), 1):
        cpu_before, started = client.cpu_ms(), time.perf_counter()
        change = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": typed}]}
        client.send("textDocument/didChange", change)
        crashes += any(entry["code"] == "internal-error" for entry in client.diagnostics(version))
        wall.append((time.perf_counter() - started) * 1000)
        cpu.append(client.cpu_ms() - cpu_before)
        memory.append(client.resident_mb())
    client.send("shutdown", None, id=2)
    client.receive()
    client.send("exit", None)
    client.server.wait()

    fifth = len(memory) // 5
    print(f"edit to diagnostics: {percentiles(wall)}")
    print(f"server CPU per edit: {percentiles(cpu)}")
    print(
        "peak memory in each fifth of the edits:",
        *(f"{max(memory[n * fifth : (n + 1) * fifth]):.0f}" for n in range(5)),
        "MB",
    )
    print(f"{crashes} of {len(wall)} versions crashed the analysis")


if __name__ == "__main__":
    main()
