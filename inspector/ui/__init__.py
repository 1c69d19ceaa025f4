"""The window, and pictures."""
