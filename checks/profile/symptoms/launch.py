"""Symptoms of a launch as a whole: its cores, its size, and how near it is to its floor."""

from kernlint.analyzer.profile.model import Metric, ProfiledPipe, ProfileFormat
from kernlint.checks.profile.conditions import Condition, Figure
from kernlint.checks.profile.figures import LAUNCH_US, Figures
from kernlint.checks.profile.symptoms.copies import IMBALANCED, tiny
from kernlint.checks.profile.symptoms.scalar import works_by_element
from kernlint.checks.profile.symptoms.symptom import Guard, Rank, Symptom

SEVERELY_IMBALANCED = 2.0
NEAR_FLOOR = 1.25
WORTH_A_CORE_BYTES = 32 * 1024


def launch_symptoms(f: Figures) -> list[Symptom]:
    return [_near_floor(f), _idle_cores(f), _imbalance(f), *_little_work(f)]


def _near_floor(f: Figures) -> Symptom:
    near = f[Metric.GM_FLOOR_DISTANCE] <= NEAR_FLOOR
    remedy = "stop tuning buffers and tiles: only less work for that unit helps"
    # A remedy that promises more than the distance to the floor does so by lowering it.
    distance = 1 - 1 / NEAR_FLOOR
    if near.holds:
        title, distance = "the kernel is near its floor, the bandwidth of GM", 1.0
        remedy = "stop tuning: only moving fewer bytes helps, by fusing operators or with a narrower type"
    elif Metric.FLOOR_DISTANCE in f.kernel.metrics:
        title, near = "the kernel is near the floor of its busiest unit", f[Metric.FLOOR_DISTANCE] <= NEAR_FLOOR
    else:
        title, near = "the kernel is near its floor: the vector pipe seldom rests", f.busy(ProfiledPipe.VECTOR) >= 0.9
        distance = 0.1
    return Symptom("near-floor", title, near, remedy, rank=Rank.LAST_RESORT, outweighs=distance)


def _bytes_per_core(f: Figures) -> Figure:
    metrics = f.kernel.metrics
    moved = None
    if Metric.BYTES_PER_LOAD in metrics:
        moved = metrics[Metric.BYTES_PER_LOAD] * metrics.get(Metric.LOADS_PER_CORE, 1)
    elif Metric.LOAD_RATE in metrics and f.duration.low:
        moved = metrics[Metric.LOAD_RATE] * 2**30 * f.share(ProfiledPipe.MTE2) * f.duration.low / 1e6
    return Figure.exact("bytes_loaded_per_core", moved)


def _idle_cores(f: Figures) -> Symptom:
    kernel, available = f.kernel, f.chip_cores
    is_sure = bool(kernel.chip_cores or kernel.chip)
    few: Condition = f.cores <= available * 2 // 3 if available else Figure.exact("core count of the chip", None) > 0
    if kernel.origin is ProfileFormat.SUMMARY and not kernel.chip_cores:
        # The vendor's simulator reports only the cores that it is asked for, so its guide trusts no other count.
        few = f.cores <= 1
        caution = "the report was made without `-n all`"
    else:
        caution = "the work cannot be split" + ("" if is_sure else ", or the chip has no more cores (give `--target`)")
    # Such a kernel is slow for what it does with its data, and mending that leaves too little to share.
    wasteful = tiny(f, ProfiledPipe.MTE2) | works_by_element(f)
    saves = None
    if available and kernel.cores and f.duration.low:
        saves = (1 - kernel.cores / available) * (1 - LAUNCH_US / f.duration.low)
    total = f"{available}" if is_sure else f"{available} or more"
    return Symptom(
        "idle-cores",
        f"cores are idle: the launch uses {kernel.cores} of {total}",
        few & ~f.short,
        "take the block count from the chip, and split the work over all cores",
        "idle-cores",
        (Guard((_bytes_per_core(f) < WORTH_A_CORE_BYTES) & wasteful, "there is too little data to share"),),
        caution,
        saves,
        Rank.FIRST,
    )


def _imbalance(f: Figures) -> Symptom:
    imbalance = f[Metric.IMBALANCE]
    severe = (imbalance > SEVERELY_IMBALANCED).holds
    # One core with a short remainder makes a large ratio, and costs next to nothing.
    mean = f.kernel.metrics.get(Metric.MEAN_CORE_TIME, 1 / (imbalance.low or 1))
    return Symptom(
        "core-imbalance",
        "the cores are severely imbalanced" if severe else "the cores are imbalanced",
        imbalance > (SEVERELY_IMBALANCED if severe else IMBALANCED),
        "split the work evenly in the tiling, and spread the remainder over the cores",
        saves=1 - mean,
        distorts=True,
    )


def _little_work(f: Figures) -> list[Symptom]:
    shares = [*f.kernel.vector_core.values(), *f.kernel.cube_core.values()]
    total = Figure.exact("all_pipes_together", None if f.compute.low is None else sum(shares))
    return [
        Symptom(
            "too-little-work",
            "there is too little work to judge: starting the kernel takes most of the time",
            f.short,
            "profile a larger shape; if this one is the real one, fuse the operator with a neighbour",
            guards=(Guard(f.compute >= 0.5, "the kernel is busy computing"),),
            rank=Rank.LAST_RESORT,
            distorts=True,
        ),
        Symptom(
            "mostly-waiting",
            "no pipe works for most of the time",
            (total < 0.5) & ~f.short,
            "look for barriers and `SyncAll` in loops, and for cores that wait for one another",
            "barrier-in-stream",
            saves=1 - sum(shares),
        ),
    ]
