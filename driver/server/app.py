"""Keeps the editor's diagnostics current. All analysis runs on one thread, so the protocol loop stays free."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import cast

from lsprotocol import types

from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.fixing.verdicts import VERIFIER_THREADS
from kernlint.interpreter import tune_interpreter
from kernlint.server.actions import Actions
from kernlint.server.connection import Connection, Document, path_of
from kernlint.server.lifecycle import StrictProtocol
from kernlint.server.positions import Positions
from kernlint.settings.config import Configuration

_DISK_CHECK_SECONDS = 1.0
_THREAD_STACK_BYTES = 64 << 20
_WATCHED = "**/*.{" + ",".join(suffix[1:] for suffix in (*CPP_SUFFIXES, ".py")) + "}"


class Server(Connection):
    def __init__(self, configure: Callable[[], Configuration]) -> None:
        super().__init__(configure)
        self._actions = Actions(self)
        self._pulls = False
        self._unpublished: set[Path] = set()
        self._publisher: asyncio.Task[None] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self.handle(types.INITIALIZE, self._initialize)
        self.handle(types.INITIALIZED, self._initialized)
        self.handle(types.TEXT_DOCUMENT_DID_OPEN, self._opened)
        self.handle(types.TEXT_DOCUMENT_DID_CHANGE, self._changed)
        self.handle(types.TEXT_DOCUMENT_DID_CLOSE, self._closed)
        self.handle(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._files_changed)
        self.handle(types.SHUTDOWN, self._shut_down)
        self.handle(types.TEXT_DOCUMENT_HOVER, self._hover)
        self.handle(types.TEXT_DOCUMENT_INLAY_HINT, self._inlay_hints)
        self._actions.register()

    def serve(self) -> int:
        """Returns the exit code."""
        threading.stack_size(_THREAD_STACK_BYTES)
        gc.freeze()
        tune_interpreter()
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._leave)
        try:
            self.lsp.start_io()
        finally:
            self._actions.cancel_all()
        return 0 if cast(StrictProtocol, self.lsp.protocol).is_shut_down else 1

    def _leave(self, number: int, _frame: object) -> None:
        """A cancelled verification removes its scratch folders. Unwinding would wait for ever on the read of stdin."""
        self._actions.cancel_all()
        for thread in threading.enumerate():
            if thread.name.startswith(VERIFIER_THREADS):
                thread.join()
        os._exit(128 + number)

    def _initialize(self, _params: types.InitializeParams) -> None:
        self.positions = Positions(self.lsp.workspace.position_encoding or "utf-16")
        # Never both: a client that pulls would show each pushed finding a second time.
        self._pulls = self.supports("text_document.diagnostic") is not None
        if self._pulls:
            options = types.DiagnosticOptions(True, False, identifier="kernlint")
            self.handle(types.TEXT_DOCUMENT_DIAGNOSTIC, self._pulled, options)

    def _initialized(self, _params: types.InitializedParams) -> None:
        self._watcher = asyncio.create_task(self._watch_disk())
        if self.supports("workspace.did_change_watched_files.dynamic_registration"):
            watcher = types.FileSystemWatcher(_WATCHED, types.WatchKind.Create | types.WatchKind.Delete)
            options = types.DidChangeWatchedFilesRegistrationOptions([watcher])
            registration = types.Registration("kernlint-files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.lsp.client_register_capability(types.RegistrationParams([registration]))

    def _shut_down(self, _params: None) -> None:
        self._actions.cancel_all()
        for task in filter(None, (self._watcher, self._publisher)):
            task.cancel()

    async def _watch_disk(self) -> None:
        while True:
            await asyncio.sleep(_DISK_CHECK_SECONDS)
            self._refresh(await self.ask(self.session.notice_disk_changes))
            await self.ask(self.session.tidy)

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        self._edited(params.text_document.uri, params.text_document.version, params.text_document.text)

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        if params.content_changes:
            self._edited(params.text_document.uri, params.text_document.version, params.content_changes[-1].text)

    def _edited(self, uri: str, version: int, text: str) -> None:
        if path := path_of(uri):
            self.documents[path] = Document(uri, version, text.encode(errors="replace"))
            self._actions.document_changed(path)
            self._update(self.session.edit, path, self.documents[path].data, edited=path)

    def _closed(self, params: types.DidCloseTextDocumentParams) -> None:
        path = path_of(params.text_document.uri)
        if path and self.documents.pop(path, None):
            self._actions.document_changed(path)
            self._problems.pop(path, None)
            self._update(self.session.close, path)
            if not self._pulls:
                self.lsp.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))

    def _files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        came_or_went = any(change.type != types.FileChangeType.Changed for change in params.changes)
        self._update(self.session.reset if came_or_went else self.session.notice_disk_changes)

    def _update(self, change: Callable[..., set[Path]], *arguments: object, edited: Path | None = None) -> None:
        """Queued at once, so that a request that follows the change sees it."""

        def refresh(outdated: asyncio.Future[set[Path]]) -> None:
            if not outdated.cancelled():
                self._refresh(outdated.result(), edited)

        asyncio.wrap_future(self._analysis_thread.submit(change, *arguments)).add_done_callback(refresh)

    def _refresh(self, outdated: set[Path], edited: Path | None = None) -> None:
        if not self._pulls:
            self._unpublished |= outdated
            if outdated and (self._publisher is None or self._publisher.done()):
                self._publisher = asyncio.create_task(self._publish(edited))
        if outdated - {edited}:  # About the file that is being typed in, the client asks by itself.
            if self._pulls and self.supports("workspace.diagnostics.refresh_support"):
                self.lsp.workspace_diagnostic_refresh(None)
            if self.supports("workspace.inlay_hint.refresh_support"):
                self.lsp.workspace_inlay_hint_refresh(None)

    async def _publish(self, first: Path | None) -> None:
        """One analysis at a time: the edits that arrive meanwhile are covered by the next one."""
        while self._unpublished:
            path = first if first and first in self._unpublished else min(self._unpublished)
            self._unpublished.remove(path)
            document = self.documents.get(path)
            view = await self.view(document.uri) if document else None
            if document and view and self.documents.get(path) is document:
                published = types.PublishDiagnosticsParams(document.uri, view.diagnostics(), document.version)
                self.lsp.text_document_publish_diagnostics(published)

    async def _pulled(self, params: types.DocumentDiagnosticParams) -> types.RelatedFullDocumentDiagnosticReport:
        view = await self.view(params.text_document.uri)
        return types.RelatedFullDocumentDiagnosticReport(items=view.diagnostics() if view else [])

    async def _hover(self, params: types.HoverParams) -> types.Hover | None:
        view = await self.view(params.text_document.uri)
        formats = self.supports("text_document.hover.content_format") or [types.MarkupKind.PlainText]
        return view.hover(params.position, formats[0]) if view else None

    async def _inlay_hints(self, params: types.InlayHintParams) -> list[types.InlayHint]:
        view = await self.view(params.text_document.uri)
        return list(view.inlay_hints(params.range)) if view else []
