"""Source bytes, parsing, the project index and the semantic models that rules ask."""
