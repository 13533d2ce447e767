"""The model of one Python file that defines or launches Triton kernels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, Span
from kernlint.analyzer.targets import ASCEND910B, CUDA, KL3, Target
from kernlint.analyzer.triton.imports import Resolver
from kernlint.analyzer.triton.kernels import Kernel
from kernlint.analyzer.triton.launches import Host
from kernlint.analyzer.triton.modules import Module
from kernlint.analyzer.triton.sizes import Sizes

_CONTENT_HINTS = (
    (KL3, (b"is_sdnn", b"UNI_SRAM", b"isClose"), re.compile(rb"\bis_sdnn\s*=|\.UNI_SRAM\b|\bisClose[A-Z]\w*\s*=")),
    (ASCEND910B, (b"torch_npu", b"ascend"), re.compile(rb"(?m)^\s*(import|from) torch_npu\b|\bdsa\.ascend\b")),
)
_FOLDER_HINTS = {"kunlunxin": KL3, "ascend": ASCEND910B, "nvidia": CUDA}


class TritonFile:
    def __init__(self, source: Source, project: Project, options: Options) -> None:
        self.source = source
        self.options = options
        self.module = Module(source)
        self.resolver = Resolver(project)
        self.host = Host(self.resolver, self.module)
        self.sizes = Sizes(self.host)
        self.target = options.target or _inferred_target(source, project)
        self.functions = [
            Kernel(self, function, decorator)
            for function in self.module.functions
            if (decorator := self.resolver.jit_decorator(self.module, function))
        ]
        """Every jit function, helpers included."""

    @property
    def family(self) -> str | None:
        return self.target.family if self.target else None

    @cached_property
    def comments(self) -> Sequence[Span]:
        return self.module.comments()

    @property
    def kernels(self) -> list[Kernel]:
        """The jit functions, less those that are analysed as part of a caller in this file."""
        return self._traced[0]

    @cached_property
    def index_tensors(self) -> set[str]:
        """The parameters whose elements some kernel uses as offsets."""
        return {name for kernel in self.kernels for name in kernel.index_tensors}

    @property
    def unparsed(self) -> Sequence[Span]:
        return self._traced[1]

    @cached_property
    def _traced(self) -> tuple[list[Kernel], list[Span]]:
        kernels, too_deep, inlined = [], [], set()
        # Launched kernels go first, so that their helpers are not traced a second time.
        for kernel in sorted(
            self.functions, key=lambda one: (not self.host.is_launched_here(one.name), -one.node.lineno)
        ):
            if kernel.node in inlined and not self.host.is_launched_here(kernel.name):
                continue
            try:
                inlined.update(kernel.trace.helpers)
                kernels.append(kernel)
            except RecursionError:
                too_deep.append(self.module.span(kernel.node))
        roots = [kernel for kernel in kernels if kernel.node not in inlined or self.host.is_launched_here(kernel.name)]
        return sorted(roots, key=lambda kernel: kernel.node.lineno), too_deep


def _inferred_target(source: Source, project: Project) -> Target | None:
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
