"""What a trace is made of: values, their shapes, their offsets as polynomials, and memory accesses."""
