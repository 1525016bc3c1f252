"""Breaks a project's contract in memory, one way at a time, and checks that the right rule notices."""
