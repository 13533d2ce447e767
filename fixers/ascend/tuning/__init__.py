"""Changes the numbers that set a kernel's tiles and cores. Start at `settings`."""
