import os
import socket
import sys
import threading
import time
from pathlib import Path

import pytest

from kernlint.simulator import confine, spawning
from kernlint.simulator.confine import MIB, Ending, Limits, run_confined, scratch_folder


def python(code, **options):
    with scratch_folder() as scratch:
        return run_confined([sys.executable, "-I", "-S", "-c", code], scratch, **options)


def require(protection, outcome):
    if protection not in outcome.protections:
        pytest.skip(f"this system cannot confine {protection}")


def test_reports_output_and_exit_code():
    outcome = python("import sys; print('out'); print('err', file=sys.stderr); sys.exit(139)")
    assert (outcome.ending, outcome.exit_code, outcome.stdout, outcome.stderr) == (Ending.EXITED, 139, "out\n", "err\n")


def test_environment_is_reduced(monkeypatch):
    monkeypatch.setenv("PRIVATE_SETTING", "1")
    names = python("import os; print(*os.environ)", env={"GIVEN": "1"}).stdout.split()
    assert "GIVEN" in names
    assert "PRIVATE_SETTING" not in names


def test_writes_only_in_the_scratch_folder(tmp_path):
    kept = tmp_path / "kept"
    kept.write_text("original")
    outcome = python(f"open('mine', 'w').write('x'); print('wrote'); open({str(kept)!r}, 'w').write('changed')")
    require("writes", outcome)
    assert (outcome.stdout, outcome.exit_code, kept.read_text()) == ("wrote\n", 1, "original")


def test_cannot_reach_the_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = python(f"import socket; socket.create_connection({server.getsockname()}, 5)")
        require("network", outcome)
        assert outcome.exit_code == 1
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("code", "limits", "ending", "reason"),
    [
        ("import time; time.sleep(60)", Limits(seconds=0.3), Ending.TIMEOUT, "ran for more than 0.3 s"),
        (
            "import time; x = b'x' * (200 << 20); time.sleep(60)",
            Limits(memory_bytes=100 * MIB),
            Ending.MEMORY,
            "used more than 100 MiB of memory",
        ),
        ("while True: print('x' * 999)", Limits(output_bytes=MIB), Ending.OUTPUT, "printed more than 1 MiB"),
        ("import os; os.abort()", Limits(), Ending.CRASHED, "crashed: abort"),
    ],
)
def test_endings(code, limits, ending, reason):
    outcome = python(code, limits=limits)
    assert (outcome.ending, outcome.exit_code) == (ending, None)
    assert outcome.reason.startswith(reason)


def test_file_size_is_limited():
    assert "too large" in python("open('big', 'wb').write(bytes(2 << 20))", limits=Limits(file_bytes=MIB)).stderr


def test_missing_program():
    with scratch_folder() as scratch:
        outcome = run_confined(["no-such-program-anywhere"], scratch)
    assert outcome.ending is Ending.NOT_STARTED


def test_a_missing_folder_or_an_impossible_argument_starts_nothing(tmp_path):
    assert run_confined(["true"], tmp_path, cwd=tmp_path / "gone").ending is Ending.NOT_STARTED
    assert run_confined(["true", "\0"], tmp_path).ending is Ending.NOT_STARTED


def test_a_program_has_only_the_descriptors_that_it_is_given():
    ours, theirs = os.pipe()
    code = f"import os; os.write({theirs}, b'x'); print(*(n for n in range(999) if os.path.exists(f'/dev/fd/{{n}}')))"
    assert python(code, pass_fds=[theirs]).stdout == f"0 1 2 {theirs}\n"
    assert os.read(ours, 1) == b"x"
    os.close(ours), os.close(theirs)


def test_a_program_ends_with_the_server_and_the_next_gets_a_new_one():
    assert python("import time; time.sleep(60)", on_tick=spawning.stop_server).ending is Ending.KILLED
    assert python("print(1)").stdout == "1\n"


def test_the_server_stops_while_a_copy_of_its_socket_is_open():
    assert python("pass").exit_code == 0
    with spawning._server.socket.dup():
        stopping = threading.Thread(target=spawning.stop_server)
        stopping.start()
        stopping.join(20)
        assert not stopping.is_alive()


def test_cancel():
    cancel = threading.Event()
    assert python("import time; time.sleep(60)", cancel=cancel, on_tick=cancel.set).ending is Ending.CANCELLED


def test_leaves_no_process_and_no_file():
    with scratch_folder() as scratch:
        code = "import os, time\nos.mkdir('locked', 0)\nif not os.fork(): os.setsid(); time.sleep(60)"
        outcome = run_confined([sys.executable, "-c", code, scratch], scratch)
    assert outcome.exit_code == 0
    assert not scratch.exists()
    require("processes", outcome)

    def survivors():
        for command in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                yield os.fsencode(scratch) in command.read_bytes()
            except OSError:
                continue

    deadline = time.monotonic() + 20
    while any(survivors()):
        assert time.monotonic() < deadline


def test_weakened_confinement_is_reported_once(tmp_path, monkeypatch, caplog):
    without_protections = tmp_path / "sandbox.py"
    without_protections.write_text(spawning._SCRIPT.read_text().replace('"linux"', '"other"'))
    monkeypatch.setattr(spawning, "_SCRIPT", without_protections)
    monkeypatch.setattr(spawning, "_server", None)
    confine._warn_once_if_weakened.cache_clear()
    codes = [run_confined(["true"], tmp_path).exit_code for _ in range(2)]
    spawning.stop_server()
    assert codes == [0, 0]
    [warning] = caplog.messages
    assert warning.endswith("writing outside its scratch folder or using the network")
