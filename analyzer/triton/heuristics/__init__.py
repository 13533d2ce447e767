"""Everything that is guessed about Triton code from names and habits.

Each answer is a `Fact`, whose assumption describes the case in which a rule reports. No fixer can open a guess.
"""
