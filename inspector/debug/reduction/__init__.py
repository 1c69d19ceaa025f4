"""Shrinking a failing program to a reproducer."""
