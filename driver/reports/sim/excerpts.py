"""The text of the source lines that a report points at."""

from pathlib import Path


class Excerpts:
    def __init__(self) -> None:
        self._files: dict[Path, list[bytes]] = {}

    def line(self, path: Path, number: int) -> str:
        """Without its indentation; empty if there is no such line."""
        if path not in self._files:
            try:
                self._files[path] = path.read_bytes().splitlines() if path.is_file() else []
            except OSError:
                self._files[path] = []
        lines = self._files[path]
        return " ".join(lines[number - 1].decode("utf-8-sig", "replace").split()) if 0 < number <= len(lines) else ""
