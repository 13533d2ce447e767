"""Code actions. Listing them costs nothing; a fix is made and verified only once the user has picked it."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from threading import Event
from typing import Any

from lsprotocol import types

from kernlint.analyzer.source import Source
from kernlint.fixing.outcomes import Cancelled, Fix, FixRequest, net_changes
from kernlint.fixing.writing import edited_meanwhile
from kernlint.linting.batch import available_cores
from kernlint.linting.diagnostics import Diagnostic
from kernlint.linting.discovery import Job
from kernlint.linting.workspace import Workspace
from kernlint.reports.fixes import cycles_of
from kernlint.run import LintRun
from kernlint.server.connection import Connection
from kernlint.server.views import FIX_ALL, View
from kernlint.storage import prepare_cache

FIX_COMMAND = "kernlint.fix"

_QUICK_FIX = types.CodeActionKind.QuickFix.value
_INVOKED = types.CodeActionTriggerKind.Invoked
_DROPPED = "the fix was dropped, because the code changed while it was being verified"


class Actions:
    def __init__(self, server: Connection) -> None:
        self._server = server
        self._running: dict[Event, Path] = {}

    def register(self) -> None:
        async def fix(ticket: dict[str, Any]) -> None:
            if edit := await self._verified_edit(ticket):
                await self._server.lsp.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, "kernlint fix"))

        options = types.CodeActionOptions([_QUICK_FIX, FIX_ALL], resolve_provider=True)
        self._server.handle(types.TEXT_DOCUMENT_CODE_ACTION, self._offered, options)
        self._server.handle(types.CODE_ACTION_RESOLVE, self._resolved)
        self._server.lsp.command(FIX_COMMAND)(fix)

    def document_changed(self, path: Path) -> None:
        for cancelled, fixing in self._running.items():
            if fixing == path:
                cancelled.set()

    def cancel_all(self) -> None:
        for cancelled in self._running:
            cancelled.set()

    async def _offered(self, params: types.CodeActionParams) -> Sequence[types.CodeAction | types.Command]:
        view = await self._server.view(params.text_document.uri)
        path = view.analysis.source.path if view else None
        document = self._server.documents.get(path) if path else None
        if view is None or document is None or document.data != view.analysis.source.data:
            return []
        ticket = {"uri": document.uri, "version": document.version}
        fixes, suppressions = [], []
        for diagnostic in view.on_lines(params.range):
            shown = [view.converted(diagnostic)]
            if diagnostic.fixable:
                action = types.CodeAction(f"Verify and fix {diagnostic.rule}: {diagnostic.help}", _QUICK_FIX, shown)
                action.is_preferred = True
                fixes.append(self._deferred(action, ticket | {"finding": _name(diagnostic)}))
            if comment := view.suppression(diagnostic):
                edit = self._workspace_edit({view.analysis.source.path: [comment]})
                suppressions.append(types.CodeAction(f"Ignore {diagnostic.rule} here", _QUICK_FIX, shown, edit=edit))
        actions = [*fixes, *suppressions]
        kinds = tuple(f"{getattr(kind, 'value', kind)}." for kind in params.context.only or ())
        # Many users have every tool's `source.fixAll` run on saving. Ours runs code, so it must be asked for by name.
        is_menu = not kinds or ("source." in kinds and params.context.trigger_kind == _INVOKED)
        if (is_menu or f"{FIX_ALL}." in kinds) and any(each.fixable for each in view.analysis.diagnostics):
            actions.append(self._deferred(types.CodeAction("Apply all verified kernlint fixes", FIX_ALL), ticket))
        actions = [action for action in actions if not kinds or f"{action.kind}.".startswith(kinds)]
        if self._server.supports("text_document.code_action.code_action_literal_support"):
            return actions
        return [action.command for action in actions if action.command]

    def _deferred(self, action: types.CodeAction, ticket: Mapping[str, object]) -> types.CodeAction:
        if "edit" in (self._server.supports("text_document.code_action.resolve_support.properties") or ()):
            action.data = ticket
        else:
            action.command = types.Command(title=action.title, command=FIX_COMMAND, arguments=[ticket])
        return action

    async def _resolved(self, action: types.CodeAction) -> types.CodeAction:
        if isinstance(action.data, dict):
            action.edit = await self._verified_edit(action.data)
        return action

    async def _verified_edit(self, ticket: dict[str, Any]) -> types.WorkspaceEdit | None:
        server = self._server
        documents = dict(server.documents)
        view = await server.view(ticket["uri"])
        job = view.analysis.job if view else None
        if view is None or job is None or job.path not in documents:
            return None
        if documents[job.path].version != ticket["version"] or self._is_outdated(documents, [job.path]):
            server.tell(_DROPPED, types.MessageType.Warning)
            return None
        cache_dir = prepare_cache(await server.ask(server.session.cache_dir, job))
        workspace = Workspace(cache_dir, {path: document.data for path, document in documents.items()})
        try:
            async with self._cancellable(job.path) as cancelled:
                request = FixRequest(wanted=_picker(view, ticket.get("finding")), cancelled=cancelled)
                fixes = await asyncio.to_thread(lambda: LintRun([job], workspace, available_cores()).fix(request))
        except Cancelled:
            if self._is_outdated(documents, [job.path]):
                server.tell(_DROPPED, types.MessageType.Warning)
            return None
        relied_on = [job.path, *(path for fix in fixes if fix.applied for path in fix.relies_on)]
        if self._is_outdated(documents, relied_on) or edited_meanwhile(fixes, workspace).keys() - documents.keys():
            server.tell(_DROPPED, types.MessageType.Warning)
            return None
        for fix in fixes:
            server.tell(_summary(fix), types.MessageType.Info if fix.applied else types.MessageType.Warning)
        changes = net_changes(fixes).items()
        edits = {path: server.positions.edits(Source(path, before), after) for path, (before, after) in changes}
        return self._workspace_edit(edits) if edits else None

    def _is_outdated(self, documents: Mapping[Path, object], paths: Sequence[Path]) -> bool:
        return any(self._server.documents.get(path) is not documents.get(path) for path in paths)

    @asynccontextmanager
    async def _cancellable(self, path: Path) -> AsyncIterator[Event]:
        """Shows progress. The event is set by an edit, by cancelling the request, or by the progress' own button."""
        cancelled = Event()
        self._running[cancelled] = path
        progress, token = self._server.lsp.work_done_progress, str(uuid.uuid4())
        try:
            if self._server.supports("window.work_done_progress"):
                await progress.create_async(token)
                progress.tokens[token].add_done_callback(lambda _: cancelled.set())
                begin = types.WorkDoneProgressBegin(title="Verifying", message=path.name, cancellable=True)
                progress.begin(token, begin)
            yield cancelled
        finally:
            cancelled.set()
            del self._running[cancelled]
            if token in progress.tokens:
                progress.end(token, types.WorkDoneProgressEnd())

    def _workspace_edit(self, edits: Mapping[Path, list[types.TextEdit]]) -> types.WorkspaceEdit:
        """With versions where the client takes them, so that it too refuses an edit to newer text."""
        changes = []
        for path, file_edits in edits.items():
            document = self._server.documents.get(path)
            uri, version = (document.uri, document.version) if document else (path.as_uri(), None)
            changes.append(
                types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, version), file_edits)
            )
        if self._server.supports("workspace.workspace_edit.document_changes"):
            return types.WorkspaceEdit(document_changes=changes)
        return types.WorkspaceEdit(
            {change.text_document.uri: edits[path] for change, path in zip(changes, edits, strict=True)}
        )


def _name(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.rule} {diagnostic.location.start.line}:{diagnostic.location.start.column}"


def _picker(view: View, name: str | None) -> Callable[[Job, Sequence[Diagnostic]], Sequence[Diagnostic]]:
    picked = [diagnostic for diagnostic in view.analysis.diagnostics if _name(diagnostic) == name]

    def wanted(_job: Job, diagnostics: Sequence[Diagnostic]) -> Sequence[Diagnostic]:
        return diagnostics if name is None else [diagnostic for diagnostic in diagnostics if diagnostic in picked]

    return wanted


def _summary(fix: Fix) -> str:
    if fix.evidence is None:
        return f"{fix.diagnostic.rule} was not fixed: {fix.refusal}"
    cycles = cycles_of(fix.evidence)
    facts = [f"{fix.status}: {fix.evidence.reason}", *([f"modelled cycles {cycles}"] if cycles else [])]
    heading = fix.title if fix.applied else f"{fix.diagnostic.rule} was not fixed"
    return "; ".join([heading, *facts, *fix.evidence.notes])
