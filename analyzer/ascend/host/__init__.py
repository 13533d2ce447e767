"""Reads an operator's tiling function without running it. Start at `reading.tilings_of`.

`files` and `registrations` find and parse the host code, and `tracing/` runs it symbolically. `ranges` bounds what it
stores, and `launched` ties that to the values in a kernel's trace.
"""
