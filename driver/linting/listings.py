"""Lists a tree from the cache, reading again only the folders that have changed."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from kernlint.analyzer.project import Listing, list_folder, walk_tree
from kernlint.storage import Store, digest

# A folder changed this recently could change again without its time stamp moving.
_SETTLING_NS = 2_000_000_000


def cached_walk(cache_dir: Path | None, root: Path) -> Iterable[tuple[str, list[str]]]:
    """Walks a tree. Each folder's names are stored as one string, since a few long strings load far faster."""
    if cache_dir is None:
        return walk_tree(root)
    store, key = Store(cache_dir, "trees"), digest(str(root))
    stored = store.load(key) or []
    stamps = {folder: _stamp(folder) for folder, *_ in stored}
    known = {entry[0]: entry for entry in stored if entry[1] == stamps[entry[0]]}
    if stored and len(known) == len(stored):
        return ((folder, files.split("/")) for folder, _, _, files in stored if files)

    current = []
    settled = time.time_ns() - _SETTLING_NS

    def listing(folder: str) -> Listing:
        if folder not in known:
            stamp = _stamp(folder)
            known[folder] = [folder, stamp if stamp < settled else None, *map("/".join, list_folder(folder))]
        current.append(known[folder])
        _, _, folders, files = known[folder]
        return folders.split("/") if folders else [], files.split("/") if files else []

    walked = list(walk_tree(root, listing))
    store.save(key, current)
    return walked


def _stamp(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns  # noqa: PTH116 - thousands of these a run
    except OSError:
        return 0
