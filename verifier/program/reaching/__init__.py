"""Finds a case of an operator whose launch runs the rewritten lines, or says what keeps every case from them."""
