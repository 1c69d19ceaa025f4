"""Matching two graphs, and describing their difference."""
