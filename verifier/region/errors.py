"""The failure that ends a run of the region harness."""


class HarnessError(Exception):
    """The region cannot be run on its own. The message says why."""

    def __init__(self, reason: str, cacheable: bool = True) -> None:
        super().__init__(reason)
        self.cacheable = cacheable
