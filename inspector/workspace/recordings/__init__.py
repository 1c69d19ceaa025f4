"""Saving an investigation with its results and its view."""
