"""Analyses: they read a graph and explain their answers."""
