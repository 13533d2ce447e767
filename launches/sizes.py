"""The sizes that generated launches try, for operators, programs, vector regions and Triton kernels alike.

Kernels go wrong at the edges: on one element, a partial last tile, or a loop that makes few passes. Each caller turns
these numbers into its own kind of launch.
"""

from collections.abc import Iterator, Sequence

RAGGED_SIZE = 37
"""A multiple of no block, vector or tile."""
RAGGED_EXTENTS = (RAGGED_SIZE, 5, 3, 7, 2, 11, 13, 9)
"""From the innermost dimension outwards. They all differ, so that a mix-up of two dimensions shows."""
TRIP_COUNTS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 16, 17, 18, 32, 34, 67)
"""Around the multiples of the usual unroll widths, and one long loop."""


def slightly_larger(size: int) -> int:
    return size + 3


def much_smaller(size: int) -> int:
    return size // 3 + 2


def around_tile(tile: int) -> tuple[int, ...]:
    """Sizes that just fill, miss or spill over a tile, the likeliest to show a fault first."""
    return tile + 1, tile - 1, tile, 2 * tile + 1, 2 * tile - 1, 3 * tile + 1


def other_counts(count: int, thresholds: Sequence[int] = ()) -> list[int]:
    """For one integer argument of a kernel, the likeliest to show a fault first.

    `thresholds` are numbers that the code may compare it with.
    """
    # Many kernels are right only for whole blocks, so some of these keep that.
    first = (0, count // 2, much_smaller(count), count - 1, 1, 2 * count, much_smaller(count) // 32 * 32)
    near = (each + step for each in thresholds for step in (0, 1, -1))
    others = (*first, 2, 3, 5, count + 1, *near, 8 * count + 1, -1)
    return [each for each in dict.fromkeys(others) if each != count]


def other_core_counts(cores: int, most: int) -> list[int]:
    return [
        each for each in dict.fromkeys((cores + 1, cores - 1, 1, 2 * cores, 3)) if 0 < each <= most and each != cores
    ]


def other_shapes(
    shape: Sequence[int], tiles: Sequence[int], thorough: bool, thresholds: Sequence[int] = ()
) -> Iterator[tuple[int, ...]]:
    """Awkward shapes near `shape`, the likeliest to show a fault first.

    `tiles` are tile sizes in the code, and `thresholds` other numbers that it may compare a size with.
    """

    def with_extent(index: int, values: Sequence[int]) -> Iterator[tuple[int, ...]]:
        return ((*shape[:index], value, *shape[index + 1 :]) for value in values)

    near_tiles = [size for tile in tiles for size in around_tile(tile)]
    shapes = [tuple(size + 1 for size in shape), tuple(map(slightly_larger, shape)), tuple(map(much_smaller, shape))]
    shapes.append((1,) * len(shape))
    for index, size in enumerate(shape):
        shapes += with_extent(index, (0, 2, 7, 3 * size + 2, *near_tiles[:1]))
    if thorough:
        for index, size in enumerate(shape):
            shapes += with_extent(index, (size - 1, size + 2, size + 8, 1, 3, 4, 5, 2 * size, *near_tiles))
            shapes += with_extent(index, [each + step for each in thresholds for step in (0, 1, -1)])
        shapes += [(size,) * len(shape) for size in (3, 9, 33, 65, 130)]
        for times in (8, 16, 64):
            for index, size in enumerate(shape):
                shapes += with_extent(index, (times * size + 1,))
    return (other for other in dict.fromkeys(shapes) if min(other, default=-1) >= 0 and list(other) != list(shape))
