"""The cache folder. Nothing in it is trusted, and failing to write it is never an error."""

import hashlib
import json
import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernlint.version import build_id

_MARKERS = {
    ".gitignore": "# Created by kernlint.\n*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}


def prepare_cache(folder: Path | None) -> Path | None:
    """The folder, made to hide itself from git and backups; None if it cannot be created."""
    if folder is None:
        return None
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        # A folder that already holds something else is the user's, and must not be hidden.
        if folder.name == ".kernlint_cache" or not any(folder.iterdir()):
            for name, text in _MARKERS.items():
                if not (folder / name).exists():
                    (folder / name).write_text(text)
    return folder if os.path.isdir(folder) else None  # noqa: PTH112 - never raises


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]


class Store:
    """JSON values by key. A value that is damaged, or that another build of kernlint wrote, reads as None."""

    def __init__(self, cache_dir: Path | None, name: str) -> None:
        self._folder = f"{cache_dir}/{name}" if cache_dir else None

    def load(self, key: str) -> Any:
        if self._folder is None:
            return None
        try:
            with open(f"{self._folder}/{key}", "rb", buffering=0) as file:  # noqa: PTH123 - thousands of these a run
                seal, _, body = file.read().partition(b"\n")
        except OSError:
            return None
        return json.loads(body) if seal == _seal(key, body) else None

    def save(self, key: str, value: object) -> None:
        if self._folder is None:
            return
        body = json.dumps(value, separators=(",", ":")).encode()
        draft = Path(self._folder, f"{key}.{os.getpid()}.{threading.get_ident()}")
        try:
            draft.parent.mkdir(exist_ok=True)
            with draft.open("xb") as file:
                file.write(_seal(key, body) + b"\n" + body)
            draft.replace(draft.with_name(key))
        except OSError:
            with suppress(OSError):
                draft.unlink()


def _seal(key: str, body: bytes) -> bytes:
    return f"{build_id()} {key} {zlib.crc32(body):08x}".encode()
