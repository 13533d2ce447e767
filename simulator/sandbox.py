"""Starts the programs of `confine`. For each it forks a launcher, which gives up what the operating system lets it.

Its standard input is a socket, on which `spawning.py` sends requests; when that closes, everything ends. A launcher
writes facts to its status descriptor, one JSON object a line. The less this script imports, the faster it forks.
"""

import ctypes
import fcntl
import marshal
import os
import resource
import socket
import struct
import sys
import warnings  # noqa: F401 - or `execvpe` would load it for every program

_CLONE_NEWNS, _CLONE_NEWIPC, _CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
_CLONE_NEWPID, _CLONE_NEWNET = 0x20000000, 0x40000000
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 1, 22, 24, 38
_MOUNT_SETATTR, _LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 442, 444, 445, 446
_IO_URING_SETUP = 425
_MOST_DESCRIPTORS = 32
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25
_ADDR_NO_RANDOMIZE = 0x40000
_AUDIT_ARCH_AND_SOCKET_CALL = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_MACOS_SANDBOX = b"/usr/bin/sandbox-exec"
_MACOS_PROFILE = b"""(version 1) (allow default) (deny network*) (deny file-write*)
(allow file-write* (subpath (param "SCRATCH")) (literal "/dev/null"))"""

_Request = tuple[list[bytes], bytes, bytes, dict[bytes, bytes], int, list[int]]

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    return int(getattr(_libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def _enter_namespaces() -> bool:
    """Its own network, mounts and process tree. When the tree's first process ends, so do all the others."""
    user, group = os.getuid(), os.getgid()
    if _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS | _CLONE_NEWIPC | _CLONE_NEWPID | _CLONE_NEWNET):
        return False
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        try:
            descriptor = os.open(f"/proc/self/{name}", os.O_WRONLY)
            os.write(descriptor, text.encode())
            os.close(descriptor)
        except OSError:
            break  # some distributions allow the namespace but no privilege in it; files are still reachable
    return True


def _mount_read_only(scratch: bytes) -> bool:
    bind, here, recursive, read_only = 0x1000, -100, 0x8000, 1
    if _call("mount", scratch, scratch, None, bind, None):
        return False
    if _call("syscall", _MOUNT_SETATTR, here, b"/", recursive, struct.pack("4Q", read_only, 0, 0, 0), 32):
        return False
    _call("syscall", _MOUNT_SETATTR, here, scratch, 0, struct.pack("4Q", 0, read_only, 0, 0), 32)
    os.chdir(os.getcwd())  # noqa: PTH109 - moves onto the writable mount
    for capability in range(64):  # or root could mount it all writable again
        _call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
    return True


def _landlock_writes(scratch: bytes) -> bool:
    version = _call("syscall", _LANDLOCK_CREATE, None, 0, 1)
    if version < 1:
        return False
    write_file = 0x2 | (0x4000 if version >= 3 else 0)
    write_any = write_file | 0x1FF0 | (0x2000 if version >= 2 else 0)
    ruleset = _call("syscall", _LANDLOCK_CREATE, struct.pack("Q", write_any), 8, 0)
    for path, access in ((scratch, write_any), (os.fsencode(os.devnull), write_file)):
        rule = struct.pack("=Qi", access, os.open(path, os.O_PATH))
        _call("syscall", _LANDLOCK_ADD_RULE, ruleset, 1, rule, 0)
    return _call("syscall", _LANDLOCK_RESTRICT, ruleset, 0) == 0


def _deny_sockets() -> bool:
    """Unlike a network namespace, this needs no privilege and covers sockets in the file system."""
    if os.uname().machine not in _AUDIT_ARCH_AND_SOCKET_CALL:
        return False
    architecture, socket_call = _AUDIT_ARCH_AND_SOCKET_CALL[os.uname().machine]
    load, jump_equal, jump_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, permission_denied, x32_calls = 0x7FFF0000, 0x50001, 0x40000000
    program = [
        (load, 0, 0, 4),
        (jump_equal, 0, 5, architecture),
        (load, 0, 0, 0),
        (jump_at_least, 3, 0, x32_calls),
        (jump_equal, 2, 0, socket_call),
        (jump_equal, 1, 0, _IO_URING_SETUP),
        (answer, 0, 0, allow),
        (answer, 0, 0, permission_denied),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    return _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0) == 0


def _confine_linux(scratch: bytes) -> set[str]:
    protections = set()
    if _enter_namespaces():
        protections |= {"network", "processes"}
        if _mount_read_only(scratch):
            protections.add("writes")
    _call("prctl", _PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("personality", _ADDR_NO_RANDOMIZE)  # so that even a faulty program behaves the same every time
    if _landlock_writes(scratch):
        protections.add("writes")
    if _deny_sockets():
        protections.add("network")
    return protections


def _fork() -> int:
    child = os.fork()
    if child == 0 and sys.platform == "linux":
        _call("prctl", _PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
    return child


def _fail(status: int, error: OSError | ValueError) -> None:
    os.write(status, f'{{"error": "{getattr(error, "strerror", error)}"}}\n'.encode())
    os._exit(127)


def _become(command: list[bytes], environment: dict[bytes, bytes], status: int) -> None:
    for ignored_by_python in (_SIGPIPE, _SIGXFSZ):
        _call("signal", ignored_by_python, 0)
    try:
        os.execvpe(command[0], command, environment)
    except (OSError, ValueError) as error:
        _fail(status, error)


def _arrange(received: list[int], numbers: list[int]) -> int:
    """Gives the program's descriptors their numbers, and returns that of the status, which it does not inherit."""
    first_free = max(numbers) + 1
    null = os.open(os.devnull, os.O_RDWR)
    status, *moved = (fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, first_free) for each in (*received, null))
    for each in (*received, null):
        os.close(each)
    for each, number in zip(moved, (*numbers, 0), strict=True):
        os.dup2(each, number)
        os.close(each)
    return status


def _launch(received: list[int], request: _Request) -> None:
    command, scratch, cwd, environment, file_bytes, numbers = request
    os.setsid()
    status = _arrange(received, numbers)
    try:
        os.chdir(cwd)
    except (OSError, ValueError) as error:
        _fail(status, error)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if resource.getrlimit(resource.RLIMIT_FSIZE)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    protections = set()
    if sys.platform == "linux":
        protections = _confine_linux(scratch)
    elif os.access(_MACOS_SANDBOX, os.X_OK):
        protections = {"writes", "network"}
        command = [_MACOS_SANDBOX, b"-D", b"SCRATCH=" + scratch, b"-p", _MACOS_PROFILE, *command]
    os.write(status, f'{{"protections": "{" ".join(sorted(protections))}"}}\n'.encode())

    # The first process of a namespace ignores most signals, so the program must be the second.
    if "processes" in protections and (first := _fork()):
        os.waitpid(first, 0)
        os._exit(0)
    program = _fork()
    if program == 0:
        _become(command, environment, status)
    code = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
    os.write(status, f'{{"code": {code}}}\n'.encode())
    os._exit(0)


def _receive(requests: socket.socket) -> tuple[list[int], bytes]:
    length, received, _, _ = socket.recv_fds(requests, 8, _MOST_DESCRIPTORS)
    return received, requests.recv(int.from_bytes(length), socket.MSG_WAITALL) if length else b""


def _serve(requests: socket.socket, launchers: set[int]) -> None:
    while True:
        received, message = _receive(requests)
        if not message:
            return
        finished, request = marshal.loads(message)
        try:
            answer = _fork()
        except OSError as error:
            answer = -(error.errno or 1)
        if answer == 0:
            try:
                _launch(received, request)
            finally:
                os._exit(1)
        if answer > 0:
            launchers.add(answer)
        for each in received:
            os.close(each)
        requests.sendall(answer.to_bytes(8, signed=True))
        for pid in finished:
            launchers.remove(os.waitpid(pid, 0)[0])


def main() -> None:
    launchers: set[int] = set()
    try:
        _serve(socket.socket(fileno=0), launchers)
    finally:
        for pid in launchers:
            _call("kill", pid, _SIGKILL)
            _call("killpg", pid, _SIGKILL)
            os.waitpid(pid, 0)
    os._exit(0)


if __name__ == "__main__":
    main()
