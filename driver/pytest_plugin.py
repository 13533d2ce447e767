"""`pytest --kernlint-record`: keeps the Triton launches that a project's tests make, for `kernlint sim` to replay.

pytest loads this wherever kernlint is installed, so it imports nothing until the flag is given.
"""

from __future__ import annotations

from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kernlint")
    group.addoption("--kernlint-record", action="store_true", help="record Triton launches in kernlint-launches.json")
    group.addoption(
        "--kernlint-device",
        choices=("cuda", "npu"),
        default="cuda",
        help="the device to stand in for, if this machine has none (default: cuda)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before a `conftest.py` can ask which device there is."""
    arguments = early_config.known_args_namespace
    if arguments.kernlint_record and not (arguments.help or arguments.version):
        early_config.pluginmanager.register(_Recording(early_config, arguments.kernlint_device))


class _Recording:
    def __init__(self, config: pytest.Config, device: str) -> None:
        from kernlint.launches.model import LaunchError
        from kernlint.simulator.triton.runner import missing_library

        if reason := missing_library():
            raise pytest.UsageError(f"--kernlint-record: {reason}")
        from kernlint.simulator.triton.host.recording import Recorder

        self._config = config
        self._summary = ""
        try:
            self._recorder = Recorder(config.rootpath, device)
        except LaunchError as error:
            raise pytest.UsageError(f"--kernlint-record: {error}") from None

    def pytest_runtest_setup(self) -> None:
        self._recorder.forget_tensors()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """A process of pytest-xdist hands over its launches."""
        for launch in getattr(node, "workeroutput", {}).get("kernlint", ()):
            self._recorder.add(launch)

    def pytest_sessionfinish(self) -> None:
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output["kernlint"] = self._recorder.launches
            return
        from kernlint.atomic_files import write_file

        recorder = self._recorder
        self._summary = f"recorded {len(recorder.launches):,} Triton launches in {recorder.path}"
        try:
            write_file(recorder.path, recorder.text().encode())
        except OSError as error:
            self._summary = f"cannot write {recorder.path}: {error.strerror}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in (self._summary, *self._recorder.notes):
            terminalreporter.write_line(f"kernlint: {line}")
