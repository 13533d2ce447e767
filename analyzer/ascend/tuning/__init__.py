"""The numbers that decide how a kernel's work is cut into tiles and shared among cores. Start at `tiled`."""
