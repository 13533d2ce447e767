"""The model of Triton kernels and of the host code that launches them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from kernlint.analyzer.triton.api import LAUNCH

if TYPE_CHECKING:
    from kernlint.analyzer.options import Options
    from kernlint.analyzer.project import Project
    from kernlint.analyzer.source import Source
    from kernlint.analyzer.triton.model import TritonFile


_JIT = re.compile(rb"@[ \t]*(?:triton\w*\.|gluon\.)?\w*jit\b|\b(?:triton|gluon)\.jit\b")


def holds_kernels(data: bytes) -> bool:
    return b"triton" in data and _JIT.search(data) is not None


def analyze(source: Source, project: Project, options: Options) -> TritonFile | None:
    """None for a file that neither defines nor launches a kernel. Most such files are not even parsed."""
    data = source.data
    may_define = b"triton" in data and b"jit" in data
    may_launch = (b"triton" in data or b"kernel" in data) and LAUNCH.search(data)
    if not (may_define or may_launch):
        return None
    from kernlint.analyzer.triton.model import TritonFile

    model = TritonFile(source, project, options)
    if model.functions or model.host.launches:
        return model
    model.release()
    return None
