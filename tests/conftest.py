import gc

# With the default settings, tests that trace kernels spend a quarter of their time in the collector.
gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # Or Triton's bindings report leaks.
