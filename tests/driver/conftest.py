import pytest


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    """A developer's own settings must not change what the command does."""
    for name in ("KERNLINT_CACHE_DIR", "KERNLINT_DEBUG", "FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
