"""From findings to rewritten files: propose, judge, choose, write."""
