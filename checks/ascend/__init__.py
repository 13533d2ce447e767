"""Rules for Ascend C."""
