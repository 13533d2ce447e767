"""The table from symptom to remedy. The thresholds are starting points: judge each remedy by total time alone."""
