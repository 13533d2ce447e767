"""The one profile model, and a reader for each profiler's files. `discovery.read_profile` is the way in."""
