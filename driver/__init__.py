"""A linter and verified auto-rewriter for Ascend C and Triton kernels."""
