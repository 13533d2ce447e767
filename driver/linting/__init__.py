"""From paths to diagnostics: discovery, checks, suppressions, baselines and the cache."""
