"""Launching a program, talking to its collectors, and turning their records into a Profile."""
