import os
import subprocess
from pathlib import Path

import pytest
from support.traces import RUNTIME

from kernlint.analyzer.source import Source
from kernlint.analyzer.targets import ASCEND950
from kernlint.simulator import timing
from kernlint.simulator.timing.machine import load_machine


@pytest.fixture(scope="session")
def timing_driver(tmp_path_factory):
    program = tmp_path_factory.mktemp("timing") / "driver"
    source = Path(__file__).with_name("driver.cpp")
    checks = ["-D_GLIBCXX_ASSERTIONS", "-Wall", "-Wextra"]
    includes = [f"-I{RUNTIME}", f"-I{RUNTIME / 'include'}"]
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++17", *checks, *includes, source, "-o", program], check=True)
    return program


@pytest.fixture
def kernel_path(tmp_path):
    return tmp_path.resolve() / 'ker"nel é.asc'


@pytest.fixture
def play(timing_driver, tmp_path, kernel_path):
    """Times a trace through the real runtime and reader."""

    def run(trace, target=ASCEND950, source="", timeline=False, **settings):
        machine = load_machine(target.name)
        sources = [Source(kernel_path, source.encode())]
        environment = timing.prepare(tmp_path, machine, sources=sources, timeline=timeline, **settings)
        script = "\n".join(trace.calls)
        subprocess.run([timing_driver, "replay", kernel_path], input=script, text=True, env=environment, check=True)
        (launch,) = timing.collect(tmp_path, machine)
        return launch

    return run
