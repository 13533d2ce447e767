"""From findings to rewritten files: propose, verify, choose, write."""
