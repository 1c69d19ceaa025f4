"""Comparing intermediate values."""
