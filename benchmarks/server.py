"""The server's CPU time for each keystroke, and whether its memory grows.

    python benchmarks/server.py KERNEL... [--edits 500]

It opens each KERNEL in a real `kernlint server`, types statements into it a character at a time, and waits for the
diagnostics of each version. The file on disk is not changed. Memory and CPU time are read from /proc.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

BUDGET_MS = 100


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
    """Each version of the text while statements are typed before its `for`s, or else its `if`s. Most are half-typed."""
    found = (list(re.finditer(rf"^[ \t]+(?={word}\b)", text, re.MULTILINE)) for word in ("for", "if"))
    places = next(filter(None, found), None) or sys.exit("the kernel has neither a `for` nor an `if`")
    for number in count():
        place = places[number % len(places)]
        statement = f"probe{number} = (1 + {number}) * 2" if is_python else f"int probe{number} = (1 + {number}) * 2;"
        for length in range(1, len(statement) + 1):
            yield f"{text[: place.end()]}{statement[:length]}\n{text[place.start() :]}"


def type_into(kernel: Path, edits: int) -> None:
    text, uri = kernel.read_text("utf-8"), kernel.resolve().as_uri()
    client = Client()
    client.send("initialize", {"processId": None, "rootUri": None, "capabilities": {}}, id=1)
    client.receive()
    client.send("initialized", {})
    client.send("textDocument/didOpen", {"textDocument": {"uri": uri, "languageId": "cpp", "version": 0, "text": text}})
    client.diagnostics(0)

    cpu, memory, crashes, used = [], [], 0, client.cpu_ms()
    for version, typed in enumerate(islice(keystrokes(text, kernel.suffix == ".py"), edits), 1):
        change = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": typed}]}
        client.send("textDocument/didChange", change)
        crashes += any(entry["code"] == "internal-error" for entry in client.diagnostics(version))
        cpu.append(client.cpu_ms() - used)
        used += cpu[-1]
        memory.append(client.resident_mb())
    client.send("shutdown", None, id=2)
    client.receive()
    client.send("exit", None)
    client.server.wait()

    cuts, fifth = statistics.quantiles(cpu, n=100), len(memory) // 5
    slow = sum(each > BUDGET_MS for each in cpu) / len(cpu)
    print(f"{kernel.name}, {len(text.splitlines())} lines")
    print(f"  CPU per keystroke: median {cuts[49]:.0f} ms, 95th percentile {cuts[94]:.0f} ms, worst {max(cpu):.0f} ms")
    print(f"  mean {statistics.fmean(cpu):.0f} ms; {slow:.1%} take more than {BUDGET_MS} ms")
    print(f"  peak memory: {max(memory[:fifth]):.0f} MB in the first fifth, {max(memory[-fifth:]):.0f} MB in the last")
    print(f"  {crashes} of {len(cpu)} versions crashed the analysis", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernels", type=Path, nargs="+")
    parser.add_argument("--edits", type=int, default=500)
    arguments = parser.parse_args()
    for kernel in arguments.kernels:
        type_into(kernel, arguments.edits)


if __name__ == "__main__":
    main()
