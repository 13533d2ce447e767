"""What a profile means: diagnoses, comparisons, and what it says about findings in source."""
