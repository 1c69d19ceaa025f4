"""Comparing runs and finding the step that changed a result."""
