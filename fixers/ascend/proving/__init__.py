"""Discharges the obligations that fixers state, from the kernel's code, its launches and its host."""
