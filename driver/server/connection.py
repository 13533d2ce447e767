"""What all request handlers share: the client, its open documents, and the thread that analyses them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from kernlint.server.lifecycle import StrictProtocol
from kernlint.server.positions import Positions
from kernlint.server.session import EditorSession
from kernlint.server.views import View
from kernlint.settings.config import Configuration
from kernlint.settings.model import absolute
from kernlint.terminal import printable
from kernlint.version import version

_T = TypeVar("_T")


class Document(NamedTuple):
    uri: str
    version: int
    data: bytes


class Connection:
    def __init__(self, configure: Callable[[], Configuration]) -> None:
        # Incremental changes would go through pygls' own lines, which differ from the editor's.
        self.lsp = LanguageServer(
            "kernlint", version(), text_document_sync_kind=types.TextDocumentSyncKind.Full, protocol_cls=StrictProtocol
        )
        self.documents: dict[Path, Document] = {}
        self.session = EditorSession(configure)
        self.positions = Positions("utf-16")
        self._analysis_thread = ThreadPoolExecutor(1, "analysis")
        self._problems: dict[Path, str] = {}
        """What is wrong with each file's configuration, as last seen."""

    def handle(self, method: str, handler: Callable[[Any], Any], options: object = None) -> None:
        """pygls marks its handlers with attributes, which a bound method cannot take."""

        async def awaited(params: Any) -> Any:
            return await handler(params)

        is_async = asyncio.iscoroutinefunction(handler)
        self.lsp.feature(method, options)(awaited if is_async else lambda params: handler(params))

    def supports(self, capability: str) -> Any:
        value: Any = self.lsp.client_capabilities
        for name in capability.split("."):
            value = getattr(value, name, None)
        return value

    def tell(self, message: str, kind: types.MessageType) -> None:
        self.lsp.window_show_message(types.ShowMessageParams(kind, f"kernlint: {printable(message)}"))

    async def ask(self, question: Callable[..., _T], *arguments: object) -> _T:
        """Runs on the analysis thread, after every change that has arrived so far."""
        return await asyncio.wrap_future(self._analysis_thread.submit(question, *arguments))

    async def view(self, uri: str) -> View | None:
        path = path_of(uri)
        analysis = await self.ask(self.session.analysis, path) if path else None
        if analysis is None:
            return None
        if analysis.problem and analysis.problem not in self._problems.values():
            self.tell(analysis.problem, types.MessageType.Error)
        self._problems[analysis.source.path] = analysis.problem
        return View(analysis, self.positions)


def path_of(uri: str) -> Path | None:
    """None for a buffer that is not a file."""
    name = to_fs_path(uri) if uri.startswith("file:") else None
    return absolute(name) if name else None
