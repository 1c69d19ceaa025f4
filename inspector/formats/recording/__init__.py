"""Recordings: one versioned file with a program, its weights and inputs, and what was done to it."""
