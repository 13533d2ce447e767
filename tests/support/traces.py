"""Writes the calls that a kernel would make to the timing model, without compiling a kernel."""

import re
from collections import deque
from contextlib import contextmanager

from support.command import REPOSITORY

RUNTIME = REPOSITORY / "simulator" / "runtime"
SCALAR, VECTOR, CUBE, MTE1, MTE2, MTE3, FIXPIPE = range(7)


def _enumerators(name):
    header = re.sub(r"//.*", "", (RUNTIME / "include" / "kernlint" / "trace.h").read_text())
    body = re.search(rf"enum class {name} : uint8_t {{(.*?)}}", header, re.DOTALL).group(1)
    return {word: number for number, word in enumerate(re.findall(r"\w+", body))}


OPS, SCALAR_OPS = _enumerators("Op"), _enumerators("ScalarOp")


class Trace:
    """One launch. Calls belong to `self.line` unless they name another."""

    def __init__(self, cores=1):
        self.calls = []
        self.line = 1
        self._tokens = self._values = 0
        self.call("launch", cores)

    def call(self, name, *numbers, line=None):
        self.calls.append(" ".join(map(str, (name, line or self.line, len(numbers), *numbers))))

    def scalar(self, op, address=0, line=None):
        self.call("scalar", SCALAR_OPS[op], address, line=line)

    def copy(self, pipe, address, row_bytes, rows=1, pitch=0, line=None):
        self.call("copy", pipe, address, row_bytes, rows, pitch, line=line)

    def signal(self, pipe):
        self.call("signal", pipe)
        self._tokens += 1
        return self._tokens

    def wait(self, pipe, token):
        self.call("wait", pipe, token)

    def tensor(self, op, repeats, sources=1, line=None):
        self.call("tensor", OPS[op], repeats, sources, line=line)

    def op(self, op, *sources, line=None):
        self.call("instruction", OPS[op], *(*sources, 0, 0, 0)[:3], line=line)
        self._values += 1
        return self._values

    def merging(self, op, accumulator, value, mask):
        return self.op("Select", self.op(op, accumulator, value, mask), accumulator, mask)

    @contextmanager
    def function(self, arguments=4, line=None):
        self.call("begin", arguments, line=line)
        yield
        self.call("end")


class Queue:
    """The events of a `TQue`."""

    def __init__(self, trace, producer, consumer, buffers):
        self.trace, self.producer, self.consumer = trace, producer, consumer
        self.free = deque([0] * buffers)

    @contextmanager
    def filling(self):
        self.trace.scalar("QueueCall")
        self.trace.wait(self.producer, self.free.popleft())
        yield
        self.trace.scalar("QueueCall")
        self.filled = self.trace.signal(self.producer)

    @contextmanager
    def draining(self):
        self.trace.scalar("QueueCall")
        self.trace.wait(self.consumer, self.filled)
        yield
        self.trace.scalar("QueueCall")
        self.free.append(self.trace.signal(self.consumer))
