"""The protocol's rules on what a client may ask before `initialize` and after `shutdown`, which pygls leaves out."""

from typing import Any

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol


class StrictProtocol(LanguageServerProtocol):
    is_initialized = False
    is_shut_down = False

    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        refusal = self._refusal(method) if method not in (None, types.EXIT) else None
        if refusal is None:
            self.is_initialized |= method == types.INITIALIZE
            self.is_shut_down |= method == types.SHUTDOWN
            super().handle_message(message)
        elif hasattr(message, "id"):
            self._send_response(message.id, None, refusal)

    def _refusal(self, method: str | None) -> types.ResponseError | None:
        if self.is_shut_down:
            return types.ResponseError(types.ErrorCodes.InvalidRequest, "the server has been shut down")
        if self.is_initialized and method == types.INITIALIZE:
            return types.ResponseError(types.ErrorCodes.InvalidRequest, "the server is initialized already")
        if not self.is_initialized and method != types.INITIALIZE:
            return types.ResponseError(types.ErrorCodes.ServerNotInitialized, "`initialize` must come first")
        return None
