"""The model of one Python file that defines or launches Triton kernels."""

from __future__ import annotations

import ast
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
        self._unparsed: list[Span] = []

    @cached_property
    def functions(self) -> list[Kernel]:
        """Every jit function, helpers included."""
        decorators = ((node, self.resolver.jit_decorator(self.module, node)) for node in self.module.functions)
        return [Kernel(self, node, decorator) for node, decorator in decorators if decorator]

    def release(self) -> None:
        """Drop the traces, which are rebuilt if asked for again.

        They are full of reference cycles, and leaving those to the collector takes a quarter of a lint's time.
        """
        for kernel in self.functions:
            kernel.release()
        self.host.release()
        self.host = Host(self.resolver, self.module)
        self.sizes = Sizes(self.host)
        for cached in ("functions", "kernels"):
            vars(self).pop(cached, None)

    @property
    def family(self) -> str | None:
        return self.target.family if self.target else None

    @cached_property
    def comments(self) -> Sequence[Span]:
        return self.module.comments()

    @cached_property
    def index_tensors(self) -> set[str]:
        """The parameters whose elements some kernel uses as offsets."""
        return {name for kernel in self.kernels for name in kernel.index_tensors}

    @property
    def unparsed(self) -> Sequence[Span]:
        """Kernels with an expression too deep to follow, among those that a rule has asked for."""
        return self._unparsed

    @cached_property
    def kernels(self) -> list[Kernel]:
        """The jit functions, less those that are analysed as part of a caller in this file."""
        launched = {kernel for kernel in self.functions if self.host.is_launched_here(kernel.name)}
        traced: list[Kernel] = []
        inlined: set[ast.FunctionDef] = set()
        self._unparsed = []
        # Likely callers go first, so that their helpers are not traced a second time.
        for kernel in sorted(self.functions, key=lambda kernel: (kernel not in launched, -kernel.node.lineno)):
            if kernel in launched or kernel.node not in inlined:
                try:
                    inlined.update(kernel.trace.helpers)
                    traced.append(kernel)
                except RecursionError:
                    self._unparsed.append(self.module.span(kernel.node))
        roots = [kernel for kernel in traced if kernel in launched or kernel.node not in inlined]
        return sorted(roots, key=lambda kernel: kernel.node.lineno)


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
