"""Lists a tree from the cache, reading again only the folders that have changed."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.project import Listing, list_folder, walk_tree
from kernlint.storage import Store, digest

# A folder changed this recently could change again without its time stamp moving.
_SETTLING_NS = 2_000_000_000


def cached_walk(cache_dir: Path | None, root: Path) -> Iterator[tuple[str, list[str]]]:
    store, key = Store(cache_dir, "trees"), digest(str(root))
    known = store.load(key) or {}
    current = {}
    settled = time.time_ns() - _SETTLING_NS

    def listing(folder: str) -> Listing:
        try:
            changed = os.stat(folder).st_ctime_ns  # noqa: PTH116 - thousands of these a run
        except OSError:
            return [], []
        entry = known.get(folder)
        if entry is None or entry[0] != changed:
            # Joined by the one character that no name holds, because a few long strings load far faster.
            entry = [changed if changed < settled else None, *map("/".join, list_folder(folder))]
        current[folder] = entry
        return entry[1].split("/") if entry[1] else [], entry[2].split("/") if entry[2] else []

    yield from walk_tree(root, listing)
    if current != known:
        store.save(key, current)
