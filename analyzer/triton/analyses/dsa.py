"""The `tle.dsa` copies of a kernel, which run on KL3's SDNN path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.triton.ir.values import CallSite, TritonValue
from kernlint.analyzer.triton.model import JitFunction


@dataclass(frozen=True)
class DsaCopy:
    site: CallSite
    source: TritonValue
    destination: TritonValue

    @property
    def call(self) -> TritonValue:
        return self.site.call


def copies_in(kernel: JitFunction) -> Iterator[DsaCopy]:
    for site in kernel.trace.sites:
        if site.call.callee == "dsa.copy":
            source, destination = site.call.argument(0, "src"), site.call.argument(1, "dst")
            if source and destination:
                yield DsaCopy(site, source, destination)
