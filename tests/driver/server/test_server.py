"""The language server, driven by pytest-lsp. Starting it is slow, so each test plays one whole editing session."""

import asyncio
import gc
import weakref
from contextlib import asynccontextmanager

from lsprotocol import types
from pytest_lsp import ClientServerConfig, client_capabilities, make_test_lsp_client
from support.command import FIXTURES, KERNLINT
from support.samples import ASCEND, FIXABLE_TRITON, FLAGGED, TRITON, depth_header, write_tree
from support.scripted import COMMAND, HEADER, judged

from kernlint.server.session import EditorSession
from kernlint.settings.config import Configuration

EVERYWHERE = types.Range(types.Position(0, 0), types.Position(999, 0))
# A form feed and U+2028 end a line for pygls, but for no editor.
EMOJI_LINE = '    _ = "中文😀\f\u2028"; '
EMOJI = TRITON.replace(FLAGGED, EMOJI_LINE + "y = tl.load(ys + at)")


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.version = 0
        self.applied = []

    def uri(self, name):
        return (self.folder / name).as_uri()

    def document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def open(self, name, text):
        item = types.TextDocumentItem(self.uri(name), "cpp", self.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, name, text):
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(version=self.version, uri=self.uri(name))
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def pushed(self, name, *codes):
        await until(lambda: self.uri(name) in self.client.diagnostics and self._codes(name) == codes)
        return self.client.diagnostics.pop(self.uri(name))

    def _codes(self, name):
        return tuple(entry.code for entry in self.client.diagnostics[self.uri(name)])

    async def pull(self, name):
        params = types.DocumentDiagnosticParams(self.document(name))
        return (await self.client.text_document_diagnostic_async(params)).items

    async def actions(self, name, only=None):
        params = types.CodeActionParams(self.document(name), EVERYWHERE, types.CodeActionContext([], only))
        return await self.client.text_document_code_action_async(params)

    async def said(self, text):
        await until(lambda: any(text in message.message for message in self.client.messages))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


@asynccontextmanager
async def editing(folder, capabilities, command=(KERNLINT,)):
    client = make_test_lsp_client()
    editor = Editor(client, folder)

    @client.feature(types.CLIENT_REGISTER_CAPABILITY)
    def register(params):
        pass

    @client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)
    def refresh_hints(params):
        pass

    @client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply_edit(params):
        editor.applied.append(params.edit)
        return types.ApplyWorkspaceEditResult(True)

    await ClientServerConfig([*command, "server"], client_factory=lambda: client).start()
    editor.server = (await client.initialize_session(types.InitializeParams(capabilities))).capabilities
    try:
        yield editor
    finally:
        await client.shutdown_session()
        await client.stop()


def vscode(*, pull):
    capabilities = client_capabilities("visual-studio-code")
    capabilities.text_document.diagnostic = types.DiagnosticClientCapabilities() if pull else None
    capabilities.workspace.diagnostics = types.DiagnosticWorkspaceClientCapabilities(refresh_support=pull)
    return capabilities


def edited(text, edits):
    lines = text.splitlines(keepends=True)
    for edit in reversed(edits):
        lines[edit.range.start.line : edit.range.end.line] = [edit.new_text]
    return "".join(lines)


async def test_a_client_that_is_pushed_to(tmp_path):
    write_tree(tmp_path, {".git/HEAD": "", "k.py": "", "depth.h": depth_header(1)})
    async with editing(tmp_path, vscode(pull=False)) as editor:
        assert editor.server.diagnostic_provider is None
        editor.open("k.py", EMOJI)
        [found] = await editor.pushed("k.py", "unmasked-tail")
        assert found.range.start == types.Position(9, len(EMOJI_LINE) + 1 + len("y = ")), "in UTF-16 units"
        hover = await editor.client.text_document_hover_async(
            types.HoverParams(editor.document("k.py"), found.range.start)
        )
        assert "## Why it matters" in hover.contents.value

        editor.type("k.py", TRITON)
        [ignore] = [action for action in await editor.actions("k.py") if action.title.startswith("Ignore")]
        editor.type("k.py", edited(TRITON, ignore.edit.document_changes[0].edits))
        await editor.pushed("k.py")

        editor.open("k.asc", ASCEND)
        [found] = await editor.pushed("k.asc", "single-buffered-queue")
        assert found.related_information
        hints = await editor.client.text_document_inlay_hint_async(
            types.InlayHintParams(editor.document("k.asc"), EVERYWHERE)
        )
        assert [(hint.position.line, hint.label[:16]) for hint in hints] == [
            (12, "UB: +4 KiB, 4 of"),
            (13, "UB: +4 KiB, 8 of"),
        ]

        write_tree(tmp_path, {"depth.h": depth_header(2) + "\n"})
        await editor.pushed("k.asc")
        editor.open("depth.h", depth_header(1))
        await editor.pushed("k.asc", "single-buffered-queue")
        write_tree(tmp_path, {"kernlint.toml": 'ignore = ["perf"]'})
        await editor.pushed("k.asc")
        write_tree(tmp_path, {"kernlint.toml": "ignor = []"})
        await editor.said("did you mean `ignore`?")
        (tmp_path / "kernlint.toml").unlink()
        await editor.pushed("k.asc", "single-buffered-queue")
        editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.document("depth.h")))
        await editor.pushed("k.asc")


def test_an_edit_frees_the_analysis_before_it(tmp_path):
    """Otherwise memory grows with every key that is pressed."""
    path, text = tmp_path / "k.asc", (FIXTURES / "cases/fixes/row_sum.asc").read_bytes()
    session = EditorSession(Configuration)
    gc.disable()
    try:
        session.edit(path, text)
        model = weakref.ref(session.analysis(path).linted.model)
        session.edit(path, text + b" ")
        assert model() is None
    finally:
        gc.enable()


async def test_a_client_that_pulls(tmp_path):
    capabilities = vscode(pull=True)
    capabilities.general.position_encodings = ["utf-8", "utf-16"]
    write_tree(tmp_path, {"depth.h": depth_header(1)})
    async with editing(tmp_path, capabilities) as editor:
        editor.open("k.py", EMOJI)
        [found] = await editor.pull("k.py")
        assert found.range.start == types.Position(9, len(EMOJI_LINE.encode()) + len("y = "))

        editor.open("k.cce", "")
        for name, text in (("k.py", TRITON), ("k.cce", ASCEND)):
            for length in [*range(0, len(text), 37), len(text)]:
                editor.type(name, text[:length])
                assert "internal-error" not in [entry.code for entry in await editor.pull(name)], text[:length]
        editor.open("depth.h", depth_header(2))
        await until(lambda: editor.client.diagnostic_refresh_count)
        assert await editor.pull("k.cce") == ()

        editor.type("k.py", FIXABLE_TRITON)
        assert not await editor.actions("k.py", ["source.fixAll"]), "saving must not run code unasked"
        [fix_all] = await editor.actions("k.py", ["source.fixAll.kernlint"])
        assert (fix_all.kind, fix_all.edit) == ("source.fixAll.kernlint", None)
        [change] = (await editor.client.code_action_resolve_async(fix_all)).edit.document_changes
        assert change.text_document.version == editor.version
        editor.type("k.py", edited(FIXABLE_TRITON, change.edits))
        assert await editor.pull("k.py") == ()
        await editor.said("verified")
        assert editor.client.diagnostics == {}, "pull or push, never both"


async def test_fixes_are_verified_only_when_asked_and_can_be_stopped(tmp_path):
    async with editing(tmp_path, vscode(pull=True), COMMAND) as editor:
        client = editor.client
        text = HEADER + 'slow_a("verified:1")\nslow_a("verified:2")\nslow_a("refuted")\n'
        editor.open("k.py", text)
        _, second, refuted, *_ = await editor.actions("k.py", ["quickfix"])
        assert judged(tmp_path) == []
        [change] = (await client.code_action_resolve_async(second)).edit.document_changes
        assert edited(text, change.edits) == text.replace('slow_a("verified:2")', "fast('verified:2')")
        assert (await client.code_action_resolve_async(refuted)).edit is None
        await editor.said("slow-a was not fixed; refuted")

        editor.type("k.py", text + "\n")
        assert (await client.code_action_resolve_async(second)).edit is None
        await editor.said("dropped")

        async def hanging(number):
            editor.type("k.py", f'{HEADER}slow_a("verified:hangs:{number}")\n')
            [action] = await editor.actions("k.py", ["source.fixAll.kernlint"])
            request = asyncio.wrap_future(
                client.protocol.send_request(types.CODE_ACTION_RESOLVE, action, msg_id=f"fix{number}")
            )
            await until(lambda: f"verified:hangs:{number}" in judged(tmp_path))
            assert len(await editor.pull("k.py")) == 1, "the server still answers"
            return asyncio.wait_for(request, 60)

        request = await hanging(1)
        editor.type("k.py", text)
        assert (await request).edit is None

        request = await hanging(2)
        client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(list(client.progress_reports)[-1]))
        assert (await request).edit is None

        request = await hanging(3)
        client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("fix3"))
        [error] = await asyncio.gather(request, return_exceptions=True)
        assert error.code == types.LSPErrorCodes.RequestCancelled
        await until(lambda: all(reports[-1].kind == "end" for reports in client.progress_reports.values()))


async def test_a_client_that_cannot_resolve_gets_a_command(tmp_path):
    workspace = types.WorkspaceClientCapabilities(apply_edit=True)
    async with editing(tmp_path, types.ClientCapabilities(workspace), COMMAND) as editor:
        text = HEADER + 'slow_a("verified")\n'
        editor.open("k.py", text)
        command = (await editor.actions("k.py"))[0]
        await editor.client.workspace_execute_command_async(
            types.ExecuteCommandParams(command.command, command.arguments)
        )
        [edit] = editor.applied
        assert edited(text, edit.changes[editor.uri("k.py")]) == HEADER + "fast('verified')\n"


async def test_a_plain_client_that_watches_no_files(tmp_path):
    write_tree(tmp_path, {".git/HEAD": ""})
    async with editing(tmp_path, types.ClientCapabilities()) as editor:
        editor.open("k.asc", ASCEND)
        await editor.pushed("k.asc")
        write_tree(tmp_path, {"far/away/depth.h": depth_header(1)})
        [found] = await editor.pushed("k.asc", "single-buffered-queue")

        hover = await editor.client.text_document_hover_async(
            types.HoverParams(editor.document("k.asc"), found.range.start)
        )
        assert hover.contents.kind == types.MarkupKind.PlainText
        assert "Why it matters" in hover.contents.value
        assert "```" not in hover.contents.value

        for count in (1, 2):
            write_tree(tmp_path, {"kernlint.toml": "selct = []"})
            await editor.pushed("k.asc")
            assert sum("selct" in each.message for each in editor.client.messages) == count
            write_tree(tmp_path, {"kernlint.toml": ""})
            await editor.pushed("k.asc", "single-buffered-queue")
