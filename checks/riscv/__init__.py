"""Rules for RISC-V vector code."""
