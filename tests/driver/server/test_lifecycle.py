"""What the protocol demands before `initialize` and after `shutdown`."""

import json
import re
import signal
import subprocess

import pytest
from support.command import KERNLINT

HOVER = {"textDocument": {"uri": "file:///none.py"}, "position": {"line": 0, "character": 0}}


class Client:
    def __init__(self, server):
        self.server = server

    def send(self, method, params=None, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.server.stdin.flush()

    def error_of(self, method, params=None):
        self.send(method, params, id=1)
        header = b"".join(iter(self.server.stdout.readline, b"\r\n"))
        answer = json.loads(self.server.stdout.read(int(re.search(rb"Length: (\d+)", header)[1])))
        return answer.get("error", {}).get("code")


@pytest.fixture
def client():
    with subprocess.Popen([KERNLINT, "server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield Client(server)
        server.kill()


def test_requests_out_of_turn_get_an_error(client):
    assert client.error_of("textDocument/hover", HOVER) == -32002
    assert client.error_of("initialize", {"capabilities": {}}) is None
    assert client.error_of("shutdown") is None
    assert client.error_of("textDocument/hover", HOVER) == -32600
    client.send("exit")
    assert client.server.wait(60) == 0


def test_an_exit_without_shutdown_gives_1(client):
    assert client.error_of("initialize", {"capabilities": {}}) is None
    client.send("exit")
    assert client.server.wait(60) == 1


def test_a_hang_up_ends_the_server(client):
    assert client.error_of("initialize", {"capabilities": {}}) is None
    client.server.send_signal(signal.SIGHUP)
    assert client.server.wait(60) == 129
