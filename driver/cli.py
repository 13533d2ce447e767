"""The `kernlint` command: picks a subcommand, and turns every way of failing into a message."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module

from kernlint.errors import UsageError
from kernlint.terminal import complain

COMMANDS = ("rule", "sim", "verify", "profile", "server")


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    name, arguments = (argv[0], argv[1:]) if argv and argv[0] in COMMANDS else ("lint", argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Loading modules and reading code make many objects, and next to no garbage.
    atexit.register(gc.freeze)  # Collecting every model one last time would only delay the exit.
    if name != "server":
        # Unwinding stops child processes and removes scratch files; dying on the spot would not.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, signal.default_int_handler)
    try:
        status = int(import_module(f"kernlint.commands.{name}").main(arguments))
        if not sys.stdout.closed:  # The language server closes it.
            sys.stdout.flush()
    except UsageError as error:
        complain(str(error))
    except KeyboardInterrupt:
        with suppress(OSError):  # After a hang-up there is no terminal.
            print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        _discard_output()
    except Exception as error:
        if os.environ.get("KERNLINT_DEBUG"):
            raise
        complain(f"kernlint crashed: {type(error).__name__}: {error} (KERNLINT_DEBUG=1 shows where)")
    else:
        return status
    return 2


def _discard_output() -> None:
    """Python flushes stdout as it exits, which would fail a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
