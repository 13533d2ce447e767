"""Builds and runs Ascend C on the host: values, faults and modelled cycles."""
