"""The parts of store and load batching."""
