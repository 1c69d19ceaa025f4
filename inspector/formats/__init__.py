"""Readers for the files that people bring. Opening a file never executes it."""
