"""How to run a launch."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

from kernlint.analyzer.targets import Target
from kernlint.launches.overrides import Overrides
from kernlint.launches.values import VariedInputs
from kernlint.simulator.confine import DEFAULT_LIMITS, Limits
from kernlint.simulator.results import Run
from kernlint.simulator.run_cache import RunCache

EVERY_CORE = -1


class Excerpt(NamedTuple):
    """Part of a launch. It ends with the first store after both `least_bytes` and `least_work`."""

    place: float
    """Of the core among the launch's, from 0 to below 1, or `EVERY_CORE`. Others stop at their first access to GM."""
    least_bytes: int
    """Stored to outputs."""
    least_work: int
    most_work: int
    """Both count API operations, and long copies as several."""
    skipping_depth: int = 0
    """Up to this many loops within each other skip their middle passes, if their source holds a `kl::Passes`."""


@dataclass(frozen=True)
class RunSettings:
    target: Target | None = None
    """Overrides every other source of the target."""
    capture_bytes: int | None = None
    """If set, each kernel reports its GM buffers, with the contents of those no larger than this."""
    inputs: VariedInputs | None = None
    """Replaces each floating-point buffer when a kernel first reads it, so the program's own check will fail.

    Integer buffers often hold indices, so they keep what the host put there.
    """
    overrides: Overrides | None = None
    """Other arguments or core counts for the program's kernels. Its own check will fail with these too."""
    orderless_sums: bool = False
    """Replaces the vector unit's float addition by a hash of the terms that their order does not change."""
    ub_bytes: int | None = None
    """A smaller UB than the target's. It is also what the host's platform query answers."""
    max_operations: int | None = None
    """Stops each core after its share of this many API operations. Buffers over 64 MiB then cost only what is used."""
    max_stores_per_core: int | None = None
    """Stops each core after this many copies to GM. The default is no limit, or 256 with a buffer over 1 GiB."""
    excerpt: Excerpt | None = None
    """Runs only this. The core gets its share of the bandwidth, and outputs are cut down to what it stored."""
    max_kernels: int | None = None
    """Ends the program, with exit code 0, after this many kernel launches."""
    timed: bool = True
    timeline: bool = False
    limits: Limits = DEFAULT_LIMITS
    cancel: Event | None = None
    on_progress: Callable[[str], None] | None = None
    cache: RunCache | None = None
    """If set, a run that was made before is read from it."""
    needs_details: Callable[[Run], bool] | None = None
    """Is shown a cached run without its buffers and timings. If it returns False, that is all the caller gets."""

    @property
    def changes_results(self) -> bool:
        """Whether the kernels will not compute what the program expects of them."""
        return bool(self.inputs or self.overrides or self.orderless_sums)


DEFAULT_SETTINGS = RunSettings()
