"""What `kernlint sim` does with a program, and with an operator."""
