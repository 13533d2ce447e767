"""Which device a Triton file is written for, where nothing declares it."""

from __future__ import annotations

import re

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source
from kernlint.analyzer.targets import ASCEND910B, CUDA, KL3, Target

_CONTENT_HINTS = (
    (KL3, (b"is_sdnn", b"UNI_SRAM", b"isClose"), re.compile(rb"\bis_sdnn\s*=|\.UNI_SRAM\b|\bisClose[A-Z]\w*\s*=")),
    (
        ASCEND910B,
        (b"torch_npu", b"ascend"),
        re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\s*(import|from) torch_npu\b|\bdsa\.ascend\b"),
    ),
)
_FOLDER_HINTS = {"kunlunxin": KL3, "ascend": ASCEND910B, "nvidia": CUDA}


def inferred_target(source: Source, project: Project) -> Target | None:
    for target, words, pattern in _CONTENT_HINTS:
        if any(word in source.data for word in words) and pattern.search(source.data):
            return target
    for folder in source.path.parents:
        # Folders above the project say nothing about it, unless they are packages.
        if project.root not in folder.parents and folder.name[:1] != "_" and not project.exists(folder / "__init__.py"):
            break
        if "_" in folder.name and (hinted := _FOLDER_HINTS.get(folder.name.rpartition("_")[2])):
            return hinted
    return None
